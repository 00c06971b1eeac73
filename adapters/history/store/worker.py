"""This process's use of one store: the threads that call it, their deadline, and the bell.

The bell is one more text in the store. Another worker adds to it the owners who have a message waiting,
so a process polls one name however many conversations it holds.
"""

import json
import os
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol
from weakref import WeakValueDictionary

from idlecompact.adapters.driver.callbacks import log
from idlecompact.adapters.driver.timers import Timer, timer
from idlecompact.adapters.history.store.interface import Store

THREADS = 4
LINGER = 5.0  # seconds for which a thread with no work stays
PATIENCE = 5.0  # seconds without an answer, after which the store counts as down
POLL = 0.25  # seconds between looks at the bell
ATTENTION = 3600  # seconds after its last write for which a process looks


class Owner(Protocol):
    def sync(self) -> None: ...


class Worker:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.leases: bool = getattr(store, "leases", True)
        self.reset()

    def reset(self) -> None:
        self.id = uuid.uuid4().hex
        self.owners: WeakValueDictionary[str, Owner] = WeakValueDictionary()
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._work: deque[Callable[[], None]] = deque()
        self._threads = self._idle = 0
        self._down = self._polling = False
        self._answered_at = self._hung_until = self._attend_until = 0.0

    def new_owner(self) -> str:
        return f"{self.id}/{uuid.uuid4().hex}"

    # Calls.

    @property
    def hung(self) -> bool:
        """Whether a call has just run out of time, so that the next should not wait as well."""
        return time.monotonic() < self._hung_until

    def run(self, work: Callable[[], None], failed: Callable[[], None]) -> None:
        """Run `work` in a thread. `failed` is called if it raises or is late, and perhaps for both."""
        begun = given_up = False
        deadline: Timer

        def late() -> None:
            nonlocal deadline, given_up
            if not begun and time.monotonic() < self._answered_at + PATIENCE:  # it is only in a long queue
                deadline = timer(PATIENCE, late)
                return
            given_up, self._hung_until = True, time.monotonic() + 2 * PATIENCE
            self.report(TimeoutError(f"no answer in {PATIENCE:g} s"))
            failed()

        def attempt() -> None:
            nonlocal begun
            begun = True
            try:
                if not given_up:
                    work()
                    self._hung_until = 0
            except Exception as error:  # noqa: BLE001 - each store has errors of its own
                self.report(error)
                failed()
            finally:
                deadline.cancel()
                self._answered_at = time.monotonic()

        if self.hung:
            timer(0, failed)
            return
        deadline = timer(PATIENCE, late)
        with self._lock:
            self._work.append(attempt)
            self._changed.notify()
            if len(self._work) > self._idle and self._threads < THREADS:
                with suppress(RuntimeError):  # no thread is to be had; the deadline will pass
                    threading.Thread(target=self._serve, name="idlecompact-store", daemon=True).start()
                    self._threads += 1

    def _serve(self) -> None:
        while True:
            with self._lock:
                self._idle += 1
                self._changed.wait_for(lambda: self._work, LINGER)
                self._idle -= 1
                if not self._work:
                    self._threads -= 1
                    return
                work = self._work.popleft()
            work()

    def write(self, name: str, text: str, version: int, seconds: float) -> bool:
        written = self.store.write(name, text, version, time.time() + seconds)
        self._down = False
        return written

    def report(self, error: Exception) -> None:
        """Log the first failure since the last write."""
        with self._lock:
            first, self._down = not self._down, True
        if first:
            why = str(error).partition("\n")[0]
            log.warning("the store failed, and turns go on without it: %s: %s", type(error).__name__, why)

    # The bell.

    def ring(self, owner: str) -> None:
        """Tell an owner's process that a message is waiting."""
        bell = _bell(owner.partition("/")[0])
        while True:
            version, text = self.store.read(bell) or (0, "[]")
            rung = json.loads(text)
            if owner in rung or self.write(bell, json.dumps([*rung, owner]), version, ATTENTION):
                return

    def attend(self, name: str, owner: Owner) -> None:
        """Call `owner.sync()` whenever the bell is rung for `name`."""
        with self._lock:
            self.owners[name], self._attend_until = owner, time.monotonic() + ATTENTION
            if not self._polling:
                self._polling = True
                self._poll_soon()

    def _poll_soon(self) -> None:
        with self._lock:
            self._polling = bool(self.owners) and time.monotonic() < self._attend_until
            if self._polling:
                timer(POLL, self._poll)

    def _poll(self) -> None:
        once = threading.Lock()

        def again() -> None:
            if once.acquire(blocking=False):
                self._poll_soon()

        def look() -> None:
            version, text = self.store.read(_bell(self.id)) or (0, "[]")
            if (rung := json.loads(text)) and self.write(_bell(self.id), "[]", version, ATTENTION):
                for owner in filter(None, map(self.owners.get, rung)):
                    owner.sync()
            again()

        self.run(look, again)


def _bell(worker: str) -> str:
    return f"idlecompact/bell/{worker}"


_workers: WeakValueDictionary[int, Worker] = WeakValueDictionary()


def worker_of(store: Store) -> Worker:
    return _workers.get(id(store)) or _workers.setdefault(id(store), Worker(store))


def _forked() -> None:
    for worker in list(_workers.values()):
        worker.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forked)
