"""One thread keeps the timers of all conversations."""

import heapq
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from math import inf
from queue import Empty, SimpleQueue

from attrs import define, field

from idlecompact.adapters.driver.callbacks import log

NAP = 1.0  # the longest sleep, in seconds. A timer that is due later than the next waking causes none.


@define(order=True)
class Timer:
    at: float
    work: Callable[[], object] | None = field(eq=False)

    def cancel(self) -> None:
        self.work = None


class _Timers:
    """Only the thread touches the heap, so setting a timer takes no lock and is safe in a finaliser."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._new: deque[Timer] = deque()
        self._nudges: SimpleQueue[None] = SimpleQueue()
        self._wakes_at = inf
        self._started = threading.Lock()  # held by the thread, for good

    def __call__(self, delay: float, work: Callable[[], object]) -> Timer:
        """Call `work` after `delay` seconds. It must not block."""
        self._new.append(new := Timer(time.monotonic() + delay, work))
        if new.at < self._wakes_at:
            self._nudges.put(None)
        if not self._started.locked():
            with suppress(RuntimeError):  # the interpreter is shutting down
                threading.Thread(target=self._run, name="idlecompact-timer", daemon=True).start()
        return new

    def _run(self) -> None:
        if not self._started.acquire(blocking=False):
            return
        heap: list[Timer] = []
        sweep_at = 0
        while True:
            while self._new:
                heapq.heappush(heap, self._new.popleft())
            if len(heap) > sweep_at:  # most timers are cancelled long before they are due
                heap = sorted(each for each in heap if each.work)
                sweep_at = 2 * len(heap) + 100
            while heap and heap[0].at <= time.monotonic():
                _fire(heapq.heappop(heap))
            self._wakes_at = min(heap[0].at, time.monotonic() + NAP) if heap else inf
            if not self._new:  # one that comes after this line sees the new time
                with suppress(Empty):
                    self._nudges.get(timeout=max(self._wakes_at - time.monotonic(), 0) if heap else None)


def _fire(due: Timer) -> None:
    try:
        if work := due.work:
            work()
    except Exception:  # noqa: BLE001 - the other conversations' timers must go on
        log.exception("a timer failed")


timer = _Timers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=timer.reset)
