"""The conversation that the Python adapters and their hosts' built-in compaction are compared on."""

import random
from math import log

WINDOW = 32_000
THRESHOLD = 0.75
TURNS = 40
STEPS = 5  # tool calls in a turn
LONG_STEPS = 20  # about half the window in one turn
SEEDS = range(5)
SUMMARISER_SECONDS = 1.0
READING_SECONDS = 1.1  # between an answer and the next prompt
SUMMARY = "summary " * 200
HISTORY_SIZES = (100, 1_000, 10_000)  # messages, for the cost of a step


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
