"""What a row does when it fires: it changes facts and adds actions. Effects run before the state changes."""

from idlecompact.fsm.actions import (
    Abort,
    Cause,
    Compact,
    Pause,
    Reason,
    Reply,
    Report,
    Resume,
    Trim,
    Warn,
    Withdraw,
)
from idlecompact.fsm.cursor import Cursor
from idlecompact.fsm.events import Finished
from idlecompact.fsm.guards import BUSY_RETRIES, FAILURE_DELAYS, has_note
from idlecompact.fsm.outlook import plan, question
from idlecompact.fsm.snapshot import Hold

BUSY_DELAY = 2
STOPPED_DELAY = 300
PROMPT_DELAY = 30

_CAUSES: dict[str, Cause] = {
    "prompted": "prompt",
    "turn_started": "turn",
    "restarted": "restart",
    "requested": "note",
    "compacted_elsewhere": "gone",
    "closed": "gone",
}


def warn(c: Cursor) -> None:
    """Emit `warn`."""
    c.warned_at, c.warned_tokens = c.now, c.size
    c.actions.append(Warn(c.size, c.window, plan(c)))


def ask(c: Cursor) -> None:
    """Emit `ask`."""
    _new_ticket(c)
    c.actions.append(question(c))


def withdraw(c: Cursor) -> None:
    """Emit `withdraw`."""
    c.actions.append(Withdraw(c.ticket))


def compact(c: Cursor) -> None:
    """Emit `compact`."""
    reason: Reason = c.request or ("confirmed" if c.consent == "yes" else "threshold")
    c.actions.append(Compact(_new_ticket(c), reason, _note(c)))


def rescue(c: Cursor) -> None:
    """Emit `compact` for a paused turn."""
    c.rescues += 1
    c.actions.append(Compact(_new_ticket(c), "rescue", _note(c)))


def trim(c: Cursor) -> None:
    """Emit `trim`. A compaction is owed from now on."""
    c.trimmed = c.just_trimmed = True
    c.tokens = max(c.tokens - c.event.trimmable, 0)
    c.actions.append(Trim())


def abort(c: Cursor) -> None:
    """Emit `abort`."""
    c.actions.append(Abort(c.ticket, _CAUSES[c.event.type]))


def time_out(c: Cursor) -> None:
    """Emit `abort`."""
    c.actions.append(Abort(c.ticket, "timeout"))


def give_way(c: Cursor) -> None:
    """Wait for the prompt's turn, or for 30 s if none starts."""
    c.gave_way += 1
    c.prompt_by = c.now + PROMPT_DELAY


def excuse_restart(c: Cursor) -> None:
    """Count no failure this time."""
    c.cut_short = True


def pause(c: Cursor) -> None:
    """Emit `pause`."""
    c.turn = "pausing"
    c.actions.append(Pause())


def resume(c: Cursor) -> None:
    """Emit `resume`."""
    c.run_turn()
    c.actions.append(Resume())


def accept(c: Cursor) -> None:
    """Emit an `ok` reply. The user's own request does not wait out a back-off."""
    repeat = c.request is not None or c.state == "compacting"
    c.request = "user" if c.request == "user" else c.event.by
    if has_note(c):
        setattr(c, f"{c.event.by}_note", c.event.note.strip())
    if c.event.by == "user":
        c.retry_at = c.busy_tries = c.prompt_by = 0
        c.ending, c.told_failure = None, False
    c.actions.append(Reply(True, "already-scheduled" if repeat else "scheduled"))


def refuse_no_service(c: Cursor) -> None:
    """Emit a reply that refuses."""
    c.actions.append(Reply(False, reason="no-compaction-service"))


def refuse_nothing_new(c: Cursor) -> None:
    """Emit a reply that refuses."""
    c.actions.append(Reply(False, reason="no-new-usage"))


def refuse_stopped(c: Cursor) -> None:
    """Emit a reply that refuses."""
    c.actions.append(Reply(False, reason="stopped-by-failures"))


