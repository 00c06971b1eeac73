"""`step` against the same table run by a `transitions.Machine` each, and by python-statemachine."""

import gc
import random
import time
import tracemalloc
from functools import partial

import transitions
from statemachine.io import create_machine_class_from_definition

from idlecompact import fsm
from idlecompact.fsm.cursor import Cursor
from idlecompact.fsm.machine import SETTLE
from idlecompact.fsm.table import TABLE
from tests.benchmarks.rows import row

EDGES = [
    (trigger, source, rule)
    for rule in TABLE
    for trigger in [event.type for event in rule.events] or [SETTLE]
    for source in rule.sources
]
TRIGGERS = {(trigger, source) for trigger, source, _ in EDGES}
BLANK = partial(Cursor, fsm.Snapshot(), fsm.Tick(0))


def conversation(turns, seed=0):
    """Events with tasks, questions and compactions, answered as the real machine calls for them."""
    rng, events, snapshot, tokens = random.Random(seed), [], fsm.Snapshot(), 20_000

    def send(kind, *fields):
        nonlocal snapshot, tokens
        events.append(kind(len(events) * 10, *fields))
        snapshot, actions = fsm.step(snapshot, events[-1])
        for action in actions:
            if isinstance(action, fsm.Ask):
                send(fsm.Answered, action.ticket, rng.choice(["yes", "later"]))
            elif isinstance(action, fsm.Pause):
                send(fsm.Paused)
            elif isinstance(action, fsm.Compact):
                tokens = 50_000
                send(fsm.Finished, action.ticket, "compacted", tokens)

    for _ in range(turns):
        send(fsm.TurnStarted)
        send(fsm.Tasks, ["a todo"] * (rng.random() < 0.3))
        for _ in range(rng.randint(1, 12)):
            tokens += int(rng.lognormvariate(7, 1))
            send(fsm.Usage, tokens, 200_000)
        send(fsm.TurnEnded)
    return events


class Ours:
    __slots__ = ("snapshot",)

    def __init__(self):
        self.snapshot = fsm.Snapshot()

    def send(self, event):
        self.snapshot, actions = fsm.step(self.snapshot, event)
        return list(actions)


class Peer:
    """Makes no snapshot, and is spared any trigger that has no row in its state."""

    def send(self, event):
        before = self.cursor
        before.before = None  # or each would keep all the earlier ones alive
        cursor = self.cursor = Cursor(before, event)
        while (event.type, cursor.state) in TRIGGERS and self.fire(event.type):
            if cursor.actions or cursor.state != before.state:
                break
        while self.fire(SETTLE):
            pass
        return cursor.actions


class MachineEach(Peer):
    def __init__(self):
        self.cursor = BLANK()
        self.machine = transitions.Machine(None, fsm.State, initial=None, auto_transitions=False)
        for trigger, source, rule in EDGES:
            self.machine.add_transition(
                trigger, source, rule.target, list(rule.guards), before=list(rule.effects)
            )

    def fire(self, trigger):
        return self.machine.events[trigger].trigger(self.cursor, self.cursor)


def _chart():
    def holds(rule):
        return lambda machine: all(guard(machine.cursor) for guard in rule.guards)

    def run(rule):
        def effects(machine):
            for effect in rule.effects:
                effect(machine.cursor)
            machine.cursor.state, machine.fired = rule.target or machine.cursor.state, True

        return effects

    states = {state.name: {"initial": state == "normal", "on": {}} for state in fsm.State}
    for trigger, source, rule in EDGES:
        edge = {"target": (rule.target or source).name, "cond": holds(rule), "on": run(rule)}
        states[source.name]["on"].setdefault(trigger, []).append(edge)
    return create_machine_class_from_definition("Chart", states=states)


class PythonStatemachine(Peer):
    chart = _chart()

    def __init__(self):
        self.machine = self.chart()
        self.cursor = BLANK()

    def fire(self, trigger):
        self.machine.cursor, self.machine.fired = self.cursor, False
        self.machine.send(trigger)
        return self.machine.fired


def microseconds(way, events):
    machine, start = way(), time.process_time()
    actions = [machine.send(event) for event in events]
    return (time.process_time() - start) / len(events) * 1e6, actions


def size(way, count):
    events = partial(conversation, 2)
    gc.collect()
    tracemalloc.start()
    machines = [way() for _ in range(count)]
    for seed, machine in enumerate(machines):
        for event in events(seed):
            machine.send(event)
    gc.collect()
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return used / count


def measure():
    events, ways = conversation(500), (Ours, MachineEach, PythonStatemachine)
    rounds = [[microseconds(way, events) for way in ways] for _ in range(5)]
    assert all(actions == rounds[0][0][1] for _, actions in rounds[0]), "the peers must decide the same"
    ours, each, chart = (min(spent for spent, _ in runs) for runs in zip(*rounds, strict=True))
    small, *large = size(Ours, 1000), size(MachineEach, 50), size(PythonStatemachine, 50)
    return [
        row("µs an event: a Machine each", ours, each),
        row("µs an event: python-statemachine", ours, chart, "at most 0.2"),
        row("bytes a conversation: a Machine each", small, large[0], "ours under 1 KB"),
        row("bytes a conversation: python-statemachine", small, large[1], "ours under 1 KB"),
    ]
