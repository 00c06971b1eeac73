"""The questions that the table asks. A guard changes nothing."""

from idlecompact.fsm.cursor import Cursor
from idlecompact.fsm.snapshot import Facts

MAX_RESCUES = 2
BUSY_RETRIES = 3
FAILURE_DELAYS = (30, 120)
MAX_GIVE_WAYS = 2
SCRIPT_DELAY = 2
MAX_NOTE = 2000


def idle(c: Cursor) -> bool:
    """No turn is running."""
    return c.turn == "idle"


def busy(c: Cursor) -> bool:
    """A turn is running and has not been told to pause."""
    return c.turn == "busy"


def paused(c: Cursor) -> bool:
    """The turn is stopped between steps."""
    return c.turn == "paused"


def over(c: Facts) -> bool:
    """The size is over the threshold, or a trim hides how large it is."""
    return c.trimmed or c.size > c.marks.threshold


def under(c: Cursor) -> bool:
    """The size is not over the threshold, or is not known."""
    return not over(c)


def still_over(c: Cursor) -> bool:
    """This is the first reading since a compaction, and it is over the threshold."""
    return c.before.reading != "live" and c.hold != "floor" and not c.trimmed and over(c)


def window_shrank(c: Cursor) -> bool:
    """The window is smaller than the one that "later" was said of."""
    return c.hold == "later" and c.window < c.before.window


def back_under(c: Cursor) -> bool:
    """The size has come back under the threshold, or has outgrown a hold that began under it."""
    remembered = c.hold or c.declined or c.failures or c.warned_tokens or c.gave_way
    return bool(remembered) and under(c) and (over(c.before) or not (c.hold is None or _held(c)))


def made_room(c: Cursor) -> bool:
    """There was a trim or a rescue, and no step has fitted since."""
    return c.just_trimmed or c.rescues > 0


def fitted(c: Cursor) -> bool:
    """The provider took a request that fits."""
    return not c.event.projected and 0 < c.event.tokens == c.size <= c.marks.limit


def new_turn(c: Cursor) -> bool:
    """No turn was running before this event."""
    return c.before.turn == "idle"


def wanted(c: Cursor) -> bool:
    """Someone requested it, or the size is over the threshold with nothing to hold it back."""
    return c.request is not None or _due(c)


def unwanted(c: Cursor) -> bool:
    """Nobody requested it, and the size no longer calls for it."""
    return not wanted(c)


def outgrown(c: Cursor) -> bool:
    """The size has grown enough to end a hold, and any back-off is over."""
    return c.hold is not None and _due(c)


def warning_due(c: Cursor) -> bool:
    """The cooldown is over, and this episode has had no warning or has grown since the last."""
    return (
        c.policy.warn
        and _due(c)
        and c.size > c.marks.threshold  # a trim alone is nothing to warn of
        and (c.warned_at is None or c.now >= c.warned_at + c.policy.warn_cooldown)
        and (not c.warned_tokens or c.size >= c.warned_tokens + c.marks.growth)
    )


def must_wait(c: Cursor) -> bool:
    """It needs a question, or an open task is in the way."""
    return _needs_question(c) or _task_in_the_way(c)


def needs_no_answer(c: Cursor) -> bool:
    """Nothing is in the way, and it was requested or `confirm` is `never`."""
    return (c.request is not None or c.policy.confirm == "never") and not must_wait(c)


def time_to_ask(c: Facts) -> bool:
    """No task is open, or it is urgent, or it was requested."""
    return not c.tasks or _urgent(c) or c.request is not None


def task_opened(c: Cursor) -> bool:
    """A task is open, and it is neither urgent nor requested."""
    return not time_to_ask(c)


def at_a_break(c: Facts) -> bool:
    """No prompt is on its way, and the turn was not the host's last, nor stopped.

    A stop holds back nothing that is requested, confirmed or urgent.
    """
    return c.now >= c.prompt_by and c.ending != "last" and (c.ending is None or not _can_wait(c))


def may_give_way(c: Cursor) -> bool:
    """It is not requested, confirmed or urgent, has run over 2 s, and has not given way twice."""
    return _can_wait(c) and c.now > c.ticket_at + SCRIPT_DELAY and c.gave_way < MAX_GIVE_WAYS


