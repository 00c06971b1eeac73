"""What a row does when it fires: it changes facts and adds actions. Effects run before the state changes."""

from idlecompact.fsm.actions import Abort, Ask, Compact, Pause, Reason, Reply, Report, Resume, Warn, Withdraw
from idlecompact.fsm.cursor import Cursor
from idlecompact.fsm.events import Finished
from idlecompact.fsm.guards import BUSY_RETRIES, FAILURE_DELAYS
from idlecompact.fsm.snapshot import Hold

BUSY_DELAY = 2
STOPPED_DELAY = 300


def warn(c: Cursor) -> None:
    """Emit `warn`."""
    c.warned_at, c.warned_tokens = c.now, c.size
    c.actions.append(Warn(c.size, c.window))


def ask(c: Cursor) -> None:
    """Emit `ask`. Until a compaction has been measured, expect one to leave a third."""
    c.actions.append(Ask(_new_ticket(c), c.size, min(c.left or c.size // 3, c.size), c.tasks))


def withdraw(c: Cursor) -> None:
    """Emit `withdraw`."""
    c.actions.append(Withdraw(c.ticket))


def compact(c: Cursor) -> None:
    """Emit `compact`."""
    reason: Reason = c.request or ("confirmed" if c.consent == "yes" else "threshold")
    c.actions.append(Compact(_new_ticket(c), reason))


def rescue(c: Cursor) -> None:
    """Emit `compact` for a paused turn."""
    c.rescues += 1
    c.actions.append(Compact(_new_ticket(c), "rescue"))


def abort(c: Cursor) -> None:
    """Emit `abort`."""
    c.actions.append(Abort(c.ticket))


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
    if c.event.by == "user":
        c.retry_at = c.busy_tries = 0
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


def lift_hold(c: Cursor) -> None:
    """Forget the hold, so that no later dip or back-off revives it."""
    c.hold, c.hold_tokens = None, 0


def drop_consent(c: Cursor) -> None:
    """Forget the answer, so that it does not count for another plan."""
    c.consent = None


def take_answer(c: Cursor) -> None:
    """Note a yes, or that there is nobody to ask."""
    c.consent, c.declined = c.event.answer, False


def assume_yes(c: Cursor) -> None:
    """Take silence for a yes, as `confirm_timeout` says to."""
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
    """Try again in 30 s, then in 120 s."""
    c.retry_at = c.now + FAILURE_DELAYS[c.failures]
    c.failures += 1


def give_up(c: Cursor) -> None:
    """Stop until growth and 300 s. Emit `report` the first time, and whenever the user asked."""
    if c.failures == len(FAILURE_DELAYS) or c.request == "user":
        detail = c.event.detail if isinstance(c.event, Finished) else None
        c.actions.append(Report("stopped", detail=detail))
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
    c.actions.append(Report("compacted", c.size or None, c.event.tokens or None))


def report_no_window(c: Cursor) -> None:
    """Emit `report`."""
    c.told_no_window = True
    c.actions.append(Report("no_window"))


def start_afresh(c: Cursor) -> None:
    """End the episode and void the old size."""
    c.request = c.consent = None
    c.end_episode()
    c.retry_at = c.busy_tries = 0
    c.reading = "void"
    c.left = (c.event.tokens or 0) if isinstance(c.event, Finished) else 0


def _hold(c: Cursor, why: Hold) -> None:
    c.request = c.consent = None
    c.hold, c.hold_tokens = why, c.size


def _new_ticket(c: Cursor) -> int:
    c.ticket += 1
    c.ticket_at = c.now
    return c.ticket
