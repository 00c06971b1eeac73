"""The journal: one JSON line for each step of the machine, for `idlecompact replay` and `simulate`.

A line stands alone. It holds the settings, the facts before the event, the event, the facts that changed
and the actions. So nothing is remembered between lines, and no rotation, restart or second writer can
leave one that cannot be replayed. Tasks are counted, and notes and error details are left out.
"""

import logging
import os
import stat
import sys
import threading
from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from io import FileIO
from operator import attrgetter
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import attrs
import orjson

from idlecompact.fsm import Action, Event, Policy, Snapshot
from idlecompact.fsm.snapshot import FACTS

FORMAT = 2
KEY = "idlecompact_journal"  # the first key of every line; its value is the format
START = b'{"%s"' % KEY.encode()
MAX_BYTES = 16 * 2**20  # then the file moves to PATH.1, which it replaces
MAX_NAME = 1000  # characters kept of a conversation's name

_HEAD = 1024  # bytes read to tell a journal from another file
_SLACK = 2**20  # how far a file may overrun while another process is rotating it
_FACTS = tuple(name for name in FACTS if name not in ("policy", "user_note", "model_note"))
_facts = attrgetter(*_FACTS)
_BLANK = Snapshot()

_log = logging.getLogger("idlecompact")
_journals: "WeakValueDictionary[str, Journal]" = WeakValueDictionary()


def open_journal(path: str | os.PathLike[str]) -> "Journal":
    """The one `Journal` for this path. Nothing is written until the first event."""
    real = os.path.realpath(os.path.expanduser(path))  # noqa: PTH111 - pathlib's raise on odd paths
    with _lock:
        return _journals.setdefault(real, Journal(Path(real)))


def previous(path: Path) -> Path:
    """Where the older part of a journal is kept."""
    return Path(f"{path}.1")


def owner_only(path: str | os.PathLike[str], flags: int) -> int:
    """An `opener` for a file about conversations: if it is new, nobody else can read it."""
    return os.open(path, flags, 0o600)


class Journal:
    """Safe to share between threads. It holds no file open, so there is nothing to close."""

    def __init__(self, path: Path, max_bytes: int = MAX_BYTES) -> None:
        self.path = path
        self._max_bytes = max_bytes
        self._failing = False

    def record(
        self, conversation: str, before: Snapshot, event: Event, after: Snapshot, actions: Sequence[Action]
    ) -> None:
        """Append one step. It never raises: an outage gets one warning, and each later step tries again."""
        try:
            line = encode(conversation, before, event, after, actions)
            with _lock:
                self._append(line)
                self._failing = False
        except Exception as error:  # noqa: BLE001 - our failure must not fail the host's turn
            with _lock:
                told, self._failing = self._failing, True
            if not told:
                _log.warning("cannot write the journal %s; carrying on without it: %s", self.path, error)

    def _append(self, line: bytes) -> None:
        with self._open() as file:
            size = journal_size(file)
            if size == 0 or size + len(line) <= self._max_bytes:
                return _write(file, size, line)
            self._rotate(file)
        with self._open() as file:
            size = journal_size(file)
            if size > self._max_bytes + _SLACK:
                raise OSError("it is full, and another process keeps it from being rotated")
            return _write(file, size, line)

    def _open(self) -> FileIO:
        try:
            return FileIO(self.path, "a+", opener=owner_only)
        except FileNotFoundError:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            return FileIO(self.path, "a+", opener=owner_only)

    def _rotate(self, full: FileIO) -> None:
        """Move the full file aside, unless another process is doing so or has done so. Never waits."""
        with suppress(FileNotFoundError), FileIO(previous(self.path), "r+") as old:
            journal_size(old)
        opened = os.fstat(full.fileno())
        with suppress(BlockingIOError, FileNotFoundError):
            if sys.platform == "win32":
                full.close()  # Windows moves no file that is open, which serves as the lock
            else:
                import fcntl

                fcntl.flock(full, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(opened, self.path.stat()):
                self.path.replace(previous(self.path))


def journal_size(file: FileIO) -> int:
    """Refuse a file unless it is empty or begins as a journal does, first lines cut short included."""
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode):
        file.seek(0)
        head = file.read(_HEAD)
        lead, found, _ = head.removeprefix(BOM_UTF8).partition(START)
        if (found or len(head) < _HEAD) and all(map(START.startswith, lead.split())):
            return status.st_size
    raise OSError(f"{file.name} is not a journal, so it is left alone")


def _write(file: FileIO, size: int, line: bytes) -> None:
    """One `write` in append mode, so lines from several processes do not mix."""
    if size:
        file.seek(size - 1)
        if file.read(1) != b"\n":  # a crash or a full disk cut the last line off
            line = b"\n" + line
    if file.write(line) != len(line):
        raise OSError("no space is left for a whole line")


def encode(
    conversation: str, before: Snapshot, event: Event, after: Snapshot, actions: Sequence[Action]
) -> bytes:
    line = {
        KEY: FORMAT,
        "conversation": conversation[:MAX_NAME].encode(errors="backslashreplace").decode(),
        "event": fields(event),
        "actions": [fields(action) for action in actions],
        "changed": changes(before, after),
        "before": changes(_BLANK, before),
        "settings": settings(before.policy),
    }
    # `default` takes a subclass of float, such as a time from NumPy.
    return orjson.dumps(line, default=float, option=orjson.OPT_APPEND_NEWLINE)


def fields(message: Event | Action) -> dict[str, Any]:
    """An event or action without anyone's text: tasks and a request's note become their lengths."""
    kept: dict[str, Any] = {"type": message.type}
    for name in message.__match_args__:
        value = getattr(message, name)
        if isinstance(value, tuple):
            kept[name] = len(value)
        elif isinstance(value, Policy):
            kept[name] = settings(value)
        elif name == "note" and value and isinstance(message, Event):
            kept["note_length"] = len(value.strip())
        elif value is not None and name not in ("detail", "note"):
            kept[name] = value
    return kept


def changes(old: Snapshot, new: Snapshot) -> dict[str, Any]:
    """The facts of `new` that differ from `old`, with tasks counted."""
    changed = {name: b for name, a, b in zip(_FACTS, _facts(old), _facts(new), strict=True) if a != b}
    if changed.pop("tasks", None) is not None and len(old.tasks) != len(new.tasks):
        changed["tasks"] = len(new.tasks)
    return changed


@lru_cache
def settings(policy: Policy) -> dict[str, Any]:
    return attrs.asdict(policy, filter=lambda _, value: value is not None)


def _new_lock() -> None:
    global _lock
    _lock = threading.RLock()


_lock = threading.RLock()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_new_lock)  # the thread that held it does not exist in the child
