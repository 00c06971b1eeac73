import json
from pathlib import Path

import attrs
import pytest

from idlecompact import fsm
from idlecompact.fsm import Snapshot, State, step
from tests.fsm.refusal import refusal

# Users have snapshots like this one in their checkpoints. Never edit it: a new format gets a new file.
STORED = Path(__file__).with_name("format-1.json").read_bytes()
STORED_2 = Path(__file__).with_name("format-2.json").read_bytes()


def stored(**changes):
    return {**json.loads(STORED), **changes}


@pytest.mark.parametrize("text", [STORED, STORED_2], ids=["format 1", "format 2"])
def test_a_stored_snapshot_opens_whole(text):
    snapshot, facts = Snapshot.from_json(text), json.loads(text)
    del facts["format"]
    for name, value in facts.pop("policy").items():
        assert getattr(snapshot.policy, name) == value
    assert snapshot.tasks == tuple(facts.pop("tasks"))
    assert {name: getattr(snapshot, name) for name in facts} == facts
    assert snapshot.state is State.COMPACTING


def test_a_stored_snapshot_of_format_1_carries_on():
    snapshot = Snapshot.from_json(STORED)
    assert snapshot.wake_at == 1700000330.5
    after, actions = step(snapshot, fsm.Finished(1700000101, 7, "compacted", 30000))
    assert (after.state, actions) == (State.NORMAL, (fsm.Report("compacted", after=30000), fsm.Resume()))


@pytest.mark.parametrize("snapshot", [Snapshot(), Snapshot.from_json(STORED_2)], ids=["new", "full"])
def test_it_goes_to_plain_json_and_back(snapshot):
    data = snapshot.to_dict()
    assert repr(data) == repr(json.loads(snapshot.to_json()))  # no enum and no tuple
    assert Snapshot.from_dict(data) == snapshot
    assert data == snapshot.to_dict(), "loading changed its input"


def test_a_fact_that_was_not_stored_takes_its_default():
    assert Snapshot.from_dict({"format": 1}) == Snapshot()


def test_a_back_off_that_ends_after_the_last_possible_event_can_be_stored():
    snapshot, _ = step(Snapshot(), fsm.Requested(10**11, "user"))
    snapshot, _ = step(snapshot, fsm.Finished(10**11, 1, "failed"))
    assert Snapshot.from_json(snapshot.to_json()).wake_at == 10**11 + 30


@pytest.mark.parametrize("name", list(attrs.fields_dict(Snapshot))[1:])
@pytest.mark.parametrize("value", [-1, "nonsense", float("inf"), {}])
def test_every_fact_is_checked_by_name(name, value):
    if name.endswith("_note") and isinstance(value, str):
        value = [value]
    assert refusal(Snapshot.from_dict, stored(**{name: value})).startswith(f"{name} must be ")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "a snapshot must be an object, not []"),
        ({}, "a snapshot's format must be 1 or 2, not None"),
        (stored(format=3), "a snapshot's format must be 1 or 2, not 3"),
        (stored(tickets=1), "unknown snapshot field 'tickets'; did you mean 'ticket'?"),
        (stored(policy={"warn": 1}), "warn must be true or false, not 1"),
        (stored(retry_at="soon"), "retry_at must be a time in seconds, not 'soon'"),
    ],
)
def test_a_bad_snapshot_is_refused(data, message):
    assert refusal(Snapshot.from_dict, data) == message


@pytest.mark.parametrize("state", State)
@pytest.mark.parametrize("turn", ["idle", "busy", "pausing", "paused"])
def test_a_snapshot_that_breaks_a_promise_is_refused(state, turn):
    possible = {"compacting": ("idle", "paused"), "awaiting-confirmation": ("idle",)}
    data = stored(state=str(state), turn=turn)
    if turn in possible.get(state, ("idle", "busy", "pausing")):
        assert Snapshot.from_dict(data).turn == turn
    else:
        assert refusal(Snapshot.from_dict, data) == f"a snapshot cannot be {state} while its turn is {turn}"


@pytest.mark.parametrize(
    "text", [STORED[:100], b"\xff", "", "[" * 10**6], ids=["cut", "bytes", "empty", "deep"]
)
def test_text_that_is_not_json_is_refused(text):
    assert refusal(Snapshot.from_json, text).startswith("a snapshot must be JSON: ")


def test_a_snapshot_is_frozen():
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        Snapshot().turn = "busy"
