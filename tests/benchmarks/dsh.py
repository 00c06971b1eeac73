"""Real DSH at its shipped sizes, with the plugin and without it (`peer`), against a scripted model.

`dsh`: the time of a whole step, from the checks before it to its end, against a model that answers at once.
A timer plugin outside all others takes it. Both sides run the same turns, alternating. Two processes of
the same DSH differ by a few percent, so each side is started three times, and the median is over all steps.

`dsh-waiting`: one conversation through DSH's Python SDK, each prompt sent as soon as the last is answered.
A turn has 2 to 4 steps and grows by a log-normal number of tokens (median 30,000), as real text that the
model counts at four characters a token. A compaction is "in a turn" if that turn has taken a step before it.
"""

import json
import math
import random
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from tests.benchmarks.rows import row
from tests.dsh.model import Reply, Script
from tests.dsh.rig import STEP, SUMMARISE, Dsh, todos, work

CASES = ((10, 20_000, 20), (10_000, 400_000, 2))  # messages, the usage that the model reports, turns
STARTS, STEPS, PROMPTS = 3, 10, 120


def _dsh(folder, plugin):
    timer = {"id": "timer", "name": str(Path(__file__).with_name("dsh_timer.mjs"))}
    patch = [{"insert": [{**timer, "config": {"file": str(folder / "times")}}]}]
    return Dsh(folder, plugin=plugin, patch=patch)


def _times(hosts, length, tokens, turns):
    """For each host, the milliseconds of each step."""
    for turn in range(turns + 1):
        if turn == 0 or length < 100:  # a short conversation must stay short
            chats = [host.chat() for host in hosts]
        for chat in chats[:: 1 if turn % 2 else -1]:
            chat.turn("go on" if chat.endings else f"{length} messages", *_steps(tokens))
            assert chat.kinds == [STEP] * STEPS
            assert chat.requests[-1].text.count("A line of history") == 5 * length
            chat.requests.clear()
            if turn == 0:  # it only warms up
                (chat.dsh.folder / "times").unlink()
    assert chats[0].state == "normal"  # the plugin was at work
    return [list(map(float, (host.folder / "times").read_text().split())) for host in hosts]


def _steps(tokens):
    return [*(todos(tokens, "completed", f"Step {number}") for number in range(STEPS - 1)), Reply(tokens)]


def measure() -> list[dict]:
    ours, peer = defaultdict(list), defaultdict(list)
    for _ in range(STARTS):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            hosts = [stack.enter_context(_dsh(folder / str(plugin), plugin)) for plugin in (True, False)]
            for case in CASES:
                for side, times in zip((ours, peer), _times(hosts, *case), strict=True):
                    side[case[0]] += times
    return [row(f"ms for a step, {n:,} messages", median(ours[n]), median(peer[n]), "< 1.05") for n in ours]


class _Counting(Script):
    """Reports the size of what it is sent, and keeps only the kind of each request."""

    def reply_to(self, request):
        reply = super().reply_to(request)
        reply.tokens, request.body = len(json.dumps(request.body)) // 4, None
        return reply


def _converse(folder, plugin):
    """The compactions in a turn, all compactions, and the answers."""
    dsh, dice, in_turn, answers = Dsh(folder, plugin=plugin), random.Random(0), 0, []
    script = dsh.model.scripts["one"] = _Counting()
    with closing(dsh), dsh.sdk() as sdk:
        for number in range(PROMPTS):
            steps, growth = dice.randint(1, 3), min(dice.lognormvariate(math.log(30_000), 0.8), 250_000)
            script.steps.extend(work(0, aside="abc " * int(growth / steps)) for _ in range(steps))
            script.steps.append(Reply(text=f"Answer {number}."))
            result = sdk.run(f"Prompt {number}.", session_id="one")
            types = [event["type"] for event in result.events]
            in_turn += types[types.index("step/start") :].count("compaction/start")
            answers.append(result.final_response)
    return in_turn, script.kinds.count(SUMMARISE), answers


def side_by_side() -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        ours, peer = (_converse(Path(folder, str(plugin)), plugin) for plugin in (True, False))
    right = [sum(said == f"Answer {n}." for n, said in enumerate(side[2])) for side in (ours, peer)]
    return [
        row("compactions in a turn", ours[0], peer[0], "<= 0.2"),
        row("compactions", ours[1], peer[1]),
        row(f"right answers of {PROMPTS}", *right),
    ]
