"""What a store must do, and the one that needs no database."""

import threading
import time
from functools import cache
from typing import Protocol, runtime_checkable

from idlecompact.adapters.driver.callbacks import log
from idlecompact.fsm.checks import InvalidInput


@runtime_checkable
class Store(Protocol):
    """Texts by name, written by compare-and-swap. A method may block or raise, and runs in any thread.

    A store that cannot compare and swap sets `leases = False`. It then keeps no worker from another.
    """

    def read(self, name: str) -> tuple[int, str] | None:
        """The version and the text, or `None` if there is none or it has expired."""

    def write(self, name: str, text: str, version: int, expires: float) -> bool:
        """Store `text` as `version + 1` if the stored version is `version`, in one atomic step.

        Version 0 means that nothing is stored. `expires` is a Unix time. Returns whether it was stored.
        """

    def delete(self, name: str) -> None:
        """Remove the text, if there is one."""


class MemoryStore:
    """A store for one process. Beyond `limit` characters, the texts written longest ago are dropped."""

    def __init__(self, limit: int = 200_000_000) -> None:
        self._room, self._full = limit, False
        self._texts: dict[str, tuple[int, str, float]] = {}
        self._lock = threading.RLock()

    def read(self, name: str) -> tuple[int, str] | None:
        with self._lock:
            version, text, expires = self._texts.get(name, (0, "", 0))
        return (version, text) if expires > time.time() else None

    def write(self, name: str, text: str, version: int, expires: float) -> bool:
        with self._lock:
            if version != (self.read(name) or (0,))[0]:
                return False
            self.delete(name)
            self._texts[name] = version + 1, text, expires
            self._room -= len(text)
            if self._room < 0 and not self._full:
                self._full = True
                log.warning("memory is full, so the oldest summaries are dropped; pass store= to keep them")
            while self._room < 0:
                self.delete(next(iter(self._texts)))
            return True

    def delete(self, name: str) -> None:
        with self._lock:
            self._room += len(self._texts.pop(name, (0, "", 0))[1])


def open_store(store: str | Store) -> Store:
    """The store itself, or the one that a URL names. Nothing connects until it is used."""
    if isinstance(store, str):
        return _open_url(store)
    if not isinstance(store, Store):
        raise InvalidInput(
            f"store must be a URL or have read, write and delete; got a {type(store).__name__}"
        )
    return store


@cache
def _open_url(url: str) -> Store:
    extra = "sqlite" if url.startswith("sqlite") else "postgres"
    if not url.startswith(extra):  # the URL may hold a password, so no error repeats it
        raise InvalidInput("store must be a URL that starts with sqlite:/// or postgresql://")
    try:
        from idlecompact.adapters.history.store.sql import SqlStore

        return SqlStore(url)
    except ImportError as error:
        raise ImportError(f"this store needs {error.name}: install idlecompact's {extra} extra") from error
