"""What the driver hands to a host's callbacks."""

import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from attrs import define, field, frozen

from idlecompact.fsm import Ask, Report, Warn
from idlecompact.fsm.actions import Reason
from idlecompact.fsm.events import Answer, Outcome


class Aborted(Exception):
    """Raised by `Compaction.commit` when the result is no longer wanted. Let it propagate."""


@define(eq=False)
class Compaction:
    """One call of the host's `compact`. Summarise, then change the history inside `commit()`."""

    reason: Reason
    aborted: threading.Event = field(factory=threading.Event)  # set when the result is no longer wanted
    committing: bool = field(default=False, init=False)
    committed: bool = field(default=False, init=False)
    _lock: threading.RLock = field(factory=threading.RLock, init=False, repr=False)

    @contextmanager
    def commit(self) -> Iterator[None]:
        """No turn runs during this block. Raises `Aborted` instead if the compaction was called off."""
        with self._lock:
            self.committing = True
            try:
                if self.aborted.is_set():
                    raise Aborted
                yield
                self.committed = True
            finally:
                self.committing = False

    def seal(self, timeout: float = -1) -> None:
        """Call it off, and wait for a commit that has begun. Afterwards the history will not change."""
        self.aborted.set()
        if self._lock.acquire(timeout=timeout):
            self._lock.release()


@frozen
class Notice:
    """A warning or a report for the user. It prints as its text."""

    text: str
    action: Warn | Report
    conversation: str  # the driver's `name`

    def __str__(self) -> str:
        return self.text


@frozen
class Question:
    """Whether to compact now. It prints as its text, with the saving and any open tasks."""

    text: str
    action: Ask
    conversation: str  # the driver's `name`
    withdrawn: threading.Event = field(factory=threading.Event)  # set when the answer is no longer wanted

    def __str__(self) -> str:
        return self.text


Compacted = int | Outcome | None  # the size left, or why there is none; `None` is success, unmeasured
CompactCallback = Callable[[Compaction], Compacted | Awaitable[Compacted]]
ConfirmCallback = Callable[[Question], bool | Answer | Awaitable[bool | Answer]]
NotifyCallback = Callable[[Notice], object]
