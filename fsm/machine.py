"""Runs the table on `transitions`: one shared machine, and a throwaway cursor for each step."""

from collections.abc import Iterable, Sequence
from typing import Any

import transitions

from idlecompact.fsm.actions import Action
from idlecompact.fsm.cursor import RECORD, Cursor
from idlecompact.fsm.events import EVENTS, Answered, Event, Finished
from idlecompact.fsm.rows import Row
from idlecompact.fsm.snapshot import Facts, Snapshot, State, facts_of
from idlecompact.fsm.table import TABLE

SETTLE = "settle"  # the trigger of the guard-only rows
MAX_MOVES = 16  # a step that fires more rows than this has met a loop in the table

_TICKET_OPEN_IN: dict[type[Event], State] = {
    Answered: State.AWAITING_CONFIRMATION,
    Finished: State.COMPACTING,
}


class _QuietState(transitions.State):
    """The base class logs each entry and exit at INFO, into the host's log."""

    def enter(self, event_data: transitions.EventData) -> None:
        pass

    exit = enter


class _QuietMachine(transitions.Machine):
    """The base class logs each callback at INFO."""

    state_cls = _QuietState

    def callbacks(self, funcs: Iterable[Any], event_data: transitions.EventData) -> None:
        for func in funcs:
            func(event_data.model)


class Machine:
    """A table, ready to run. It keeps no conversation's state, so threads can share it."""

    def __init__(self, table: Sequence[Row]) -> None:
        self._machine = _QuietMachine(model=None, states=State, initial=None, auto_transitions=False)
        self._rows: dict[str, dict[State, list[tuple[transitions.Transition, Row]]]] = {
            trigger: {state: [] for state in State} for trigger in (*EVENTS, SETTLE)
        }
        for row in table:
            for trigger in [event.type for event in row.events] or [SETTLE]:
                for source in row.sources:
                    self._add(trigger, source, row)

    def _add(self, trigger: str, source: State, row: Row) -> None:
        earlier = self._rows[trigger][source]
        if any(set(other.guards) <= set(row.guards) for _, other in earlier):
            raise ValueError(f"the row {row.why!r} can never fire in {source}: an earlier one always wins")
        self._machine.add_transition(trigger, source, row.target, list(row.guards), before=list(row.effects))
        earlier.append((self._machine.events[trigger].transitions[source.name][-1], row))

    def step(self, snapshot: Snapshot, event: Event) -> tuple[Snapshot, tuple[Action, ...]]:
        """Apply one event. Pure and total: any event in any state, with no I/O, clock or randomness."""
        return self.trace(snapshot, event)[:2]

    def trace(self, snapshot: Snapshot, event: Event) -> tuple[Snapshot, tuple[Action, ...], tuple[Row, ...]]:
        """Like `step`, and also give the rows that fired, in order."""
        cursor = Cursor(*facts_of(snapshot))
        cursor.event, cursor.actions = event, []
        open_in = _TICKET_OPEN_IN.get(type(event))
        if open_in and (cursor.state != open_in or cursor.ticket != cursor.event.ticket):
            return snapshot, (), ()

        if event.at > cursor.now:
            cursor.now = event.at
        if record := RECORD.get(type(event)):
            record(cursor)
        first = self._fire(event.type, cursor)
        fired = [first] if first else []
        while row := self._fire(SETTLE, cursor):
            fired.append(row)
            if len(fired) > MAX_MOVES:
                raise RuntimeError(f"the table loops at {row.why!r}")

        after: Any = Facts(*facts_of(cursor))
        after.__class__ = Snapshot  # the same slots, and three times as fast to fill before they are frozen
        return after, tuple(cursor.actions), tuple(fired)

    def _fire(self, trigger: str, cursor: Cursor) -> Row | None:
        """Execute the first transition whose guards hold. Unlike `Event.trigger`, this says which."""
        for transition, row in self._rows[trigger][cursor.state]:
            if row.guards and not row.guards[0](cursor):
                continue  # the usual case, at a tenth of what `execute` takes to find the same
            if transition.execute(transitions.EventData(None, None, self._machine, cursor, (cursor,), {})):
                return row
        return None


_MACHINE = Machine(TABLE)
step = _MACHINE.step
trace = _MACHINE.trace
