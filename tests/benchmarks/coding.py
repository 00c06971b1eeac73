"""A coding agent with idlecompact beside the same agent alone, on the same scripted conversations.

The turns are those of `workload`, scaled to a 200,000-token window: the scripted model adds each step's
growth to the size that it reports, and starts again from 25,000 after a summary. A summary is in a turn if it
comes between that turn's first and last step. A step's time is the median gap between two requests of a
turn, with a model that answers at once. The two sides take their turns alternately.
"""

import time
from collections import Counter, deque
from dataclasses import replace
from statistics import median

from tests.benchmarks import workload
from tests.benchmarks.rows import row
from tests.coding_model import SUMMARY, Reply, Script

WINDOW, START, SEEDS = 200_000, 25_000, range(3)


class Growing(Script):
    """`tool(number)` gives the name and the arguments of a harmless call."""

    def __init__(self, tool, summary=SUMMARY):
        super().__init__()
        self.counts, self.gaps = Counter(), []
        self._tool, self._summary = tool, Reply(text=summary)
        self._size, self._left, self._last = START, deque(), None
        self._prompt, self._in_turn, self._calls = "", False, 0

    def turn(self, say, prompt, growths):
        self._prompt, self._left, self._last = prompt, deque(growths), None
        self.counts["turns failed"] += not say(prompt).endswith(f"Answer to {prompt}")

    def reply_to(self, request):
        if request.kind == "aside":
            return super().reply_to(request)
        if request.kind == "summary":
            if self._size > START:  # a host may write one summary in several requests
                self.counts.update({"summaries": 1, "summaries in a turn": int(self._in_turn)})
            size, self._size, self._last = self._size, START, None
            return replace(self._summary, tokens=size)
        if self._last:
            self.gaps.append(1000 * (time.perf_counter() - self._last))
        if not self._in_turn:
            self.counts["prompts lost or doubled"] += request.text.count(self._prompt) != 1
        self._in_turn = bool(self._left)
        self._size += self._left.popleft() if self._left else 100
        self._calls += 1
        self._last = time.perf_counter()
        if self._in_turn:
            return Reply(self._size, *self._tool(self._calls))
        return Reply(self._size, text=f"Answer to {self._prompt}")


def compare(host, sides, tool, summary=SUMMARY):
    """`sides` has ours, then the host alone. Each is a `Model`, and a function that starts a conversation
    and returns its `say(prompt)`, which gives the answer."""
    counts, gaps = [Counter(), Counter()], [[], []]
    for seed in SEEDS:
        talks = []
        for model, start in sides:
            model.script = Growing(tool, summary)
            talks.append((model.script, start()))
        for number, outputs in enumerate(workload.tool_outputs(seed)):
            growths = [workload.tokens(output) * WINDOW // workload.WINDOW for output in outputs]
            for script, say in talks:
                script.turn(say, f"prompt {seed}-{number}.", growths)
            time.sleep(
                0.5
            )  # the user reads, and a summary that is due does not overlap the other side's turn
        for side, (script, _) in enumerate(talks):
            counts[side].update(script.counts)
            gaps[side] += script.gaps
    targets = {
        "summaries in a turn": "at most 0.33",
        "summaries": "",
        "prompts lost or doubled": "ours 0",
        "turns failed": "ours 0",
    }
    rows = [row(f"{host}, {name}", *(side[name] for side in counts), goal) for name, goal in targets.items()]
    return [*rows, row(f"{host}, ms for a step", *map(median, gaps), "under 1.05")]
