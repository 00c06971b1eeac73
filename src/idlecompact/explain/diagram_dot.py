"""Writes a view of the table for Graphviz.

An arrow's label is a node of its own, since Graphviz keeps nodes apart and lets edge labels collide.
"""

import html
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from idlecompact.explain.diagram import BLUE, GREY, INK, RED, Arrow, Picture, in_states
from idlecompact.fsm import State

FONT = 'fontname="Arial,Helvetica,sans-serif" fontsize=12'
PAPER = "#f1f3f5"
WRAP, WHOLE = 23, 99  # characters in a line of a label: where arrows stand side by side, and elsewhere
RANK = {state: rank for rank, state in enumerate(State)}


def dot(picture: Picture) -> str:
    direction = "LR" if picture.sideways else "TB"
    lines = [
        f"graph [rankdir={direction} bgcolor=white pad=0.2 nodesep=0.16 ranksep=0.25]",
        f'graph [{FONT} fontcolor="{GREY}" label=<<br/>{html.escape(picture.caption)}>]',
        f'node [{FONT} fontcolor="{INK}" color="{GREY}" shape=plain]',
        f'edge [color="{GREY}" arrowsize=0.8]',
        *map(_state, picture.states),
        *(_fan(picture.arrows) if picture.sideways else _life_cycle(picture.arrows)),
    ]
    return "digraph idlecompact {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _state(state: State) -> str:
    fill, ink = (RED, "white") if state == State.COMPACTING else (BLUE, INK)
    return (
        f'"{state}" [label=<<b>{state}</b>> shape=box style="rounded,filled" fillcolor="{fill}" '
        f'fontcolor="{ink}" fontsize=15 margin="0.2,0.08" group=spine]'
    )


def _fan(arrows: Sequence[Arrow]) -> Iterator[str]:
    """One state on the left, and where it can go on the right."""
    for number, arrow in enumerate(arrows):
        stays = arrow.target in (None, *arrow.sources)
        if stays:
            yield f"stays{number} [label=<<i>stays</i>> shape=plaintext]"
        yield f"a{number} [label={_box(_cells(arrow, WHOLE), width=340)}]"
        yield _edge(arrow, f'"{arrow.sources[0]}"', f"a{number}:w", "dir=none")
        yield _edge(arrow, f"a{number}", f"stays{number}" if stays else f'"{arrow.target}"', "weight=9")


def _life_cycle(arrows: Sequence[Arrow]) -> Iterator[str]:
    """The states from top to bottom. An arrow from several states names them, to spare a line from each."""
    staying: list[str] = []
    last = f'"{State.COMPACTING}"'
    for number, arrow in enumerate(sorted(arrows, key=_descent)):
        label, source, target = f"a{number}", f'"{arrow.sources[0]}"', f'"{arrow.target}"'
        where = f"in {in_states(arrow.sources)}"
        if arrow.target is None:
            staying += [f"{cell}, {where}" for cell in _cells(arrow, WHOLE)]
        elif len(arrow.sources) > 1:
            wrap = WHOLE if arrow.strong else WRAP
            yield f"{label} [label={_box([f'<i>{_wrap(where, wrap)}</i>', *_cells(arrow, wrap)])}]"
            if arrow.strong:  # from below, where no other arrow can cross it
                last = label
                yield _edge(arrow, target, label, "dir=back minlen=2 weight=9")
            else:
                yield f"{{rank=same {_edge(arrow, label, target, 'minlen=2')}}}"
        else:
            group = " group=spine" if _descent(arrow) == 1 else ""  # one group is kept in a straight line
            yield f"{label} [label={_box(_cells(arrow, WRAP))}{group}]"
            if _descent(arrow) > 0:
                yield _edge(arrow, source, label, "dir=none")
                yield _edge(arrow, label, target)
            else:  # written top to bottom too, so that it does not disturb the order
                yield _edge(arrow, target, label, "style=dashed dir=back")
                yield _edge(arrow, label, source, "style=dashed dir=none")
    if staying:
        yield f"staying [label={_box(['<b>Rows that stay in their state</b>', *staying])}]"
        yield f"{last} -> staying [style=invis minlen=2]"


def _descent(arrow: Arrow) -> int:
    """How many states down the page it goes. In this order, Graphviz nests the arrows and crosses few."""
    return RANK[arrow.target] - RANK[arrow.sources[-1]] if arrow.target else 0


def _edge(arrow: Arrow, tail: str, head: str, style: str = "") -> str:
    strong = f'color="{RED}" penwidth=3 ' if arrow.strong else ""
    return f"{tail} -> {head} [{(strong + style).strip()}]"


def _cells(arrow: Arrow, wrap: int) -> Iterator[str]:
    for entry in arrow.entries:
        head = _wrap(entry.head, wrap)
        if arrow.strong:
            head = f'<font color="{RED}"><b>{head}</b></font>'
        yield head + (f'<br/><font color="{GREY}">{_wrap(entry.note, wrap)}</font>' if entry.note else "")


def _wrap(text: str, width: int) -> str:
    return "<br/>".join(
        map(html.escape, textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False))
    )


def _box(cells: Iterable[str], width: int = 0) -> str:
    rows = "".join(
        f'<tr><td align="left" balign="left" bgcolor="{PAPER}" width="{width}">{cell}</td></tr>'
        for cell in cells
    )
    return f'<<table border="0" cellspacing="2" cellpadding="3">{rows}</table>>'
