"""The conversation that the Python adapters and their hosts' built-in compaction are compared on."""

import random
from math import log

from tests.benchmarks.rows import row

WINDOW = 32_000
THRESHOLD = 0.75
TURNS = 40
STEPS = 5  # tool calls in a turn
LONG_STEPS = 20  # about half the window in one turn
SEEDS = range(5)
SUMMARISER_SECONDS = 1.0
READING_SECONDS = 1.1  # between an answer and the next prompt
SUMMARY = "summary " * 200
STEP_TARGETS = {100: "at most 0.5", 1_000: "at most 0.2", 10_000: "at most 0.05"}  # by messages


def tool_outputs(seed, steps=STEPS, turns=TURNS):
    """Each turn's tool results. Their lengths are log-normal: median 2,000 characters, at most 16,000."""
    rng = random.Random(seed)
    return [
        [filler(min(rng.lognormvariate(log(2000), 1), 16_000)) for _ in range(steps)] for _ in range(turns)
    ]


def filler(characters):
    return "abc " * max(int(characters) // 4, 1)


def tokens(text):
    """How the scripted provider counts."""
    return len(text) // 4


def tally(counts, ours, turns, calls):
    """Complete `counts` from the times at which turns and summariser calls began and ended."""
    counts["compactions"] = len(calls)
    counts["interruptions"] = counts["rescues"] if ours else len(calls)  # a built-in only acts in a turn
    counts["seconds waited"] = sum(max(0, min(b, d) - max(a, c)) for a, b in turns for c, d in calls)
    return counts


def compare(all_seeds):
    """`all_seeds(steps, ours)` gives the summed counts."""
    rows = []
    for steps, target in ((STEPS, "ours 0"), (LONG_STEPS, "at most 0.25")):
        ours, peer = (all_seeds(steps, each) for each in (True, False))
        goals = {"interruptions": target, "seconds waited": "", "compactions": "", "turns lost": "ours 0"}
        rows += [row(f"{steps} steps a turn, {name}", ours[name], peer[name], goals[name]) for name in goals]
    return rows
