"""Puts one compaction into words, for the terminal and for the page."""

from collections.abc import Iterator
from datetime import UTC, datetime

from idlecompact.explain.compactions import Compaction

UNIX_TIME = 10**9  # a time from here on is shown as a date

_WHY = {
    "threshold": "The context had passed the threshold of {threshold:,}.",
    "trim": "A turn had needed a trim to fit.",
    "model": "The model had called compact_now.",
    "user": "The user had asked for it.",
    "rescue": "A rescue: the running turn no longer fitted.",
    "refused": "A rescue: the provider had refused the running turn as too long.",
    "elsewhere": "The host or the user did it, not idlecompact.",
}
_WAITED_FOR = {
    "turn": "the turn to end",
    "next-turn": "the next turn",
    "tasks": "open tasks",
    "answer": "an answer",
    "later": 'growth after a "later"',
    "growth": "growth",
    "retry": "a retry",
}
_APPROVED_BY = {
    "user": "The user said yes.",
    "timeout": "Nobody answered within confirm_timeout.",
    "nobody": "There was nobody to ask.",
}
_OUTCOMES = {
    "compacted": "Compacted",
    "nothing": "Nothing to gain",
    "busy": "The host was busy",
    "failed": "Failed",
    "cancelled": "Cancelled by the user",
    "unavailable": "The host could not compact",
    "prompt": "Gave way to a prompt",
    "turn": "Cut short by a turn",
    "restart": "Cut short by a restart",
    "timeout": "Timed out",
    "gone": "Called off as no longer needed",
    "note": "Started again with a note",
    "running": "Still running",
    "unknown": "Outcome not recorded",
}


def headline(compaction: Compaction) -> str:
    """What came of it, with the sizes."""
    outcome = _OUTCOMES.get(compaction.outcome, "Called off")
    tokens, after = compaction.tokens, compaction.after
    if tokens and after:
        outcome += f" {tokens:,} → {after:,} tokens"
    elif tokens:
        outcome += f" at {tokens:,} tokens"
    took = " in" if compaction.outcome == "compacted" else ", after"
    return outcome + (f"{took} {span(compaction.seconds)}." if compaction.seconds else ".")


def reasons(compaction: Compaction) -> Iterator[str]:
    """Why, what it waited for, who said yes, and how long it held anyone up."""
    yield _WHY[compaction.why].format(threshold=compaction.threshold or 0)
    if waits := [
        f"{span(seconds)} for {_WAITED_FOR[what]}" for what, seconds in compaction.waited_for.items()
    ]:
        yield f"It waited {', '.join(waits)}."
    if compaction.approved_by:
        yield _APPROVED_BY[compaction.approved_by]
    elif compaction.why in ("threshold", "trim"):
        yield "It needed no question."
    if compaction.held_up:
        who = "the turn" if compaction.why in ("rescue", "refused") else "a prompt"
        yield f"It held {who} up for {span(compaction.held_up)}."
    elif compaction.held_up == 0:
        yield "It held nobody up."
    elif compaction.seconds:
        yield f"It held a prompt up for {span(compaction.seconds)} at most."


def clock(at: float) -> str:
    if at < UNIX_TIME:
        return f"{at:,.1f} s"
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S}Z"


def span(seconds: float) -> str:
    if seconds < 1:
        return "under 1 s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.0f} h"
