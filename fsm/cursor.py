"""The scratch copy of a snapshot that one step works on, and how each event's fact is recorded in it.

Recording only notes what the host has said. What follows from it is in the table.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from idlecompact.fsm import events
from idlecompact.fsm.actions import Action
from idlecompact.fsm.snapshot import Facts, Snapshot, facts_of

if TYPE_CHECKING:
    from idlecompact.fsm.rows import Row


class Cursor(Facts):
    """The facts of `before`, with the event's own recorded. Rows then change them and add actions."""

    __slots__ = ("actions", "before", "event", "fired")

    def __init__(self, before: Snapshot, event: events.Event) -> None:
        super().__init__(*facts_of(before))
        self.before = before
        self.event: Any = event  # the table hands each guard and effect only the events it is written for
        self.actions: list[Action] = []
        self.fired: list[Row] = []
        self.now = max(self.now, event.at)
        if record := _RECORD.get(type(event)):
            record(self)

    def run_turn(self) -> None:
        self.turn = "busy"
        if self.reading == "void":
            self.reading = "awaited"


def _turn_started(c: Cursor) -> None:
    c.ending, c.prompt_by = None, 0
    if c.turn != "paused":  # a paused turn is owed its resume
        c.run_turn()


def _turn_ended(c: Cursor) -> None:
    c.ending = "last" if c.event.last else "stopped" if c.event.stopped else None
    _no_turn(c)


def _no_turn(c: Cursor) -> None:
    c.turn, c.busy_tries, c.prompt_by = "idle", 0, 0


def _paused(c: Cursor) -> None:
    if c.turn != "idle":
        c.turn = "paused"


def _tasks(c: Cursor) -> None:
    c.tasks = c.event.open


def _usage(c: Cursor) -> None:
    usage: events.Usage = c.event
    if usage.window and usage.window != c.window:
        if c.window:  # another model: the old one's sizes do not carry over
            c.max_output = c.host_limit = 0
        c.window = usage.window
    if usage.max_output is not None:
        c.max_output = usage.max_output
    if usage.host_limit is not None:
        c.host_limit = usage.host_limit
    # A turn that the host compacted by itself runs on; a smaller reading shows that it has resumed.
    if usage.tokens and (c.reading != "void" or (c.turn == "busy" and usage.tokens < c.tokens)):
        if usage.tokens < c.left or (c.reading != "live" and not c.left):
            c.left = usage.tokens
        c.tokens, c.reading = usage.tokens, "live"


def _finished(c: Cursor) -> None:
    c.cut_short = False


def _configure(c: Cursor) -> None:
    c.policy = c.event.settings


_RECORD: dict[type[events.Event], Callable[[Cursor], None]] = {
    events.TurnStarted: _turn_started,
    events.TurnEnded: _turn_ended,
    events.Restarted: _no_turn,
    events.Closed: _no_turn,
    events.Paused: _paused,
    events.Tasks: _tasks,
    events.Usage: _usage,
    events.Finished: _finished,
    events.Configure: _configure,
}
