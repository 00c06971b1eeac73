"""Scenarios: conversations with the machine, written as text.

    # A comment.
    == A title starts a conversation
    settings confirm=never warn_cooldown=60
    0 usage tokens=152000 window=200000
        compacting wake_at=600
        warn tokens=152000 window=200000
        compact ticket=1 reason=threshold

An event is its time, its type and its fields, as on the wire. A value is JSON or a bare word. Indented
under each event is all that must come of it: the state, `wake_at` if there is one, and the actions in
order. After a line `show path`, the state is given with those that the step passed through on its way,
as `warned > scheduled`. Every step also passes through the promise monitor, and its snapshot through JSON.

`REWRITE=1 pytest tests/test_scenarios.py` rewrites the indented lines from the machine. Read the diff.
"""

import difflib
import json
import os
import re

import attrs

from idlecompact import fsm
from idlecompact.fsm import Event, Policy, Snapshot
from tests.proof.monitor import Monitor

INDENT = "    "
_FIELD = re.compile(r'\s*(\w+)=(?:([a-z][a-z_-]*)|("(?:\\.|[^"\\])*"|\[.*\]|\{.*\}|\S+))(?!\S)')
_WORD = re.compile(r"(?!(true|false|null)\Z)[a-z][a-z_-]*")


def render(policy, events, title="A trace", step=fsm.step):
    """The text of a scenario with these events, and what the machine makes of them, broken or not."""
    lines = [f"== {title}"]
    if settings := _changed(policy):
        lines.append(_line("settings", settings))
    snapshot = Snapshot(policy)
    for event in events:
        fields = _changed(event)
        lines.append(_line(f"{_value(fields.pop('at'))} {event.type}", fields))
        try:
            snapshot, actions = step(snapshot, event)
        except Exception as error:  # noqa: BLE001 - the trace that leads to a crash is worth the most
            lines.append(f"{INDENT}raises {error!r}")
            break
        lines += _outcome(snapshot, actions)
    return "\n".join(lines) + "\n"


def play(text, trace=fsm.trace, monitored=True):
    """Run a scenario. Give its text again, with the machine's own lines under each event."""
    lines = []
    snapshot = monitor = show_path = None
    for number, line in enumerate(text.splitlines(), 1):
        if line.startswith(INDENT):
            continue
        lines.append(line)
        try:
            if line.startswith("=="):
                snapshot, monitor, show_path = Snapshot(), None, False
            elif line == "show path":
                show_path = True
            elif line.startswith("settings "):
                assert not monitor, "settings come first; later, send `configure`"
                snapshot = Snapshot(Policy.from_dict(_fields(line.removeprefix("settings"))))
            elif line and not line.startswith("#"):
                assert snapshot, "a conversation starts with `== its title`"
                monitor = monitor or Monitor(snapshot.policy)
                event = _event(line)
                snapshot, actions, rows = trace(snapshot, event)
                lines += _outcome(snapshot, actions, rows if show_path else ())
                if monitored:
                    monitor.observe(event, snapshot, actions)
                    assert Snapshot.from_json(snapshot.to_json()) == snapshot
        except Exception as error:
            error.add_note(f"at line {number} of the scenario: {line}")
            raise
    return "\n".join(lines) + "\n"


def check(path):
    """Assert that the machine does what the file says."""
    expected = path.read_text(encoding="utf-8")
    actual = play(expected)
    if os.environ.get("REWRITE") == "1":
        path.write_text(actual, encoding="utf-8", newline="\n")
    elif actual != expected:
        diff = difflib.unified_diff(
            expected.splitlines(), actual.splitlines(), str(path), "the machine", lineterm=""
        )
        raise AssertionError("\n".join(diff))


def _event(line):
    at, name, *rest = line.split(maxsplit=2)
    return Event.from_dict({"at": json.loads(at), "type": name, **_fields("".join(rest))})


def _fields(text):
    if rest := _FIELD.sub("", text).strip():
        raise ValueError(f"not NAME=VALUE: {rest!r}")
    return {
        name: word if _WORD.fullmatch(word) else json.loads(word or value)
        for name, word, value in _FIELD.findall(text)
    }


def _outcome(snapshot, actions, rows=()):
    path = " > ".join(row.target for row in rows if row.target) or snapshot.state
    wake = {} if snapshot.wake_at is None else {"wake_at": snapshot.wake_at}
    lines = [_line(path, wake), *(_line(action.type, _changed(action)) for action in actions)]
    return [INDENT + line for line in lines]


def _changed(value):
    """The fields that differ from their defaults."""
    return attrs.asdict(value, filter=lambda field, given: given != field.default)


def _line(head, fields):
    return " ".join([head, *(f"{name}={_value(value)}" for name, value in fields.items())])


def _value(value):
    if isinstance(value, str) and _WORD.fullmatch(value):
        return value
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
