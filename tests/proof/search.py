"""Breadth-first search of the real `step`: the monitor on every edge, then liveness on the graph.

`python -m tests.proof.search` runs it all and prints the sizes.
"""

import time
from collections import defaultdict

import attrs
from tabulate import tabulate

from idlecompact.fsm import State
from idlecompact.fsm.machine import Machine
from idlecompact.fsm.table import TABLE
from tests.proof.monitor import Broken, Monitor, total
from tests.proof.slices import SLICES, events, identity
from tests.proof.traces import Counterexample

MAX_STATES = 50_000  # more than this, and some fact grows without bound
NEW_INPUT = {"usage", "requested", "configure"}
NEW_TURN = {"turn_started", "turn_ended", "restarted", "closed"}
SHORT_CUTS = {"compacted_elsewhere", "closed", "restarted", "configure"}


class Graph:
    """Every state that a slice can reach under one policy. Each is kept as it was first met."""

    def __init__(self, slice_, policy, table=TABLE, monitor=Monitor):
        policy = attrs.evolve(policy, warn_cooldown=slice_.cooldown)
        self.slice, self.policy, self.machine = slice_, policy, Machine(table)
        self.steps = 0
        self.fired = set()  # the ids of rows
        root = monitor(policy)
        for event in slice_.start:
            root.step(event, self.machine.step)
        self.nodes = [root]
        self.parents = [None]
        self.edges = []  # (source, event, actions, target)
        known = {identity(root.snapshot, root.seen): 0}
        for source, node in enumerate(self.nodes):  # which grows meanwhile
            for event in events(slice_, policy, node.snapshot):
                after, actions = self.follow(source, node, event)
                target = known.setdefault(identity(after.snapshot, after.seen), len(known))
                if target == len(self.nodes):
                    assert target < MAX_STATES, "the abstraction is not finite"
                    self.nodes.append(after)
                    self.parents.append((source, event))
                if actions or target != source:
                    self.edges.append((source, event, actions, target))
                self.steps += 1

    def follow(self, source, node, event):
        after = node.copy()
        try:
            snapshot, actions, rows = total(self.machine.trace, node.snapshot, event)
            after.observe(event, snapshot, actions)
        except Broken as broken:
            raise self.counterexample(broken, source, event) from None
        self.fired.update(map(id, rows))
        return after, actions

    def path(self, node):
        """A shortest list of events that leads to a state."""
        trace = []
        while node:
            node, event = self.parents[node]
            trace.append(event)
        return [*self.slice.start, *reversed(trace)]

    def counterexample(self, broken, node, *more):
        return Counterexample(broken, self.policy, [*self.path(node), *more], self.machine.step)

    def check_liveness(self):
        self.check_reach(
            {State.NORMAL}, lambda event: event.type not in SHORT_CUTS, "`normal` is out of reach"
        )
        self.check_reach({State.NORMAL, State.WARNED}, _cooperative, "a plan cannot be carried out")
        return self.most(_attempt, NEW_INPUT | NEW_TURN, 20), self.most(_result, {*NEW_INPUT, "paused"}, 20)

    def check_reach(self, goal, allowed, otherwise):
        """From every state, some sequence of allowed events leads to one of the `goal` states."""
        sources = defaultdict(list)
        for source, event, _, target in self.edges:
            if allowed(event):
                sources[target].append(source)
        todo = [number for number, node in enumerate(self.nodes) if node.snapshot.state in goal]
        stuck = set(range(len(self.nodes))).difference(todo)
        while todo:
            found = stuck.intersection(sources[todo.pop()])
            stuck -= found
            todo += found
        if stuck:
            raise self.counterexample(Broken(8, f"{otherwise} from the last state here"), min(stuck))

    def most(self, counts, without, bound):
        """The most edges that count on any path without these events. A cycle would pass any bound."""
        into = defaultdict(list)
        for source, event, actions, target in self.edges:
            if event.type not in without:
                into[target].append((source, counts(event, actions)))
        best = [0] * len(self.nodes)
        todo = set(into)
        while todo:
            target = todo.pop()
            for source, count in into[target]:
                if best[source] < best[target] + count:
                    best[source] = best[target] + count
                    todo.add(source)
                    if best[source] > bound:
                        broken = Broken(6, f"over {bound} compactions can follow from here with no new input")
                        raise self.counterexample(broken, source)
        return max(best)


def _cooperative(event):
    """The turn ends, the tasks end, time passes, the user agrees and the host succeeds."""
    if event.type in ("turn_ended", "tick", "tasks"):
        return not any(getattr(event, name, None) for name in ("open", "stopped", "last"))
    return getattr(event, "answer", None) == "yes" or getattr(event, "outcome", None) == "compacted"


def _attempt(event, actions):
    return sum(action.type == "compact" for action in actions)


def _result(event, actions):
    """A compaction ran to its end or its deadline: it neither met a busy host nor was cut short."""
    if event.type == "finished":
        return event.outcome != "busy"
    return any(action.type == "abort" and action.cause == "timeout" for action in actions)


def main():
    lines = []
    for name, slice_ in SLICES.items():
        began, sizes = time.process_time(), []
        for policy in slice_.policies:
            graph = Graph(slice_, policy)
            sizes.append(
                (
                    len(graph.nodes),
                    graph.steps,
                    len(graph.path(len(graph.nodes) - 1)),
                    *graph.check_liveness(),
                )
            )
        states, steps, *others = zip(*sizes, strict=True)
        lines.append([name, sum(states), sum(steps), *map(max, others), time.process_time() - began])
    _, states, steps, *others, seconds = zip(*lines, strict=True)
    lines.append(["all", sum(states), sum(steps), *map(max, others), sum(seconds)])
    headers = ["slice", "states", "edges", "depth", "attempts", "results", "CPU s"]
    print(tabulate(lines, headers, tablefmt="github", intfmt=",", floatfmt=".1f"))


if __name__ == "__main__":
    main()
