"""The driver holds back readings that decide nothing. That must not show."""

from hypothesis import given, settings
from hypothesis import strategies as st

from idlecompact import Driver

SIZES = st.sampled_from([0, 1, 299, 300, 301, 749, 750, 751, 960])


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
