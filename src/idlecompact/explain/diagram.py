"""Views of the table: which rows each shows, and how they merge into arrows. None is drawn by hand."""

from collections.abc import Callable, Iterable, Sequence

from attrs import evolve, frozen

from idlecompact.fsm import Closed, State, guards
from idlecompact.fsm.rows import Row

VIEWS = ("overview", "full", *map(str, State))
INK, GREY, BLUE, RED = "#1f2328", "#59636e", "#ddeafb", "#b3261e"


@frozen
class Entry:
    """One row, as it stands on an arrow."""

    head: str
    note: str = ""


@frozen
class Arrow:
    sources: tuple[State, ...]
    target: State | None  # None: the state stays as it is
    entries: tuple[Entry, ...]

    @property
    def strong(self) -> bool:
        return self.target == State.COMPACTING


@frozen
class Picture:
    arrows: tuple[Arrow, ...]
    caption: str
    sideways: bool = False

    @property
    def states(self) -> list[State]:
        ends = {end for arrow in self.arrows for end in (*arrow.sources, arrow.target)}
        return [state for state in State if state in ends]


def picture(table: Sequence[Row], view: str) -> Picture:
    rows = list(enumerate(table, 1))
    if view == "overview":
        main = [(number, row) for number, row in rows if _is_main(row, table)]
        return Picture(_merge(main, _in_words), "The main moves. Only the red arrows lead into compacting.")
    if view == "full":
        return Picture(_merge(rows, _in_short), "Each row: priority, event [guards]")
    state = State(view)
    tried = [(number, evolve(row, sources=(state,))) for number, row in rows if state in row.sources]
    return Picture(_merge(tried, _in_full), "Each row: priority, event [guards] / effects", sideways=True)


def names(functions: Iterable[Callable[..., object]]) -> list[str]:
    return [function.__name__ for function in functions]


def in_states(states: Sequence[State]) -> str:
    return "any state" if set(states) == set(State) else ", ".join(states)


def _is_main(row: Row, table: Sequence[Row]) -> bool:
    """Leave out rows that stay or call a plan off, and guard-only rows where an event makes the same move."""
    if row.target == State.COMPACTING:
        return True
    if row.target is None or Closed in row.events or guards.unwanted in row.guards:
        return False
    alike = [other for other in table if (other.sources, other.target) == (row.sources, row.target)]
    return bool(row.events) or not any(other.events for other in alike)


def _merge(rows: Iterable[tuple[int, Row]], entry: Callable[[int, Row], Entry]) -> tuple[Arrow, ...]:
    """Rows with the same ends share an arrow."""
    merged: dict[tuple[tuple[State, ...], State | None], list[Entry]] = {}
    for number, row in rows:
        merged.setdefault((row.sources, row.target), []).append(entry(number, row))
    return tuple(Arrow(*ends, tuple(entries)) for ends, entries in merged.items())


def _in_words(_: int, row: Row) -> Entry:
    return Entry(_guards(row), row.why) if row.target == State.COMPACTING else Entry(row.why)


def _in_short(number: int, row: Row) -> Entry:
    parts = f"{number}.", " or ".join(event.type for event in row.events), _guards(row)
    return Entry(" ".join(filter(None, parts)))


def _in_full(number: int, row: Row) -> Entry:
    effects = f" / {', '.join(names(row.effects))}" if row.effects else ""
    return Entry(_in_short(number, row).head + effects, row.why)


def _guards(row: Row) -> str:
    return f"[{', '.join(names(row.guards))}]" if row.guards else ""
