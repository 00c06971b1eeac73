"""The time the plugin adds to a step of real DSH: the same turns with it and without it, alternating.

A timer plugin outside all others takes the time of the checks before a step, which is where ours
works, and of the whole step against a model that answers at once. Medians; `peer` is DSH
without the plugin.
"""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from tests.benchmarks.rows import row
from tests.dsh.model import Reply
from tests.dsh.rig import STEP, Dsh, todos

CASES = ((10, 20_000), (10_000, 400_000), (10_000, 0))  # messages, and the usage that the model reports
TURNS, STEPS = 6, 10


def _dsh(folder, plugin):
    timer = {"id": "timer", "name": str(Path(__file__).with_name("dsh_timer.mjs"))}
    patch = [{"insert": [{**timer, "config": {"file": str(folder / "times")}}]}]
    return Dsh(folder, plugin=plugin, patch=patch)


def _times(hosts, length, tokens):
    """For each host, the median milliseconds of the checks and of the step."""
    chats = [host.chat() for host in hosts]
    for chat in chats:
        chat.turn(f"{length} messages", *_steps(tokens))  # also warms up
        (chat.dsh.folder / "times").unlink()
    for _ in range(TURNS):
        for chat in chats:
            chat.turn("go on", *_steps(tokens))
            assert chat.kinds[-STEPS:] == [STEP] * STEPS
            assert chat.requests[-1].text.count("A line of history") == 5 * length
            chat.requests.clear()
    assert chats[0].state == "normal"  # the plugin was at work
    tables = [map(str.split, (host.folder / "times").read_text().splitlines()) for host in hosts]
    return [[median(map(float, column)) for column in zip(*table, strict=True)] for table in tables]


def _steps(tokens):
    return [*(todos(tokens, "completed", f"Step {number}") for number in range(STEPS - 1)), Reply(tokens)]


def measure() -> list[dict]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        hosts = [stack.enter_context(_dsh(folder / str(plugin), plugin)) for plugin in (True, False)]
        return [
            row(f"ms for {what}, {length:,} messages{'' if tokens else ', no usage reported'}", ours, peer)
            for length, tokens in CASES
            for what, ours, peer in zip(
                ("the checks before a step", "a whole step"), *_times(hosts, length, tokens), strict=True
            )
        ]
