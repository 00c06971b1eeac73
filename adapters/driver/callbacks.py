"""What the driver hands to a host's callbacks, and what it makes of their results."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from attrs import define, field, frozen

from idlecompact import fsm
from idlecompact.adapters import texts
from idlecompact.fsm import Ask, Report, Warn
from idlecompact.fsm.actions import Reason
from idlecompact.fsm.events import Answer, Outcome
from idlecompact.fsm.policy import Language

log = logging.getLogger("idlecompact")


class Aborted(Exception):
    """Raised by `Compaction.commit` when the result is no longer wanted. Let it propagate."""


@define(eq=False)
class Compaction:
    """One call of the host's `compact`. Summarise, then change the history inside `commit()`."""

    reason: Reason
    note: str | None = None  # what the summary must keep, from whoever requested it
    stoppable: bool = False  # whether an abort really stops it; only then does it give way to a prompt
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

    def seal(self, timeout: float) -> bool:
        """Call it off, and wait for a commit that has begun. If true, the history will not change."""
        self.aborted.set()
        if sealed := self._lock.acquire(timeout=timeout):
            self._lock.release()
        return sealed


@frozen
class Notice:
    """A warning or a report for the user. It prints as its text."""

    text: str
    action: Warn | Report
    conversation: str  # the driver's `name`

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        kind = "warning" if isinstance(self.action, Warn) else "report"
        return self.action.to_dict() | {"type": kind, "conversation": self.conversation, "text": self.text}


@frozen
class Question:
    """Whether to compact now. It prints as its text, with the saving and any open tasks."""

    text: str
    action: Ask
    conversation: str  # the driver's `name`
    withdrawn: threading.Event = field(factory=threading.Event)  # set when the answer is no longer wanted

    def __str__(self) -> str:
        return self.text

    @classmethod
    def of(cls, ask: Ask, language: Language, conversation: str) -> "Question":
        words = texts.words(ask, language)
        return cls(f"{words['detail']} {words['text']}".strip(), ask, conversation)

    def to_dict(self) -> dict[str, Any]:
        ours = {"type": "question", "conversation": self.conversation, "text": self.text}
        return self.action.to_dict() | ours | {"tasks": list(self.action.tasks)}


Compacted = int | Outcome | None  # the size left, or why there is none; `None` is success, unmeasured
CompactCallback = Callable[[Compaction], Compacted | Awaitable[Compacted]]
ConfirmCallback = Callable[[Question], bool | Answer | Awaitable[bool | Answer]]
Confirm = ConfirmCallback | Literal["deferred"] | None
NotifyCallback = Callable[[Notice], object]
Listener = Callable[[Notice | Question], object]


def outcome_of(compaction: Compaction, result: Any, error: BaseException | None) -> tuple[Any, ...]:
    """The fields of `Finished` after its ticket, from what the callback returned or raised."""
    if error is None:
        fields = (result,) if isinstance(result, str) else ("compacted", result)
        try:
            fsm.Finished(0, 0, *fields)
        except fsm.InvalidInput as bad:
            error = fsm.InvalidInput(f"compact returned a bad result: {bad}")
        else:
            return fields
    if not compaction.aborted.is_set():
        log_failure("compact", error)
    if compaction.committed:
        return ("compacted",)
    if isinstance(error, asyncio.CancelledError):  # its loop shut down, which is nobody's refusal
        return ("busy",)
    return ("failed", None, f"{type(error).__name__}: {error}")


def answer_of(answer: object, error: BaseException | None) -> str:
    """Only a yes is a yes."""
    log_failure("confirm", error)
    if answer is True:
        return "yes"
    return answer if isinstance(answer, str) and answer in ("yes", "nobody") else "later"


def log_failure(callback: str, error: BaseException | None) -> None:
    if isinstance(error, Exception):
        log.warning("the %s callback failed: %r", callback, error)
