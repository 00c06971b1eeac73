"""Find what keeps an install from working. Each problem names its cause and its cure."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from io import FileIO
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.request import url2pathname

from idlecompact.adapters.dsh import _engine
from idlecompact.adapters.dsh._home import PATCH, Home
from idlecompact.adapters.dsh._install import shipped
from idlecompact.adapters.dsh._patch import ID, Js, PatchFile
from idlecompact.adapters.dsh._rows import compose, conflicts
from idlecompact.adapters.dsh.settings import NAMES, from_row
from idlecompact.adapters.journal import journal_size
from idlecompact.adapters.wire.config import Config
from idlecompact.fsm.checks import InvalidInput

TESTED = ("0.2.1rc2", "0.1.5rc1")
NEEDED = {"compaction-basic": "nothing can compact", "token-meter": "the context cannot be measured"}
REINSTALL = "run `idlecompact dsh install`"


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    text: str


def examine(home: Home) -> Iterator[Finding]:
    """Changes nothing."""
    if not home.path.is_dir():
        yield Finding("problem", f"there is no DSH home at {home.path}; set DSH_HOME, or {REINSTALL}")
        return
    rows = list(examine_rows(home))
    yield from rows or [Finding("ok", f"the row and its settings, in {home.patch}")]
    if home.plugin.exists():
        yield from _files(home)
        yield _answers(home)
    elif not any(finding.text.startswith("not installed") for finding in rows):
        yield Finding("problem", f"the plugin's folder {home.plugin} is missing; {REINSTALL}")
    yield _version(home)


def examine_rows(home: Home) -> Iterator[Finding]:
    for path in [home.patch, *(profile / PATCH for profile in home.profiles())]:
        try:
            patch = PatchFile.read(path)
        except (InvalidInput, OSError) as error:
            yield Finding("problem", f"{error}; DSH does not start until that is mended")
            continue
        if patch.root is None:
            yield Finding("problem", f"{path} holds no list, so DSH does not start; write [] in it")
        if path == home.patch:
            yield from _our_row(home, patch)
        yield from _other_rows(home, patch)


def _our_row(home: Home, patch: PatchFile) -> Iterator[Finding]:
    yield from (Finding("problem", text) for text in conflicts(home, patch))
    rows = [row.fields for row in compose(patch) if row.fields.get("id") == ID]
    if not rows:
        yield Finding("problem", f"not installed: there is no {ID} row in {home.patch}; {REINSTALL}")
        return
    row = rows[-1]
    if not _leads_to(home, str(row.get("name"))):
        yield Finding("problem", f"the row loads {row.get('name')}, not this home's plugin; {REINSTALL}")
    if isinstance(row.get("disabled"), Js):
        yield Finding("note", "a !!js expression decides whether the row is disabled")
    elif row.get("disabled"):
        yield Finding("problem", f"the {ID} row is disabled; remove its `disabled` from {home.patch}")
    for key in sorted(row.keys() & {*NAMES, *NAMES.values()} - {"config"}):
        yield Finding(
            "problem", f"{key} has no effect beside `id` in {home.patch}; it belongs under `config`"
        )
    try:
        yield from _settings({} if row.get("config") is None else row["config"])
    except (InvalidInput, OSError) as error:
        yield Finding("problem", f"the settings of the {ID} row in {home.patch} are refused: {error}")


def _leads_to(home: Home, name: str) -> bool:
    path = url2pathname(name.removeprefix("file:")) if name.startswith("file:") else name
    return os.path.realpath(home.path / path) == os.path.realpath(home.entry)


def _settings(row: Any) -> Iterator[Finding]:
    if isinstance(row, Js):
        yield Finding("note", "the row's config is a !!js expression, and was not checked")
        return
    if isinstance(row, dict):
        computed = [key for key, value in row.items() if isinstance(value, Js)]
        yield from (Finding("note", f"{key} is a !!js expression, and was not checked") for key in computed)
        row = row | dict.fromkeys(computed)
    settings = from_row(row)
    file = settings.pop("config", None)
    config = Config(str(file) if file else None, settings)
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


def _other_rows(home: Home, file: PatchFile) -> Iterator[Finding]:
    for patch in file.patches:
        target = str(patch.get("id"))
        if target == ID and file.path != home.patch:
            yield Finding(
                "problem",
                f"the {ID} row in {file.path} has no effect, because DSH reads a profile's file "
                f"before the home's; move what it sets to {home.patch}",
            )
        if target in NEEDED and patch.get("disabled") is True:
            yield Finding(
                "note", f"{file.path} disables {target}; unless a plugin replaces it, {NEEDED[target]}"
            )


def _files(home: Home) -> Iterator[Finding]:
    faults = []
    for name, data in shipped().items():
        try:
            if (home.plugin / name).read_bytes() != data:
                faults.append(f"{name} is edited or from another version")
        except OSError as error:
            faults.append(f"{name}: {error.strerror}")
    if faults:
        yield Finding("problem", f"in {home.plugin}: {', '.join(faults)}; {REINSTALL}")
    else:
        yield Finding("ok", f"the plugin's files, in {home.plugin}")


def _answers(home: Home) -> Finding:
    try:
        described = json.loads(home.engine.read_bytes().decode())
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        return Finding("problem", f"{home.engine} cannot be read: {cause}; {REINSTALL}")
    match described:
        case {"command": [str(), *_] as command, "version": str(version), "toolDescription": dict()}:
            try:
                running = _engine.probe([str(part) for part in command])
            except InvalidInput as error:
                return Finding("problem", f"{error}; {REINSTALL}")
            if running != version:
                return Finding("problem", f"the plugin is {version}, its engine {running}; {REINSTALL}")
            return Finding("ok", f"the engine {running} answers, under {command[0]}")
    return Finding("problem", f"{home.engine} lacks its command, version or tool description; {REINSTALL}")


def _version(home: Home) -> Finding:
    tested = f"tested: {', '.join(TESTED)}"
    dsh = shutil.which("dsh") or shutil.which("dsh", path=str(Path(sys.executable).parent))
    if dsh is None:
        return Finding("note", f"no `dsh` command was found, so its version was not checked ({tested})")
    try:
        printed = _engine.output([dsh, "--version"], "dsh", env=os.environ | {"DSH_HOME": str(home.path)})
    except InvalidInput as error:
        return Finding("note", f"DSH's version was not checked: {error} ({tested})")
    version = re.sub(r"-rc\.", "rc", printed[:80])  # npm's spelling to PyPI's
    if version in TESTED:
        return Finding("ok", f"DSH {version}, at {dsh}")
    return Finding("note", f"DSH {version}, at {dsh}, is untested ({tested})")
