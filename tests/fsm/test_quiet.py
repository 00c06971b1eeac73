"""The driver holds back readings that decide nothing. That must not show."""

import attrs
from hypothesis import given, settings
from hypothesis import strategies as st

from idlecompact import Driver, Policy, fsm
from idlecompact.fsm.quiet import quiet_readings
from idlecompact.fsm.snapshot import Snapshot

SIZES = st.sampled_from([0, 1, 299, 300, 301, 749, 750, 751, 960])
SNAPSHOTS = st.builds(
    Snapshot,
    policy=st.builds(Policy, threshold_tokens=st.sampled_from([None, 300])),
    turn=st.sampled_from(["idle", "busy"]),
    tokens=SIZES,
    reading=st.sampled_from(["live", "live", "void", "awaited"]),
    window=st.sampled_from([0, 1000, 1000]),
    left=SIZES,
    hold=st.sampled_from([None, None, "later"]),
    rescues=st.sampled_from([0, 0, 1]),
)


@settings(max_examples=1500, derandomize=True, deadline=None)
@given(SNAPSHOTS, SIZES, st.booleans())
def test_a_quiet_reading_changes_only_the_size_and_the_time(snapshot, tokens, projected):
    snapshot, _ = fsm.step(snapshot, fsm.Tick(0))
    if tokens in quiet_readings(snapshot):
        after, _, rows = fsm.trace(snapshot, fsm.Usage(5, tokens, projected=projected))
        assert (after, rows) == (attrs.evolve(snapshot, tokens=tokens, now=5), ())
        assert quiet_readings(after) == quiet_readings(snapshot)


def test_the_quiet_range_runs_from_what_was_left_to_the_threshold():
    assert quiet_readings(Snapshot(window=1000)) == range(1, 751)
    assert quiet_readings(Snapshot(window=1000, left=200)) == range(200, 751)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.tuples(SIZES, st.sampled_from([None, None, 1000, 400])), max_size=5), max_size=5))
def test_a_driver_ends_each_turn_as_one_that_sends_every_reading(turns):
    drivers = [Driver(lambda _: 300, clock=lambda: 0, observer=each) for each in (None, lambda *_: None)]
    for readings in turns:
        for driver in drivers:
            with driver.turn():
                for tokens, window in readings:
                    driver.usage(tokens, window=window)
            assert driver.settle(30)
        assert drivers[0].snapshot == drivers[1].snapshot


def test_a_watcher_sees_only_the_last_of_several_quiet_readings():
    driver, seen = Driver(None, window=1000), []
    driver.watch(lambda _, event, after, __: seen.append((event.type, after.tokens)))
    with driver.turn():
        for tokens in (1, 2, 3):
            driver.usage(tokens)
    assert seen == [("turn_started", 0), ("usage", 3), ("turn_ended", 3)]
