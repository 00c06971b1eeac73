"""Runs the table on `transitions`: one shared machine, and a throwaway cursor for each step."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import transitions

from idlecompact.fsm.actions import Action
from idlecompact.fsm.cursor import Cursor
from idlecompact.fsm.events import Answered, Event, Finished
from idlecompact.fsm.rows import Row
from idlecompact.fsm.snapshot import Snapshot, State, facts_of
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
        self._rows: dict[tuple[str, State], list[Row]] = {}
        for row in table:
            for trigger in [event.type for event in row.events] or [SETTLE]:
                for source in row.sources:
                    self._add(trigger, source, row)

    def _add(self, trigger: str, source: State, row: Row) -> None:
        earlier = self._rows.setdefault((trigger, source), [])
        if any(set(other.guards) <= set(row.guards) for other in earlier):
            raise ValueError(f"the row {row.why!r} can never fire in {source}: an earlier one always wins")
        earlier.append(row)
        self._machine.add_transition(
            trigger, source, row.target, [*row.guards], before=[*row.effects], after=partial(_record, row)
        )

    def step(self, snapshot: Snapshot, event: Event) -> tuple[Snapshot, tuple[Action, ...]]:
        """Apply one event. Pure and total: any event in any state, with no I/O, clock or randomness."""
        return self.trace(snapshot, event)[:2]

    def trace(self, snapshot: Snapshot, event: Event) -> tuple[Snapshot, tuple[Action, ...], tuple[Row, ...]]:
        """Like `step`, and also give the rows that fired, in order."""
        cursor = Cursor(snapshot, event)
        open_in = _TICKET_OPEN_IN.get(type(event))
        if open_in and (cursor.state != open_in or cursor.ticket != cursor.event.ticket):
            return snapshot, (), ()
        while self._fire(event.type, cursor) and not (cursor.actions or cursor.fired[-1].target):
            pass  # that row only kept the books
        while self._fire(SETTLE, cursor):
            pass
        return Snapshot(*facts_of(cursor)), tuple(cursor.actions), tuple(cursor.fired)

    def _fire(self, trigger: str, cursor: Cursor) -> bool:
        """Whether a row fired. `transitions` raises or logs a warning for a trigger with no row here."""
        return (trigger, cursor.state) in self._rows and self._machine.events[trigger].trigger(cursor, cursor)


def _record(row: Row, cursor: Cursor) -> None:
    cursor.fired.append(row)
    if len(cursor.fired) > MAX_MOVES:
        raise RuntimeError(f"the table loops at {row.why!r}")


_MACHINE = Machine(TABLE)
step = _MACHINE.step
trace = _MACHINE.trace
