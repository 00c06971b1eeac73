"""Properties of `step` in any state that can be loaded, and of the marks."""

import attrs
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from idlecompact import fsm
from idlecompact.fsm import Event, Snapshot, step
from tests.proof import record
from tests.proof.strategies import counts, events, policies, snapshots
from tests.proof.traces import likely

quick = settings(
    max_examples=200, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)


def next_events(snapshot, event):
    return [event, *dict.fromkeys(likely(snapshot, number) for number in range(20))]


@quick
@given(snapshots, events)
def test_step_is_total_and_pure(snapshot, event):
    stored, tried = snapshot.to_json(), next_events(snapshot, event)
    results = [step(snapshot, each) for each in tried]
    assert [step(Snapshot.from_json(stored), each) for each in reversed(tried)] == results[::-1]
    assert snapshot.to_json() == stored


@quick
@given(snapshots, events)
def test_whatever_step_makes_goes_to_json_and_back(snapshot, event):
    for each in next_events(snapshot, event):
        after, _ = step(snapshot, each)
        assert Snapshot.from_json(after.to_json()) == after
        assert Event.from_dict(each.to_dict()) == each


@quick
@given(policies, st.randoms(use_true_random=True))
def test_warnings_off_changes_nothing_else(policy, random):
    loud, silent = (Snapshot(attrs.evolve(policy, warn=warn)) for warn in (True, False))
    for _ in range(30):
        event = likely(loud, random.getrandbits(16))
        (loud, actions), (silent, fewer) = step(loud, event), step(silent, event)
        assert fewer == tuple(action for action in actions if not isinstance(action, fsm.Warn))
        assert (silent.state, silent.wake_at) == (loud.state, loud.wake_at)


@quick
@given(policies, counts, counts, counts)
def test_the_marks_are_in_order_and_as_the_monitor_works_them_out(policy, window, max_output, host_limit):
    marks = Snapshot(policy, window=window, max_output=max_output, host_limit=host_limit).marks
    assert marks.threshold <= marks.urgent <= marks.ceiling <= marks.limit
    expected = record.marks(policy.threshold_ratio, policy.threshold_tokens, window, max_output, host_limit)
    assert (marks.threshold, marks.urgent, marks.limit, marks.growth) == expected
