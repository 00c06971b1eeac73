"""Draws a run of steps as SVG: the size against the marks, with a lane for turns and one for states."""

from collections.abc import Callable, Iterator, Sequence
from html import escape
from itertools import accumulate, groupby, pairwise
from math import inf
from typing import TypeVar

from idlecompact.explain.reasons import clock
from idlecompact.explain.replay import Step
from idlecompact.explain.timeline import moves
from idlecompact.fsm import Abort, Compact, CompactedElsewhere, Snapshot, Trim

LONGEST_GAP = 120  # seconds; a longer one is drawn this long, or one night would flatten a day's work
WIDTH, HEIGHT = 1100, 304
LEFT, RIGHT, TOP, BOTTOM = 74, 1088, 22, 222
TURNS, STATES, LANE = 232, 252, 14  # the top of each lane, and its height

MARKS: dict[str, Callable[[Snapshot], float]] = {
    "window": lambda snapshot: snapshot.window or inf,
    "ceiling": lambda snapshot: snapshot.marks.ceiling,
    "urgent": lambda snapshot: snapshot.marks.urgent,
    "threshold": lambda snapshot: snapshot.marks.threshold,
}

T = TypeVar("T")


class Chart:
    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        gaps = [min(max(b.after.now - a.after.now, 0), LONGEST_GAP) for a, b in pairwise(steps)]
        gaps = gaps if any(gaps) else [1] * len(gaps)
        times = list(accumulate([*gaps, sum(gaps) / 100 or 1], initial=0.0))  # room to show the last state
        self._x = [round(LEFT + (RIGHT - LEFT) * time / times[-1], 1) for time in times]
        self._marks = {name: list(self._runs(mark)) for name, mark in MARKS.items()}
        marks = (size for runs in self._marks.values() for size, _, _ in runs if size < inf)
        self._top = max(1, *marks, *(step.after.size for step in steps))

    def svg(self) -> str:
        shapes = "".join((*self._lanes(), *self._axes(), *self._lines(), *self._points()))
        label = "Context size over time, with turns, states and compactions"
        return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{label}">{shapes}</svg>'

    def _y(self, size: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * size / self._top, 1)

    def _runs(self, value: Callable[[Snapshot], T]) -> Iterator[tuple[T, int, int]]:
        """Each value in turn, with the step at which it begins and the one at which it has ended."""
        start = 0
        for same, run in groupby([value(step.after) for step in self._steps]):
            end = start + len(list(run))
            yield same, start, end
            start = end

    def _box(self, kind: str, start: int, end: int, top: int, height: int) -> str:
        left, width = self._x[start], max(self._x[end] - self._x[start], 1.5)
        tip = f"<title>{kind} from {clock(self._steps[start].after.now)}</title>"
        return f'<rect class="{kind}" x="{left}" y="{top}" width="{width:.1f}" height="{height}">{tip}</rect>'

    def _lanes(self) -> Iterator[str]:
        for turn, start, end in self._runs(lambda s: "busy" if s.turn == "pausing" else s.turn):
            if turn != "idle":
                yield self._box(turn, start, end, TURNS, LANE)
        for state, start, end in self._runs(lambda snapshot: snapshot.state):
            yield self._box(state, start, end, STATES, LANE)
            if state == "compacting":
                yield f'<g class="shade">{self._box(state, start, end, TOP, BOTTOM - TOP)}</g>'

    def _axes(self) -> Iterator[str]:
        unit = 10 ** max(len(str(int(self._top))) - 2, 0)
        every = next(n * unit for n in (1, 2, 5, 10, 20) if self._top < 6 * n * unit)
        for size in range(0, int(self._top) + 1, every):
            yield f'<path class="grid" d="M{LEFT} {self._y(size)}H{RIGHT}"/>'
            yield _label(LEFT - 6, self._y(size) + 4, f"{size:,}", "end")
        yield _label(LEFT - 6, TURNS + 11, "turns", "end")
        yield _label(LEFT - 6, STATES + 11, "state", "end")
        free = 0.0
        for x, step in zip(self._x, self._steps, strict=False):
            if free <= x < RIGHT - 140:
                yield f'<path class="tick" d="M{x} {STATES + LANE + 2}v20"/>'
                yield _label(x + 4, STATES + LANE + 20, clock(step.after.now), "start")
                free = x + 170

    def _lines(self) -> Iterator[str]:
        for name, runs in self._marks.items():
            for size, start, end in runs:
                if size < inf:
                    line = f"M{self._x[start]} {self._y(size)}H{self._x[end]}"
                    yield f'<path class="{name}" d="{line}"><title>{name} {size:,.0f}</title></path>'
        path: list[str] = []
        # Between a compaction and the next reading, the size is what it left, if the host said.
        for size, start, end in self._runs(lambda snapshot: snapshot.size or snapshot.left):
            if size:
                joined = path and path[-1]
                path.append(f"{'V' if joined else f'M{self._x[start]} '}{self._y(size)}H{self._x[end]}")
            else:
                path.append("")
        yield f'<path class="size" d="{"".join(path)}"/>'

    def _points(self) -> Iterator[str]:
        for x, step in zip(self._x, self._steps, strict=False):
            if step.differences:
                yield _point("difference", x, TOP - 12, step, "differs from the record")
            if isinstance(step.event, CompactedElsewhere):
                yield _point("elsewhere", x, self._y(min(step.before.size, self._top)), step, "by the host")
            for action in step.actions:
                if isinstance(action, Compact):
                    kind = "rescue" if action.reason == "rescue" else "compaction"
                    what = f"compaction at {step.after.size:,} tokens ({action.reason})"
                    yield _point(kind, x, self._y(step.after.size), step, what)
                elif isinstance(action, Trim):
                    what = f"trim from {step.before.size:,} to {step.after.size:,} tokens"
                    yield _point("trim", x, self._y(min(step.before.size, self._top)), step, what)
                elif isinstance(action, Abort) and action.cause == "prompt":
                    yield _point("gave-way", x, self._y(step.after.size), step, "called off for a prompt")


def _label(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{text}</text>'


def _point(kind: str, x: float, y: float, step: Step, what: str) -> str:
    tip = escape("\n".join((f"{clock(step.event.at)}: {what}", *moves(step))))
    return f'<circle class="{kind}" cx="{x}" cy="{y}" r="5"><title>{tip}</title></circle>'
