"""What a host's conversations remember between runs: `off`, a "later", failures. One small file each."""

import hashlib
import logging
import os
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

import attrs
import orjson

from idlecompact.fsm import Snapshot
from idlecompact.fsm.snapshot import FACTS

FORMAT = 1
KEEP_SECONDS = 90 * 86_400
# The host reports these again, so a change in them is not worth a write.
_PASSING = {"policy", "now", "turn", "tasks", "tokens", "window", "max_output", "host_limit"}
_lasting = attrgetter(*(name for name in FACTS if name not in _PASSING))
_log = logging.getLogger("idlecompact")


@attrs.define
class Conversation:
    snapshot: Snapshot
    model: str | None = None
    settings: Mapping[str, Any] | None = None  # its own, from `configure`
    kept: object = None  # what `Memory` last saw of it; None if it is not remembered
    interrupted: bool = False  # loaded, and yet to hear that its turn, question or compaction is gone

    def essence(self) -> object:
        return self.settings or None, _lasting(self.snapshot)


class Memory:
    """It never raises: a conversation that cannot be remembered starts afresh."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._swept = False

    def load(self, name: str) -> Conversation | None:
        try:
            match orjson.loads(self._path(name).read_bytes()):
                case {"format": 1, "snapshot": kept, "model": str() | None as model, "settings": dict(own)}:
                    return Conversation(Snapshot.from_dict(kept), model, own, interrupted=True)
            raise ValueError("unknown format")
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            _log.warning("cannot read %s; starting afresh: %s", self._path(name), error)
        return None

    def save(self, name: str, held: Conversation) -> None:
        """Write it if something worth keeping has changed."""
        if held.kept is None or held.kept == (essence := held.essence()):
            return
        held.kept = essence
        record = {"model": held.model, "settings": held.settings or {}, "snapshot": held.snapshot.to_dict()}
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as draft:  # the owner's alone
                draft.write(orjson.dumps({"format": FORMAT, **record}))
            Path(draft.name).replace(self._path(name))
        except OSError as error:
            _log.warning("cannot write to %s; a restart will forget `off` and Later: %s", self._folder, error)
        if not self._swept:
            self._swept = True
            self._sweep()

    def _sweep(self) -> None:
        with suppress(OSError), os.scandir(self._folder) as files:
            for file in files:
                if file.stat().st_mtime < time.time() - KEEP_SECONDS:
                    Path(file).unlink()

    def _path(self, name: str) -> Path:
        return self._folder / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.json"