def again(c: Cursor) -> bool:
    """A restart cut the compaction before this one short too."""
    return c.cut_short


def rested(c: Facts) -> bool:
    """No back-off is running."""
    return c.now >= c.retry_at and c.busy_tries <= BUSY_RETRIES


def timed_out(c: Cursor) -> bool:
    """The time for this question or compaction is up."""
    return c.wake_at is not None and c.now >= c.wake_at


def last_try(c: Cursor) -> bool:
    """Two tries in a row have failed before this one."""
    return c.failures >= len(FAILURE_DELAYS)


def overfull(c: Cursor) -> bool:
    """`rescue` is on and the next request does not fit."""
    return c.policy.rescue and c.size > c.marks.limit


def rescuable(c: Cursor) -> bool:
    """`rescue` is on, the next request does not fit or was refused, and two rescues have not just run."""
    return c.rescues < MAX_RESCUES and _needs_room(c)


def trimmable(c: Cursor) -> bool:
    """The turn needs room, a trim leaves a growth to spare, and one has not just been made."""
    needed = max(c.size - c.marks.limit, 0) + c.marks.growth
    return _needs_room(c) and not c.just_trimmed and bool(c.event.trimmable >= needed)


def has_note(c: Cursor) -> bool:
    """The request has a note."""
    return bool(c.event.note and c.event.note.strip())


def long_note(c: Cursor) -> bool:
    """The request's note has over 2,000 characters."""
    return len((c.event.note or "").strip()) > MAX_NOTE


def no_window(c: Cursor) -> bool:
    """There is a size but nothing to judge it by, and the user has not been told."""
    return not (c.window or c.policy.threshold_tokens or c.told_no_window) and c.size > 0


def no_service(c: Cursor) -> bool:
    """The host cannot compact."""
    available: bool | None = c.event.available
    return (c.hold == "unavailable" and _held(c)) if available is None else not available


def nothing_new(c: Cursor) -> bool:
    """There has been no reading since the last compaction."""
    return c.reading != "live"


def model_stopped(c: Cursor) -> bool:
    """The model asks while failures have stopped compaction."""
    return c.event.by == "model" and c.hold == "failures" and _held(c)


def yes(c: Cursor) -> bool:
    """The answer is "yes"."""
    return bool(c.event.answer == "yes")


def later(c: Cursor) -> bool:
    """The answer is "later"."""
    return bool(c.event.answer == "later")


def compacted(c: Cursor) -> bool:
    """The outcome is `compacted`."""
    return bool(c.event.outcome == "compacted")


def host_busy(c: Cursor) -> bool:
    """The outcome is `busy`."""
    return bool(c.event.outcome == "busy")


def cancelled(c: Cursor) -> bool:
    """The outcome is `cancelled`."""
    return bool(c.event.outcome == "cancelled")


def failed(c: Cursor) -> bool:
    """The outcome is `failed`."""
    return bool(c.event.outcome == "failed")


def _can_wait(c: Facts) -> bool:
    return c.request is None and c.consent != "yes" and not _urgent(c)


def _needs_room(c: Cursor) -> bool:
    return overfull(c) or (c.policy.rescue and bool(c.event.refused))


def _due(c: Cursor) -> bool:
    return c.policy.enabled and over(c) and not _held(c)


def _held(c: Cursor) -> bool:
    """Whether a hold stands: it takes growth to lift one, and the end of any back-off."""
    return c.hold is not None and (c.size < c.hold_tokens + c.marks.growth or c.now < c.retry_at)


def _urgent(c: Facts) -> bool:
    return c.size > c.marks.urgent


def _needs_question(c: Cursor) -> bool:
    if c.consent or c.request == "user":
        return False
    return c.policy.confirm == "always" or c.declined or not c.policy.enabled


def _task_in_the_way(c: Cursor) -> bool:
    if not c.tasks or c.request or c.consent == "yes":
        return False
    return not (_urgent(c) and (c.consent == "nobody" or c.policy.confirm == "never"))
