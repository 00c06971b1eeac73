"""One compaction: choose the cut, have the summary written, and check that it saves something."""

from bisect import bisect_left
from math import inf
from typing import Generic

from attrs import evolve, frozen

from idlecompact import fsm
from idlecompact.adapters import texts
from idlecompact.adapters.driver.callbacks import Compaction
from idlecompact.adapters.history.cut import Cut, Cutter
from idlecompact.adapters.history.dialect import ASKING, M
from idlecompact.adapters.history.ledger import mark
from idlecompact.adapters.history.memory import Memory, Summary
from idlecompact.adapters.history.steps import Steps
from idlecompact.adapters.history.summariser import Declined, Summariser, summarise, transcribe
from idlecompact.adapters.history.view import Row, View


@frozen
class Compactor(Generic[M]):
    """It works on a view of its own and changes nothing, so a turn may start while it winds down."""

    view: View[M]
    snapshot: fsm.Snapshot
    turn: int  # the place where the last turn starts
    overhead: int
    keep: int | None
    refused: bool

    def run(self, summariser: Summariser, job: Compaction) -> Steps[tuple[Memory, int]]:
        """The memory with the new summary, and the size that it leaves. Or it raises `Declined`."""
        view, history, language = self.view, self.view.history, self.snapshot.policy.language
        rows = [row for row in view.rows() if row.place >= history.start and row.entry.read.role != "summary"]
        if not (cut := self._cut(rows, job)):
            raise Declined("nothing")
        end = rows[cut.row].place if cut.row < len(rows) else min(rows[-1].place + 1, len(history.entries))
        kept = [history.entries[place].read for place in sorted({rows[row].place for row in cut.prompts})]
        originals = view.rows(view.shown if history.dialect.redacts else history)
        transcript = transcribe(row.entry.read for row in originals if history.start <= row.place < end)
        scale = view.memory.meter.scale
        written = yield from summarise(summariser, transcript, job, self.snapshot.window, scale, language)

        body = texts.say(language, "summary_in_turn" if kept else "summary", summary=written.text)
        prompts = [mark(read) for read in kept if read.role in ASKING]
        summaries = [view.cover.summary] if view.cover and view.cover.at is None else []
        summaries.append(Summary(body, history.digests[end], prompts, job.reason, dict(written.usage)))
        memory = evolve(view.memory, summaries=summaries, unused=True, trimmed="", notices={})
        left = View(history, view.shown, memory, language).estimate()
        if left >= view.estimate():
            raise Declined("nothing")
        return memory, memory.meter.size(self.overhead + left)

    def _cut(self, rows: list[Row], job: Compaction) -> Cut | None:
        view, places = self.view, [row.place for row in rows]
        system = sum(entry.tokens for entry in view.shown.entries[: view.shown.start])
        size, marks = view.memory.meter.size, self.snapshot.marks
        sent = size(self.overhead + view.estimate())
        error = marks.limit / sent if self.refused and 0 < sent < marks.limit < inf else 1  # it did not fit
        cutter = Cutter(
            rows,
            bisect_left(places, self.turn),
            bisect_left(places, max(view.end, min(view.trimmed, self.turn))),  # no stub outlives a summary
            marks,
            lambda tokens: size(self.overhead + system + tokens) * error,
        )
        if job.reason != "rescue":
            return cutter.at_idle(self.keep)
        summary = sum(row.entry.tokens for row in view.rows() if row.entry.read.role == "summary")
        return cutter.in_turn(summary, self.refused, last_chance=self.snapshot.rescues > 1)