def refuse_note(c: Cursor) -> None:
    """Emit a reply that refuses."""
    c.actions.append(Reply(False, reason="note-too-long"))


def lift_hold(c: Cursor) -> None:
    """Forget the hold, so that no later dip or back-off revives it."""
    c.hold, c.hold_tokens = None, 0


def hold_at_floor(c: Cursor) -> None:
    """Stay quiet until growth."""
    c.hold, c.hold_tokens = "floor", c.size


def end_episode(c: Cursor) -> None:
    """Forget the hold, the "later", the failures, the warning and the times that it gave way."""
    lift_hold(c)
    c.declined = False
    c.failures = c.warned_tokens = c.gave_way = 0


def forget_rescues(c: Cursor) -> None:
    """Allow a trim and two rescues again."""
    c.rescues, c.just_trimmed = 0, False


def drop_consent(c: Cursor) -> None:
    """Forget the answer, so that it does not count for another plan."""
    c.consent = None


def take_nobody(c: Cursor) -> None:
    """Note that there is nobody to ask."""
    c.consent, c.declined = "nobody", False


def take_yes(c: Cursor) -> None:
    """Note a yes."""
    c.consent, c.declined = "yes", False


def decline(c: Cursor) -> None:
    """Stay quiet until growth, then ask."""
    _hold(c, "later")
    c.declined = True


def retry_soon(c: Cursor) -> None:
    """Try again in 2 s, three times; after that, when a turn ends."""
    c.busy_tries += 1
    if c.busy_tries <= BUSY_RETRIES:
        c.retry_at = c.now + BUSY_DELAY


def back_off(c: Cursor) -> None:
    """Try again in 30 s, then in 120 s. Emit `report` at a requested compaction's first failure."""
    if c.request and not c.told_failure:
        c.told_failure = True
        c.actions.append(Report("failed", detail=_detail(c)))
    c.retry_at = c.now + FAILURE_DELAYS[c.failures]
    c.failures += 1


def give_up(c: Cursor) -> None:
    """Stop until growth and 300 s. Emit `report` the first time, and whenever the user asked."""
    if c.failures == len(FAILURE_DELAYS) or c.request == "user":
        c.actions.append(Report("stopped", detail=_detail(c)))
    c.failures = len(FAILURE_DELAYS) + 1
    c.retry_at = c.now + STOPPED_DELAY
    _hold(c, "failures")


def no_gain(c: Cursor) -> None:
    """Emit `report`, and stay quiet until growth. It ends a run of failures."""
    c.failures = 0
    c.actions.append(Report(c.event.outcome, detail=c.event.detail))
    _hold(c, c.event.outcome)


def report_saving(c: Cursor) -> None:
    """Emit `report`."""
    c.saved_from, c.saved_to = c.size, c.event.tokens or 0
    c.actions.append(Report("compacted", c.saved_from or None, c.saved_to or None))


def report_no_window(c: Cursor) -> None:
    """Emit `report`."""
    c.told_no_window = True
    c.actions.append(Report("no_window"))


def start_afresh(c: Cursor) -> None:
    """End the episode and void the old size."""
    _drop_plan(c)
    end_episode(c)
    c.retry_at = c.busy_tries = c.prompt_by = 0
    c.trimmed = c.cut_short = False
    c.reading = "void"
    c.left = (c.event.tokens or 0) if isinstance(c.event, Finished) else 0


def _hold(c: Cursor, why: Hold) -> None:
    _drop_plan(c)
    c.hold, c.hold_tokens = why, c.size


def _drop_plan(c: Cursor) -> None:
    c.request = c.consent = None
    c.user_note = c.model_note = ""
    c.told_failure = False


def _note(c: Cursor) -> str | None:
    return f"{c.user_note}\n{c.model_note}".strip() or None


def _detail(c: Cursor) -> str | None:
    return c.event.detail if isinstance(c.event, Finished) else None


def _new_ticket(c: Cursor) -> int:
    c.ticket += 1
    c.ticket_at = c.now
    return c.ticket
