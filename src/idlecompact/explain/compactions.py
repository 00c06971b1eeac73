"""Answers "why did it compact?": each compaction, with its cause gathered from earlier steps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf

from attrs import Factory, define

from idlecompact.explain.replay import Step
from idlecompact.fsm import (
    Abort,
    Answered,
    Compact,
    CompactedElsewhere,
    Finished,
    Paused,
    Prompted,
    Snapshot,
    TurnStarted,
    guards,
    outlook,
)

AT_ONCE = 0.25  # seconds; a turn that starts this soon after a compaction was waiting for it


@define
class Compaction:
    """One attempt, or a compaction by the host. docs/journal.md describes the fields."""

    at: float
    why: str
    tokens: int | None
    threshold: int | None = None
    wanted_at: float | None = None
    waited_for: dict[str, float] = Factory(dict)
    approved_by: str | None = None
    outcome: str = "running"
    after: int | None = None
    seconds: float | None = None
    held_up: float | None = 0


def compactions(steps: Sequence[Step]) -> Iterator[Compaction]:
    wanted_at = approved_by = None
    waited: defaultdict[str, float] = defaultdict(float)
    for index, step in enumerate(steps):
        before, after = step.before, step.after
        if (seconds := after.now - before.now) > 0 and (what := _obstacle(before)):
            waited[what] += seconds
        if after.consent != before.consent:
            approved_by = after.consent and _approver(step)
        if after.state == "normal":
            wanted_at = None
            waited.clear()
        elif wanted_at is None:
            wanted_at = after.now
        if isinstance(step.event, CompactedElsewhere):
            yield Compaction(after.now, "elsewhere", before.size or None, outcome="compacted", held_up=None)
        for action in step.actions:
            if isinstance(action, Compact):
                threshold = int(after.marks.threshold) if after.marks.threshold < inf else None
                found = Compaction(after.now, _why(action, step), after.size or None, threshold, wanted_at)
                found.waited_for = {what: round(seconds, 3) for what, seconds in waited.items()}
                found.approved_by = approved_by
                waited.clear()
                _follow(found, steps, index + 1, rescue=action.reason == "rescue")
                yield found


def _obstacle(snapshot: Snapshot) -> str | None:
    """What stood between this snapshot and a compaction."""
    if snapshot.state == "awaiting-confirmation":
        return "answer"
    if snapshot.state == "warned":
        return "growth" if snapshot.hold != "later" else "later"
    plan = outlook.plan(snapshot)
    if plan == "question":
        return "next-turn" if snapshot.turn == "idle" and not guards.at_a_break(snapshot) else "turn"
    return plan if plan in ("turn", "next-turn", "tasks", "retry") else None


def _approver(step: Step) -> str:
    if not isinstance(step.event, Answered):
        return "timeout"
    return "user" if step.event.answer == "yes" else "nobody"


def _why(action: Compact, step: Step) -> str:
    if action.reason == "rescue":
        return "refused" if isinstance(step.event, Paused) and step.event.refused else "rescue"
    if action.reason in ("model", "user"):
        return action.reason
    return "trim" if step.after.trimmed and step.after.size <= step.after.marks.threshold else "threshold"


def _follow(compaction: Compaction, steps: Sequence[Step], start: int, rescue: bool) -> None:
    """Fill in how it ended, from the steps after it."""
    held_from = compaction.at if rescue else None
    for index in range(start, len(steps)):
        step = steps[index]
        event, now = step.event, step.after.now
        if step.before.state != "compacting":
            compaction.outcome = "unknown"  # its end is not in the journal
            break
        if held_from is None and isinstance(event, Prompted):
            held_from = now
        if abort := next((each for each in step.actions if isinstance(each, Abort)), None):
            compaction.outcome = abort.cause or "aborted"
        elif isinstance(event, Finished) and step.rows:
            compaction.outcome = event.outcome
            compaction.after = event.tokens if event.outcome == "compacted" else None
        else:
            continue
        compaction.seconds = round(now - compaction.at, 3)
        soon = (each.event for each in steps[index + 1 : index + 4] if each.after.now - now <= AT_ONCE)
        if held_from is not None:
            compaction.held_up = round(now - held_from, 3)
        elif not abort and any(isinstance(each, TurnStarted) for each in soon):
            compaction.held_up = None  # a host that cannot stop a summary does not say when a prompt came
        return
    compaction.held_up = None
