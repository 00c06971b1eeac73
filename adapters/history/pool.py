"""Many conversations on one agent object, kept apart, with idle ones released."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from idlecompact.adapters.history.store.driver import StoredDriver
from idlecompact.adapters.history.store.interface import MemoryStore
from idlecompact.adapters.history.store.record import EXPIRY


class HasDriver(Protocol):
    @property
    def driver(self) -> StoredDriver: ...


C = TypeVar("C", bound=HasDriver)


class Pool(Generic[C]):
    """Keeps the `size` most recently used conversations, for `seconds` each. One at work is always kept.

    Releasing one frees its messages. If it has no store, its record is parked in memory until it returns.
    """

    def __init__(self, make: Callable[[str], C], size: int = 1000, seconds: float = 24 * 3600) -> None:
        self._make, self._size, self._seconds = make, size, seconds
        self._lock = threading.Lock()
        self._held: OrderedDict[str, tuple[C, float]] = OrderedDict()
        self._parked = MemoryStore()

    def get(self, key: str) -> C:
        """The conversation for `key`, made if it is not held."""
        now = time.monotonic()
        with self._lock:
            conversation = self._held.pop(key)[0] if key in self._held else self._revive(key)
            released = self._release(now)
            self._held[key] = conversation, now
        for each in released:
            each.driver.close()
        return conversation

    def peek(self, key: str) -> C | None:
        held = self._held.get(key)
        return held[0] if held else None

    def pop(self, key: str) -> C | None:
        with self._lock:
            held = self._held.pop(key, None)
            self._parked.delete(key)
        return held[0] if held else None

    def values(self) -> list[C]:
        with self._lock:
            return [conversation for conversation, _ in self._held.values()]

    def __len__(self) -> int:
        return len(self._held)

    def _revive(self, key: str) -> C:
        conversation = self._make(key)
        if parked := self._parked.read(key):
            self._parked.delete(key)
            conversation.driver.unpark(parked[1])
        return conversation

    def _release(self, now: float) -> list[C]:
        keys: list[str] = []
        for key, (conversation, used) in self._held.items():
            if len(self._held) - len(keys) < self._size and now - used < self._seconds:
                break
            if conversation.driver.at_rest:
                keys.append(key)
                if text := conversation.driver.park():
                    self._parked.write(key, text, 0, time.time() + EXPIRY)
        return [self._held.pop(key)[0] for key in keys]
