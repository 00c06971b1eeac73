"""The plans that no warning shows. The scenarios have the rest."""

from idlecompact.fsm import Snapshot, State
from idlecompact.fsm.outlook import plan


def test_the_plan_in_each_state():
    assert [plan(Snapshot(state=state)) for state in State] == [
        None,
        None,
        "question",
        "question",
        "now",
        "now",
    ]
