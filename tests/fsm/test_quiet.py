from itertools import product

import attrs

from idlecompact import fsm
from idlecompact.fsm import Policy, Snapshot
from idlecompact.fsm.quiet import quiet_readings

FACTS = {
    "policy": [Policy(), Policy(threshold_tokens=300)],
    "turn": ["idle", "busy"],
    "tokens": [0, 300, 751],
    "reading": ["live", "void", "awaited"],
    "window": [0, 1000],
    "left": [0, 300],
    "hold": [None, "later"],
    "rescues": [0, 1],
}


def test_a_quiet_reading_changes_only_the_size_and_the_time():
    quiet = 0
    for values in product(*FACTS.values()):
        snapshot, _ = fsm.step(Snapshot(**dict(zip(FACTS, values, strict=True))), fsm.Tick(0))
        for tokens in (0, 1, 299, 300, 301, 750, 751, 960):
            if tokens in quiet_readings(snapshot):
                quiet += 1
                after, _, rows = fsm.trace(snapshot, fsm.Usage(5, tokens))
                assert (after, rows) == (attrs.evolve(snapshot, tokens=tokens, now=5), ())
                assert quiet_readings(after) == quiet_readings(snapshot)
    assert quiet > 50


def test_the_quiet_range_runs_from_what_was_left_to_the_threshold():
    assert quiet_readings(Snapshot(window=1000)) == range(1, 751)
    assert quiet_readings(Snapshot(window=1000, left=200)) == range(200, 751)
    assert quiet_readings(Snapshot(Policy(threshold_tokens=10**10))) == range(1, 10**10 + 1)
    assert quiet_readings(Snapshot()) == range(0)
