"""The shape of a row of the table."""

from collections.abc import Callable
from typing import TypeVar

from attrs import field, frozen
from attrs.validators import deep_iterable, in_, instance_of, is_callable, min_len, optional

from idlecompact.fsm.cursor import Cursor
from idlecompact.fsm.events import EVENTS, Event
from idlecompact.fsm.snapshot import State

Guard = Callable[[Cursor], bool]
Effect = Callable[[Cursor], None]


@frozen
class Row:
    """In one of `sources`, on one of `events`, if all `guards` hold: run `effects` and go to `target`."""

    sources: tuple[State, ...] = field(validator=deep_iterable(instance_of(State), min_len(1)))
    events: tuple[type[Event], ...] = field(
        validator=deep_iterable(in_(EVENTS.values()))
    )  # none: guards only
    guards: tuple[Guard, ...] = field(validator=deep_iterable(is_callable()))
    target: State | None = field(validator=optional(instance_of(State)))  # None: stay
    effects: tuple[Effect, ...] = field(validator=deep_iterable(is_callable()))
    why: str

    def __attrs_post_init__(self) -> None:
        if not self.events and not self.guards:
            raise ValueError(f"the row {self.why!r} has no event and no guard, so it would always fire")


T = TypeVar("T")


def row(
    sources: State | tuple[State, ...],
    events: type[Event] | tuple[type[Event], ...],
    guards: Guard | tuple[Guard, ...],
    target: State | None,
    effects: Effect | tuple[Effect, ...],
    why: str,
) -> Row:
    """A `Row`, where a column with one entry needs no brackets."""
    return Row(_all(sources), _all(events), _all(guards), target, _all(effects), why)


def _all(column: T | tuple[T, ...]) -> tuple[T, ...]:
    return column if isinstance(column, tuple) else (column,)
