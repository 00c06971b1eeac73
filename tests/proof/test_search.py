"""The exhaustive search, and evidence that it can fail."""

import attrs
import pytest

from idlecompact.fsm import Policy
from idlecompact.fsm import effects as do
from idlecompact.fsm.machine import Machine
from idlecompact.fsm.table import TABLE
from tests.proof.monitor import Broken, Monitor
from tests.proof.search import Graph
from tests.proof.slices import SLICES, events, identity
from tests.proof.tables import SEVEN_EVENT_BUG, changed, without
from tests.proof.traces import Counterexample
from tests.scenario import play


@pytest.mark.parametrize("name", SLICES)
def test_the_promises_hold_under_every_policy(name):
    for policy in SLICES[name].policies:
        Graph(SLICES[name], policy).check_liveness()


def test_every_row_fires():
    unfired = list(TABLE)
    for slice_ in SLICES.values():
        fired = Graph(slice_, Policy(confirm_timeout=60)).fired
        unfired = [row for row in unfired if id(row) not in fired]
    assert [row.why for row in unfired] == []


@pytest.mark.parametrize(
    "name", ["failures", "retries", "deadlines", "cooldown", "interruptions", "giving way"]
)
def test_states_taken_as_one_behave_alike(name):
    """Each state is met again at other dates and with other tickets. From there it must do the same."""
    graph = Graph(SLICES[name], Policy(confirm_timeout=60))

    def behaviour(node):
        steps = [graph.follow(0, node, event) for event in events(graph.slice, graph.policy, node.snapshot)]
        return [(identity(after.snapshot, after.seen), [a.type for a in actions]) for after, actions in steps]

    last_way_in = {target: (source, event) for source, event, _, target in graph.edges}
    twins = 0
    for target, (source, event) in last_way_in.items():
        twin, _ = graph.follow(source, graph.nodes[source], event)
        if twin.snapshot != graph.nodes[target].snapshot:
            twins += 1
            assert behaviour(twin) == behaviour(graph.nodes[target])
    assert twins >= 10


def test_a_planted_bug_is_printed_as_its_shortest_scenario():
    with pytest.raises(Counterexample) as found:
        Graph(SLICES["failed consent"], Policy(confirm="always"), SEVEN_EVENT_BUG)
    assert len(found.value.events) == len(SLICES["failed consent"].start) + 7
    with pytest.raises(Broken, match="promise 1"):
        play(str(found.value), Machine(SEVEN_EVENT_BUG).trace)


class Blind(Monitor):
    """Checks no edge, so that only the checks on the graph are left."""

    def observe(self, event, after, actions):
        self.snapshot = after
        self.seen = attrs.evolve(self.seen, now=after.now)


@pytest.mark.parametrize(
    ("table", "slice_name", "message"),
    [
        (changed(do.back_off, effects=()), "failures", "over 20 compactions"),
        (changed(do.retry_soon, effects=()), "retries", "over 20 compactions"),
        (without(do.ask), "marks", "a plan cannot be carried out"),
        (tuple(row for row in TABLE if row.target != "normal"), "marks", "`normal` is out of reach"),
    ],
)
def test_the_graph_shows_a_loop_or_a_trap(table, slice_name, message):
    graph = Graph(SLICES[slice_name], Policy(), table, Blind)
    with pytest.raises(Counterexample, match=message):
        graph.check_liveness()
