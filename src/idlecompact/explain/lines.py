"""Reads files of JSON lines, and the steps in a journal. A bad line is named by its file and number."""

import re
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import orjson
from attrs import define, frozen

from idlecompact.adapters import journal
from idlecompact.fsm import Event, InvalidInput, checks
from idlecompact.fsm.guards import MAX_NOTE

MAX_LINE = 2**26  # characters; a host's log may hold images
MAX_TASKS = 2**20  # no line on the wire can name more

_SURROGATE = re.compile(r"(?<=\\)u[dD][89a-fA-F][0-9a-fA-F]{2}")
_START = journal.START.decode()
_SHAPE = {
    "conversation": (str, "a string"),
    "actions": (list, "a list"),
    **dict.fromkeys(("event", "changed", "before", "settings"), (dict, "an object")),
}


@frozen
class BadLine:
    path: Path
    number: int  # 0 for the whole file
    cause: str
    cut_off: bool = False  # by a crash or a full disk, which is nobody's mistake

    def __str__(self) -> str:
        return f"{self.path}:{self.number}: {self.cause}" if self.number else f"{self.path}: {self.cause}"


@define
class Line:
    path: Path
    number: int
    data: dict[str, Any]

    def bad(self, cause: object) -> BadLine:
        return BadLine(self.path, self.number, str(cause))


def read(path: Path) -> Iterator[Line | BadLine]:
    """Each line that is not blank, as an object or as what is wrong with it. One too long is refused."""
    for number, text in enumerate(_texts(path), 1):
        if len(text) > MAX_LINE and not text.endswith("\n"):
            raise InvalidInput(f"{path}:{number}: the line is longer than {MAX_LINE:,} characters")
        if text := text.strip():
            line = _parse(path, number, text)
            if isinstance(line, BadLine) and _SURROGATE.search(text):  # JavaScript has cut a character in two
                line = _parse(path, number, _SURROGATE.sub("ufffd", text))
            if isinstance(line, BadLine) and (start := text.rfind(_START)) > 0:
                # Another process appended in the instant that this line was cut off.
                yield _cut_off(path, number)
                line = _parse(path, number, text[start:])
            yield line


def _texts(path: Path) -> Iterator[str]:
    """DSH and Codex compress their logs."""
    if path.suffix not in (".zst", ".zstd"):
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            yield from iter(partial(file.readline, MAX_LINE + 1), "")
        return
    try:
        zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    except ImportError:
        raise InvalidInput(
            f'{path}: to read a compressed log, run pip install ".[dsh]" in the clone'
        ) from None
    try:
        with zstd.open(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            yield from iter(partial(file.readline, MAX_LINE + 1), "")
    except EOFError:  # its host is still writing it
        yield "{"  # which reads as a line that is cut off
    except zstd.ZstdError as error:
        raise InvalidInput(f"{path}: {error}") from None


def _parse(path: Path, number: int, text: str) -> Line | BadLine:
    try:
        data = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        unclosed = not text.endswith("}") or text.count("{") > text.count("}")
        if unclosed and text.startswith(("{", "\0")):  # a power cut can leave zeros
            return _cut_off(path, number)
        return BadLine(path, number, f"the line is not JSON in UTF-8: {error.msg}")
    if not isinstance(data, dict):
        return BadLine(path, number, str(checks.invalid("a line", data, "a JSON object")))
    return Line(path, number, data)


def _cut_off(path: Path, number: int) -> BadLine:
    return BadLine(path, number, "the line is cut off, as by a crash or a full disk; skipped", cut_off=True)


def parts(path: Path) -> list[Path]:
    """The files of one journal, oldest first."""
    older = journal.previous(path)
    if older.is_file():
        first = next((line for line in read(older) if isinstance(line, Line)), None)
        if first and journal.KEY in first.data:
            return [older, path] if path.exists() else [older]
    return [path]


def event(line: Line) -> Event:
    """Check that a line has the shape of a journal's, and give its event."""
    version = line.data.get(journal.KEY)
    if version is None:
        raise InvalidInput("this is not a journal's line")
    if version not in (1, journal.FORMAT):
        hint = "; a newer idlecompact may read it" if isinstance(version, int) else ""
        raise checks.invalid("the journal's format", version, f"1 or {journal.FORMAT}", hint)
    for name, (kind, wanted) in _SHAPE.items():
        if not isinstance(line.data.get(name), kind):
            raise checks.invalid(name, line.data.get(name), wanted)
    fields = dict(line.data["event"])
    if "open" in fields:
        fields["open"] = tasks(fields["open"])
    if "note_length" in fields:
        fields["note"] = _note(fields.pop("note_length"))
    return Event.from_dict(fields)


def _note(length: object) -> str:
    """A stand-in for the note that a journal measured."""
    if type(length) is not int or length < 0:
        raise checks.invalid("note_length", length, "a whole number")
    return "n" * min(length, MAX_NOTE + 1)


def tasks(count: object) -> tuple[str, ...]:
    """Stand-ins for the tasks that a journal counted. No decision depends on their names."""
    if type(count) is not int or not 0 <= count <= MAX_TASKS:
        raise checks.invalid("a count of tasks", count, f"a whole number from 0 to {MAX_TASKS:,}")
    return ("task",) * count


def summary(bad: Iterable[BadLine], most: int = 10) -> list[str]:
    """The first few, those that are not merely cut off first."""
    lines = [str(line) for line in sorted(bad, key=lambda line: line.cut_off)]
    return (
        lines
        if len(lines) <= most
        else [*lines[:most], f"{len(lines) - most:,} more lines or files were skipped"]
    )
