"""The plans that no warning shows. The scenarios have the rest."""

from idlecompact.fsm import Snapshot, State
from idlecompact.fsm.outlook import plan


def test_the_plan_in_each_state():
    plans = [plan(Snapshot(state=state)) for state in State]
    assert plans == [None, None, "question", "question", "now", "now"]
