"""Hypothesis drives the machine under any policy with any events, and the monitor watches."""

import os
from collections import Counter

import attrs
import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from idlecompact.fsm import Snapshot, State
from idlecompact.fsm.checks import MAX_SECONDS
from idlecompact.fsm.machine import Machine
from idlecompact.fsm.table import TABLE
from tests.proof import strategies
from tests.proof.slices import POLICIES
from tests.proof.tables import SEVEN_EVENT_BUG
from tests.proof.traces import Counterexample, Walk, likely

SEED = int(os.environ.get("SEED", "0"))
DEEP = {
    "a third failure": lambda s: s.hold == "failures",
    "a fourth busy outcome": lambda s: s.busy_tries > 3,
    "a second rescue": lambda s: s.rescues == 2,
    "a trim": lambda s: s.trimmed,
    "giving way twice": lambda s: s.gave_way == 2,
    "a second restart": lambda s: s.cut_short and s.failures,
    "a floor": lambda s: s.hold == "floor",
    "a question after a later": lambda s: s.declined and s.state == State.AWAITING_CONFIRMATION,
    "a twentieth ticket": lambda s: s.ticket >= 20,
}


class Conversation(RuleBasedStateMachine):
    def __init__(self, machine, reached):
        super().__init__()
        self.machine, self.reached = machine, reached

    @initialize(policy=strategies.policies | st.sampled_from(POLICIES))
    def start(self, policy):
        self.walk = Walk(policy, self.machine.step)

    @rule(event=strategies.events, delay=st.integers(-700, 700) | st.floats(-1e6, 1e6))
    def anything(self, event, delay):
        self.send(attrs.evolve(event, at=min(max(self.walk.snapshot.now + delay, 0), MAX_SECONDS)))

    @precondition(lambda self: self.walk.sent)
    @rule(back=st.integers(0, 20))
    def an_old_event_again(self, back):
        self.send(self.walk.sent[-1 - back % len(self.walk.sent)][0])

    @rule(random=st.randoms(use_true_random=True), length=st.sampled_from([30, 10, 3, 1]))
    def likely_events(self, random, length):
        for _ in range(length):
            self.send(likely(self.walk.snapshot, random.getrandbits(16)))

    def send(self, event):
        after, _ = self.walk.send(event)
        assert Snapshot.from_json(after.to_json()) == after
        self.reached.update(["step", after.state, *(name for name, holds in DEEP.items() if holds(after))])


def run(table):
    machine, reached = Machine(table), Counter()
    options = settings(
        max_examples=400,
        stateful_step_count=15,
        phases=[Phase.generate],  # `Walk` shortens a failure, in far less time
        report_multiple_bugs=False,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    run_state_machine_as_test(seed(SEED)(lambda: Conversation(machine, reached)), settings=options)
    return reached


def test_the_promises_hold_in_all_six_states_and_on_deep_paths():
    reached = run(TABLE)
    print(dict(reached))
    assert [name for name in (*State, *DEEP) if not reached[name]] == []


def test_a_planted_seven_event_bug_is_found():
    with pytest.raises(Counterexample, match="promise 1") as found:
        run(SEVEN_EVENT_BUG)
    assert len(found.value.events) >= 7
