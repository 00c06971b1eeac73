"""What `doctor` finds. Each problem names its cause and its cure."""

import os
from collections.abc import Iterator, Mapping, Sequence
from io import FileIO
from pathlib import Path
from typing import Any, Literal, NamedTuple

from idlecompact.adapters.journal import journal_size
from idlecompact.adapters.wire.config import Config


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    text: str


def version_finding(label: str, version: str, where: str, tested: Sequence[str]) -> Finding:
    if version in tested:
        return Finding("ok", f"{label} {version}, at {where}")
    return Finding("note", f"{label} {version}, at {where}, is untested (tested: {', '.join(tested)})")


def examine_settings(
    file: str | None = None, overrides: Mapping[str, Any] | None = None
) -> Iterator[Finding]:
    """Raises `InvalidInput` or `OSError` for settings that the engine would refuse."""
    config = Config.for_hosts(file, overrides)
    if not config.default.enabled:
        yield Finding("note", "`enabled` is false: conversations start with automatic compaction off")
    if config.journal and (cause := _unwritable(config.journal)):
        yield Finding("problem", f"the journal {config.journal} cannot be written: {cause}")


def _unwritable(journal: Path) -> str | None:
    nearest = next((path for path in (journal, *journal.parents) if path.exists()), None)
    if nearest is None or not os.access(nearest, os.W_OK):
        return f"no permission to write to {nearest or journal.anchor}"
    if nearest != journal:
        return None if nearest.is_dir() else f"{nearest} is not a folder"
    if not journal.is_file():
        return "it is not a file"
    try:
        with FileIO(journal) as file:
            journal_size(file)
    except OSError:
        return "it holds something else"
    return None
