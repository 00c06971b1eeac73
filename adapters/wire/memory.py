"""What a host's conversations remember between runs: `off`, a "later", failures. One small file each."""

import hashlib
import logging
import tempfile
import time
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import orjson

from idlecompact.adapters.wire.conversation import Conversation
from idlecompact.fsm import Snapshot
from idlecompact.fsm.snapshot import FACTS

FORMAT = 1
KEEP_SECONDS = 90 * 86_400
# The host reports these again, so a change in them is not worth a write.
_PASSING = {"policy", "now", "turn", "ending", "tasks", "tokens", "window", "max_output", "host_limit"}
_lasting = attrgetter(*(name for name in FACTS if name not in _PASSING))
_log = logging.getLogger("idlecompact")


class Memory:
    """It never raises: a conversation that cannot be remembered starts afresh."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._swept = False

    def load(self, held: Conversation, parent: str | None) -> None:
        """Remember it from now on. A branch with no memory of its own starts from its parent's."""
        held.kept = _essence(held)
        if self._read(held, held.name):
            held.kept = _essence(held)
        elif parent:
            self._read(held, parent)

    def save(self, held: Conversation) -> None:
        """Write it if something worth keeping has changed."""
        if held.kept is None or held.kept == (essence := _essence(held)):
            return
        held.kept = essence
        record = {"model": held.model, "settings": held.settings or {}, "snapshot": held.snapshot.to_dict()}
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as draft:  # the owner's alone
                draft.write(orjson.dumps({"format": FORMAT, **record}))
            Path(draft.name).replace(self._path(held.name))
        except OSError as error:
            _log.warning("cannot write to %s; a restart will forget `off` and Later: %s", self._folder, error)
        if not self._swept:
            self._swept = True
            self._sweep()

    def _read(self, held: Conversation, name: str) -> bool:
        try:
            match orjson.loads(self._path(name).read_bytes()):
                case {"format": 1, "snapshot": kept, "model": str() | None as model, "settings": dict(own)}:
                    held.config.policy(model, own)  # checks them
                    held.snapshot = Snapshot.from_dict(kept)
                    held.model, held.settings, held.interrupted = model, own, True
                    return True
            raise ValueError("unknown format")
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            _log.warning("cannot read %s; starting afresh: %s", self._path(name), error)
        return False

    def _sweep(self) -> None:
        with suppress(OSError):
            for file in self._folder.glob(f"{'[0-9a-f]' * 32}.json"):
                if file.stat().st_mtime < time.time() - KEEP_SECONDS:
                    file.unlink()

    def _path(self, name: str) -> Path:
        return self._folder / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.json"


def _essence(held: Conversation) -> object:
    return held.settings or None, _lasting(held.snapshot)
