"""The scratch copy of a snapshot that one step works on, and how each event's fact is recorded in it."""

from collections.abc import Callable
from typing import Any

from idlecompact.fsm import events
from idlecompact.fsm.actions import Action
from idlecompact.fsm.snapshot import Facts


class Cursor(Facts):
    __slots__ = ("actions", "event")

    event: Any  # the table hands each guard and effect only the events that it is written for
    actions: list[Action]

    @property
    def over(self) -> bool:
        return self.trimmed or self.size > self.marks.threshold

    @property
    def held(self) -> bool:
        """Whether a hold stands: it takes growth to lift one, and the end of any back-off."""
        if self.hold is None:
            return False
        return self.size < self.hold_tokens + self.marks.growth or self.now < self.retry_at

    def run_turn(self) -> None:
        self.turn = "busy"
        if self.reading == "void":
            self.reading = "awaited"

    def end_episode(self) -> None:
        self.hold, self.hold_tokens, self.declined = None, 0, False
        self.failures = self.warned_tokens = self.gave_way = 0


def _turn_started(c: Cursor) -> None:
    if c.turn == "idle":
        c.rescues, c.just_trimmed = 0, False
    c.ending, c.prompt_by = None, 0
    if c.turn != "paused":  # a paused turn is owed its resume
        c.run_turn()


def _turn_ended(c: Cursor) -> None:
    c.ending = "last" if c.event.last else "stopped" if c.event.stopped else None
    _no_turn(c)


def _no_turn(c: Cursor) -> None:
    c.turn, c.busy_tries, c.prompt_by = "idle", 0, 0


def _finished(c: Cursor) -> None:
    c.cut_short = False


def _paused(c: Cursor) -> None:
    if c.turn != "idle":
        c.turn = "paused"


def _tasks(c: Cursor) -> None:
    c.tasks = c.event.open


def _usage(c: Cursor) -> None:
    usage: events.Usage = c.event
    was_over = c.over
    if usage.window and usage.window != c.window:
        _change_window(c, usage.window)
    if usage.max_output is not None:
        c.max_output = usage.max_output
    if usage.host_limit is not None:
        c.host_limit = usage.host_limit
    # A turn that the host compacted by itself runs on; a smaller reading shows that it has resumed.
    if usage.tokens and (c.reading != "void" or (c.turn == "busy" and usage.tokens < c.tokens)):
        _take_reading(c, usage)
    _judge(c, was_over)


def _change_window(c: Cursor, window: int) -> None:
    if c.window:  # another model: the old one's sizes do not carry over
        c.max_output = c.host_limit = 0
    if window < c.window and c.hold == "later":  # that was said of a larger window, so ask again
        c.hold, c.hold_tokens = None, 0
    c.window = window


def _take_reading(c: Cursor, usage: events.Usage) -> None:
    first = c.reading != "live"
    c.tokens, c.reading = usage.tokens, "live"
    if usage.tokens < c.left or (first and not c.left):
        c.left = usage.tokens
    if first and c.over:
        c.hold, c.hold_tokens = "floor", usage.tokens
    if not usage.projected and usage.tokens <= c.marks.limit:
        c.rescues, c.just_trimmed = 0, False


def _configure(c: Cursor) -> None:
    was_over = c.over
    c.policy = c.event.settings
    _judge(c, was_over)


def _judge(c: Cursor, was_over: bool) -> None:
    """An episode ends back under the threshold. A hold that began under it ends with growth."""
    if (was_over or (c.hold and not c.held)) and not c.over:
        c.end_episode()


RECORD: dict[type[events.Event], Callable[[Cursor], None]] = {
    events.TurnStarted: _turn_started,
    events.TurnEnded: _turn_ended,
    events.Restarted: _no_turn,
    events.Closed: _no_turn,
    events.Finished: _finished,
    events.Paused: _paused,
    events.Tasks: _tasks,
    events.Usage: _usage,
    events.Configure: _configure,
}
