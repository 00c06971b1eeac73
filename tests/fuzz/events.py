"""Bytes as a policy and a sequence of events, checked by the monitor."""

from itertools import islice
from typing import get_args

from idlecompact import fsm
from idlecompact.fsm.events import Answer, Outcome
from tests.proof.traces import Walk, likely

SEEDS = [bytes(range(start, 128, 7)) for start in range(7)]
DELAYS = (0, 0, 0, 0.5, 1, 2, 29, 30, 60, 120, 300, 600, -1, -1000)
SIZES = (0, 1, 100, 480, 481, 750, 751, 800, 801, 850, 851, 950, 951, 1500, 1501, 10**10)
NOTES = (None, None, " ", "a", "b", "n" * 2001)
SETTINGS = {
    "confirm": ("after-task", "always", "never"),
    "confirm_timeout": (None, 60),
    "rescue": (True, True, False),
    "warn": (True, False),
    "warn_cooldown": (300, 0),
    "enabled": (True, True, True, False),
    "threshold_ratio": (None, None, 0.5, 1),
    "threshold_tokens": (None, None, 1, 800),
}


def check(data, step=fsm.step):
    """A byte under 128 picks a likely event. Any other starts an event whose fields the next bytes pick."""
    stream = iter(data)

    def pick(*choices):
        return choices[next(stream, 0) % len(choices)]

    walk = Walk(_policy(pick), step)
    for byte in islice(stream, 100):
        if byte < 128:
            walk.send(likely(walk.snapshot, byte))
        else:
            walk.send(_any_event(pick, walk.snapshot))
    return walk


def _policy(pick):
    return fsm.Policy(**{name: pick(*values) for name, values in SETTINGS.items()})


def _any_event(pick, snapshot):
    def ticket():
        return max(snapshot.ticket + pick(0, 0, -1, 1), 0)

    fields = {
        fsm.Usage: lambda: (
            *(pick(*SIZES), pick(None, 0, 1, 1000, 2000)),
            *(pick(None, 0, 400, 5000), pick(None, 0, 1, 600), pick(False, True)),
        ),
        fsm.Tasks: lambda: (pick((), ("one",), ("one", "two")),),
        fsm.Requested: lambda: (pick("model", "user"), pick(None, True, False), pick(*NOTES)),
        fsm.TurnEnded: lambda: (pick(False, True), pick(False, False, True)),
        fsm.Answered: lambda: (ticket(), pick(*get_args(Answer))),
        fsm.Paused: lambda: (pick(False, True), pick(*SIZES)),
        fsm.Finished: lambda: (ticket(), pick(*get_args(Outcome)), pick(None, *SIZES)),
        fsm.Configure: lambda: (_policy(pick),),
    }
    kind = pick(*fsm.events.EVENTS.values())
    return kind(max(snapshot.now + pick(*DELAYS), 0), *fields.get(kind, tuple)())
