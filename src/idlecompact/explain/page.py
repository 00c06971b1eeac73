"""A replay as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files
from math import ceil

from idlecompact.adapters.texts import plain
from idlecompact.explain import lines, timeline
from idlecompact.explain.chart import LONGEST_GAP, MARKS, Chart
from idlecompact.explain.compactions import compactions
from idlecompact.explain.reasons import clock, headline, reasons
from idlecompact.explain.replay import Conversation, Replay
from idlecompact.explain.timeline import Entry
from idlecompact.fsm import State

CHART_STEPS = 800  # a longer conversation is drawn in several charts, so that turns stay apart
OPEN_STEPS = 2000  # in a longer journal, the tables start folded unless they hold a difference

_NOTHING_RUNS = "default-src 'none'; style-src 'unsafe-inline'"
_POINTS = {
    "compaction": "compaction at idle",
    "rescue": "rescue in a paused turn",
    "trim": "trim",
    "gave-way": "gave way to a prompt",
    "elsewhere": "compacted elsewhere",
    "difference": "difference",
}


def page(replay: Replay, everything: bool = False) -> Iterator[str]:
    title = _text(replay.path.name)
    conversations, differing = list(replay.conversations.values()), replay.differing
    yield '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
    yield f'<meta http-equiv="Content-Security-Policy" content="{_NOTHING_RUNS}">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f"<title>{title} - idlecompact replay</title>"
    yield f"<style>{files(__package__).joinpath('page.css').read_text(encoding='utf-8')}</style>"
    yield f"<h1>{title}</h1>"
    yield f'<p class="{"bad" if differing else "good"}">{escape(timeline.verdict(replay))}</p>'
    if differing:
        yield '<p><a href="#difference">Go to the first difference</a></p>'
    yield from (f'<p class="bad">{_text(line)}</p>' for line in lines.summary(replay.bad_lines))
    if len(conversations) > 1:
        yield from _contents(conversations)
    legend = "".join(_legend())
    unfold = sum(len(each.steps) for each in conversations) <= OPEN_STEPS
    for number, conversation in enumerate(conversations):
        yield f'<h2 id="c{number}">{_text(conversation.name)}</h2>'
        yield f"<p class=note>{_about(conversation)}</p>"
        yield from _compactions(conversation)
        yield f"<details class=key><summary>Key to the chart</summary>{legend}</details>"
        entries = timeline.entries(conversation, replay.path.name, everything)
        rows = {id(each.step): _row(each, bool(differing) and each.step is differing[0]) for each in entries}
        yield from _sections(conversation, rows, unfold)


def _contents(conversations: list[Conversation]) -> Iterator[str]:
    yield "<nav><ul>"
    for number, conversation in enumerate(conversations):
        kind = "bad" if conversation.counts()["difference"] else "note"
        yield f'<li><a href="#c{number}">{_text(conversation.name)}</a>'
        yield f"<span class={kind}>{_about(conversation)}</span>"
    yield "</ul></nav>"


def _about(conversation: Conversation) -> str:
    return f"{timeline.dates(conversation)}: {timeline.counted(conversation.counts())}"


def _compactions(conversation: Conversation) -> Iterator[str]:
    yield "<ol class=why>"
    for each in compactions(conversation.steps):
        yield f"<li><time>{clock(each.at)}</time><div><b>{escape(headline(each))}</b>"
        yield f"{escape(' '.join(reasons(each)))}</div>"
    yield "</ol>"


def _legend() -> Iterator[str]:
    shapes = (
        ('<path class="{}" d="M0 7H20"/>', {name: name for name in ("size", *reversed(MARKS))}),
        ('<circle class="{}" cx="12" cy="7" r="5"/>', _POINTS),
        (
            '<rect class="{}" width="20" height="14"/>',
            {"busy": "turn", "paused": "paused turn", **{str(state): str(state) for state in State}},
        ),
    )
    for shape, labels in shapes:
        keys = (f"<span><svg>{shape.format(kind)}</svg>{label}</span>" for kind, label in labels.items())
        yield f"<div>{''.join(keys)}</div>"
    yield f"<p class=note>A gap of over {LONGEST_GAP} s between events is drawn as {LONGEST_GAP} s.</p>"


def _sections(conversation: Conversation, rows: dict[int, str], unfold: bool) -> Iterator[str]:
    steps = conversation.steps
    size = ceil(len(steps) / ceil(len(steps) / CHART_STEPS))
    for start in range(0, len(steps), size):
        part = steps[start : start + size]
        shown = [rows[id(step)] for step in part if id(step) in rows]
        opened = " open" if unfold or any(step.differences for step in part) else ""
        yield f"<section><figure>{Chart(part).svg()}</figure>"
        if shown:
            yield f"<details{opened}><summary>Timeline from {clock(part[0].event.at)}</summary>"
            yield "<table><tr><th>time<th>event<th>moves and reasons<th>actions<th>where"
            yield from shown
            yield "</table></details>"
        yield "</section>"


def _row(entry: Entry, linked: bool) -> str:
    differences = (f"Difference in {difference}" for difference in entry.differences)
    why = _each(entry.notes, " class=note") + _each(entry.moves) + _each(differences, " class=bad")
    cells = (entry.time, escape(entry.event), why, _each(entry.actions), escape(entry.line))
    return ("<tr id=difference><td>" if linked else "<tr><td>") + "<td>".join(cells)


def _each(texts: Iterable[str], attributes: str = "") -> str:
    return "".join(f"<div{attributes}>{escape(text.replace(' -> ', ' → '))}</div>" for text in texts)


def _text(foreign: str) -> str:
    return escape(plain(foreign, 400))
