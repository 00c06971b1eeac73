"""One thread keeps the timers of all conversations."""

import heapq
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from attrs import define, field

from idlecompact.adapters.driver.callbacks import log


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
        self._new: SimpleQueue[Timer] = SimpleQueue()
        self._started = threading.Lock()  # held by the thread, for good

    def __call__(self, delay: float, work: Callable[[], object]) -> Timer:
        """Call `work` after `delay` seconds. It must not block."""
        self._new.put(new := Timer(time.monotonic() + delay, work))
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
            while heap and (not heap[0].work or heap[0].at <= time.monotonic()):
                _fire(heapq.heappop(heap))
            if len(heap) > sweep_at:  # most timers are cancelled long before they are due
                heap = sorted(each for each in heap if each.work)
                sweep_at = 2 * len(heap) + 100
            delay = min(max(heap[0].at - time.monotonic(), 0), threading.TIMEOUT_MAX) if heap else None
            with suppress(Empty):
                heapq.heappush(heap, self._new.get(timeout=delay))


def _fire(due: Timer) -> None:
    try:
        if work := due.work:
            work()
    except Exception:  # noqa: BLE001 - the other conversations' timers must go on
        log.exception("a timer failed")


timer = _Timers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=timer.reset)
