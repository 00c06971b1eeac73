"""The fuzzers' targets can fail, and their seeds lead somewhere. This needs no atheris."""

import json
from random import Random

import pytest

from idlecompact.adapters.wire.server import Server
from idlecompact.fsm import effects, guards
from idlecompact.fsm.events import EVENTS
from idlecompact.fsm.machine import Machine
from tests.fuzz import events, wire
from tests.proof.monitor import Broken
from tests.proof.tables import changed
from tests.proof.traces import Counterexample
from tests.scenario import play

NOISE = [Random(seed).randbytes(200) for seed in range(20)]


def test_bytes_become_every_kind_of_event():
    assert {event.type for data in NOISE for event, _ in events.check(data).sent} == set(EVENTS)


def test_a_finding_is_a_short_scenario_that_fails_only_on_the_faulty_table():
    faulty = Machine(changed(effects.compact, guards=(guards.rested,)))
    with pytest.raises(Counterexample) as found:
        [events.check(data, faulty.step) for data in NOISE]
    assert len(found.value.events) <= 3
    with pytest.raises(Broken, match="promise 1"):
        play(str(found.value), faulty.trace)
    play(str(found.value))


def test_the_wire_seeds_are_good_requests():
    server = Server()
    assert [reply for line in wire.LINES if "error" in (reply := json.loads(server.reply(line)))] == []


class TwoLines(Server):
    def reply(self, line):
        return super().reply(line) * 2


class Raises(Server):
    def reply(self, line):
        json.loads(line)
        return super().reply(line)


class Forgets(Server):
    def reply(self, line):
        if b'"error"' in (reply := super().reply(line)):
            self.__init__()
        return reply


@pytest.mark.parametrize("faulty", [TwoLines, Raises, Forgets])
def test_a_faulty_wire_is_caught(faulty):
    data = wire.SEEDS[0] + b"\nnot json"
    wire.check(data)
    with pytest.raises(AssertionError, match="these lines break the wire") as found:
        wire.check(data, faulty)
    assert len(str(found.value).splitlines()) <= 3
