"""Writes a view of the table as Mermaid, and the table itself as Markdown."""

import inspect
from collections.abc import Callable, Iterable, Sequence

from tabulate import tabulate

from idlecompact.explain.diagram import BLUE, GREY, INK, RED, Picture, in_states, names
from idlecompact.fsm import State
from idlecompact.fsm.rows import Row


def mermaid(picture: Picture) -> str:
    """A flowchart, since Mermaid's state diagrams cannot make one arrow stand out."""
    lines = [f'{state.name}(["{state}"]):::state' for state in picture.states]
    for number, arrow in enumerate(picture.arrows):
        source = arrow.sources[0].name
        if len(arrow.sources) > 1:
            source = f"from{number}"
            lines.append(f'{source}["in {in_states(arrow.sources)}"]')
        label = "<br>".join(
            _mermaid_text(text) for entry in arrow.entries for text in (entry.head, entry.note) if text
        )
        target = arrow.target.name if arrow.target else f'stays{number}["stays"]'
        lines.append(f'{source} {"==>" if arrow.strong else "-->"}|"{label}"| {target}')
    lines.append(f"classDef state fill:{BLUE},color:{INK},stroke:{GREY}")
    if strong := [str(number) for number, arrow in enumerate(picture.arrows) if arrow.strong]:
        lines.append(f"style {State.COMPACTING.name} fill:{RED},color:white")
        lines.append(f"linkStyle {','.join(strong)} stroke:{RED},stroke-width:4px")
    return f"flowchart {'LR' if picture.sideways else 'TB'}\n" + "".join(f"  {line}\n" for line in lines)


def _mermaid_text(text: str) -> str:
    """Mermaid reads a label as Markdown, so punctuation is written as entities."""
    return "".join(f"#{ord(letter)};" if letter in '"#&<>*`.' else letter for letter in text)


def markdown(table: Sequence[Row], state: State | None = None) -> str:
    """The rows in priority order, all or one state's, and what their guards and effects mean."""
    rows = {number: row for number, row in enumerate(table, 1) if state in (None, *row.sources)}
    cells = [
        (
            number,
            in_states(row.sources),
            _code((event.type for event in row.events), " or "),
            _code(names(row.guards), " and "),
            f"**{row.target}**" if row.target == State.COMPACTING else row.target or "stay",
            _code(names(row.effects), ", "),
            row.why,
        )
        for number, row in rows.items()
    ]
    parts = [
        "# The table" + (f", in {state}" if state else ""),
        "A step records the event's fact, and fires the first row for that event whose guards hold.\n"
        "If that row stays and emits nothing, it looks again.\n"
        "Then it fires the first row with no event whose guards hold, again and again, until none does.",
        tabulate(cells, ("#", "in", "on", "if", "go to", "do", "why"), "github"),
        "## Guards",
        _glossary(guard for row in rows.values() for guard in row.guards),
        "## Effects",
        _glossary(effect for row in rows.values() for effect in row.effects),
    ]
    return "\n\n".join(parts) + "\n"


def _code(words: Iterable[str], joint: str) -> str:
    return joint.join(f"`{word}`" for word in words)


def _glossary(functions: Iterable[Callable[..., object]]) -> str:
    meanings = {function.__name__: (inspect.getdoc(function) or "").split() for function in functions}
    return "\n".join(f"- `{name}`: {' '.join(words)}" for name, words in sorted(meanings.items()))
