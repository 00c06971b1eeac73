"""Turns what a host's callback returned or raised into an event's fields."""

import asyncio
import logging
from typing import Any

from idlecompact import fsm
from idlecompact.adapters.driver.callbacks import Compaction

log = logging.getLogger("idlecompact")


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
