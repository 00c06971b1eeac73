import json

import attrs
import pytest

from idlecompact import fsm
from idlecompact.fsm import Event, Policy
from idlecompact.fsm.events import EVENTS
from tests.fsm.refusal import refusal

SAMPLES = [
    fsm.TurnStarted(0),
    fsm.TurnEnded(1.5, stopped=True, last=True),
    fsm.Prompted(1),
    fsm.Tick(10**11),
    fsm.Usage(1, 10**10, 2, 3, 4, projected=True),
    fsm.Tasks(1, ("todos", "待办")),
    fsm.Requested(1, "model", available=True, note="the paths"),
    fsm.Answered(1, 2, "later"),
    fsm.Paused(1, refused=True, trimmable=5),
    fsm.Finished(1, 2, "failed", 3, "HTTP 500"),
    fsm.CompactedElsewhere(1),
    fsm.Configure(1, Policy(confirm="never")),
    fsm.Restarted(1),
    fsm.Closed(1),
]


def test_there_is_a_sample_of_each_event():
    assert {event.type for event in SAMPLES} == set(EVENTS)


@pytest.mark.parametrize("event", SAMPLES, ids=lambda event: event.type)
class TestEachEvent:
    def test_goes_to_json_and_back(self, event):
        assert Event.from_dict(json.loads(json.dumps(event.to_dict()))) == event

    def test_is_frozen(self, event):
        with pytest.raises(attrs.exceptions.FrozenInstanceError):
            event.at = 2

    def test_checks_every_field_by_name(self, event):
        for name in attrs.fields_dict(type(event)):
            assert f"{name} must be " in refusal(attrs.evolve, event, **{name: b"bytes"})


COUNT = "a whole number from 0 to 10,000,000,000"
SECONDS = "a number of seconds from 0 to 100,000,000,000"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"type": "turn_start"}, "unknown event type 'turn_start'; did you mean 'turn_started'?"),
        ({}, f"unknown event type None; known: {', '.join(sorted(EVENTS))}"),
        ({"type": ["tick"]}, "unknown event type ['tick']; did you mean 'tick'?"),
        ({"type": "usage", "token": 5}, "unknown field 'token'; did you mean 'tokens'?"),
        ({"type": "finished"}, "missing field 'ticket', 'outcome'"),
        ({"type": "tick", "at": -1}, f"at must be {SECONDS}, not -1"),
        ({"type": "tick", "at": True}, f"at must be {SECONDS}, not True"),
        ({"type": "tick", "at": float("nan")}, f"at must be {SECONDS}, not nan"),
        ({"type": "tick", "at": 1_700_000_000_000}, f"at must be {SECONDS}, not 1700000000000"),
        ({"type": "usage", "tokens": 10**10 + 1}, f"tokens must be {COUNT}, not 10000000001"),
        ({"type": "usage", "tokens": 10**5000}, f"tokens must be {COUNT}, not a huge number"),
        ({"type": "usage", "tokens": True}, f"tokens must be {COUNT}, not True"),
        ({"type": "usage", "tokens": 1, "window": -5}, f"window must be {COUNT}, not -5"),
        ({"type": "tasks", "open": "todos"}, "open must be a list of strings, not 'todos'"),
        ({"type": "tasks", "open": ["a", 1]}, "open must be a list of strings, not ('a', 1)"),
        ({"type": "requested", "by": "me"}, "by must be one of 'model', 'user', not 'me'"),
        ({"type": "finished", "ticket": 1, "outcome": "busy", "detail": 5}, "detail must be a string, not 5"),
        ({"type": "configure", "settings": {"wran": True}}, "unknown setting 'wran'; did you mean 'warn'?"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_event_is_refused_by_name(data, message):
    assert refusal(Event.from_dict, {"at": 0, **data}) == message


@pytest.mark.parametrize("data", [{"type": "x" * 10**6}, {"type": "tick", "at": "x" * 10**6}])
def test_a_refusal_does_not_repeat_a_long_input(data):
    assert len(refusal(Event.from_dict, data)) < 300


def test_an_action_leaves_out_what_is_not_known():
    assert fsm.Reply(False, reason="no-new-usage").to_dict() == {
        "type": "reply",
        "ok": False,
        "reason": "no-new-usage",
    }
    assert fsm.Warn(5, 0).to_dict() == {"type": "warn", "tokens": 5, "window": 0}
