"""Bytes as lines on the wire. Each gets exactly one reply, and an error changes nothing."""

import json
from contextlib import suppress

from idlecompact.adapters.wire.server import Server
from idlecompact.fsm import Snapshot, State

NUMBERS = (0, 1, 2, -1, 0.5, 3, 4, 751, 951, 1000, 10**10, 10**11, 2**64, 1e308, 5e-324, float("nan"))
WORDS = ("", "a", "b", "yes", "later", "user", "always", "zh", "busy", "paused", "void", "{0}", "\ud800")
VALUES = (*NUMBERS, *WORDS, *State, None, True, False, [], ["任务"], [[]], {}, {"a": 1})
REQUESTS = [
    {"type": "configure", "settings": {"confirm": "always", "language": "zh", "threshold_ratio": 0.5}},
    {"type": "turn_started", "id": 1},
    {"type": "tasks", "open": ["todo"]},
    {"type": "usage", "tokens": 951, "window": 1000, "max_output": 10, "host_limit": 990, "model": "m"},
    {"type": "paused", "refused": True, "trimmable": 1},
    {"type": "finished", "ticket": 1, "outcome": "failed", "tokens": 100, "detail": "why"},
    {"type": "turn_ended", "stopped": True, "last": False, "snapshot": True},
    {"type": "answered", "ticket": 2, "answer": "yes"},
    {"type": "requested", "by": "model", "available": True, "note": "keep"},
    {"type": "restore", "snapshot": Snapshot(tokens=951, window=1000).to_dict(), "model": "m"},
    *({"type": kind} for kind in ("prompted", "tick", "status")),
    *({"type": kind} for kind in ("restarted", "compacted_elsewhere", "closed")),
]
LINES = [json.dumps({"conversation": "a", "at": 1, **request}).encode() for request in REQUESTS]
SEEDS = [b"\n".join(LINES[start : start + 9]) for start in range(len(LINES))]


def mutate(data, random):
    """Changed bytes are seldom JSON. So add a line, or give one field an odd value, or take it away."""
    lines = data.split(b"\n")
    index = random.randrange(len(lines))
    if random.random() < 0.3:
        lines.insert(index, random.choice(LINES))
    else:
        with suppress(ValueError, RecursionError, AttributeError, IndexError):  # it is no request
            target = request = json.loads(lines[index])
            while inner := [v for v in target.values() if isinstance(v, dict) and random.random() < 0.6]:
                target = inner[0]
            name = random.choice(list(target))
            target[name] = random.choice(VALUES)
            if random.random() < 0.1:
                del target[name]
            lines[index] = json.dumps(request).encode()
    return b"\n".join(lines)


def check(data, server=Server):
    """Raise with the fewest lines that still fail, ready to pipe into `idlecompact serve`."""
    lines = data.split(b"\n")
    if _fault(lines, server):
        for index in reversed(range(len(lines))):
            if _fault(fewer := lines[:index] + lines[index + 1 :], server):
                lines = fewer
        shown = b"\n".join(lines).decode(errors="backslashreplace")
        raise AssertionError(f"these lines break the wire:\n{shown}") from _fault(lines, server)


def _fault(lines, server):
    try:
        _converse(lines, server(), server())
    except Exception as error:  # noqa: BLE001 - any exception would end `serve`
        return error
    return None


def _converse(lines, server, spared):
    """`spared` never sees a bad line, so the two must agree on all the rest."""
    names = {"a", "b"}
    for line in lines:
        raw = server.reply(line + b"\n")
        assert raw.splitlines(keepends=True) == [raw.strip() + b"\n"], "the reply is not one line"
        reply = json.loads(raw.decode(), parse_constant=_refuse)
        if "error" in reply:
            assert reply["error"].strip(), "the error says nothing"
            assert reply.keys() <= {"error", "id"}, "an error came with a result"
        else:
            assert reply.keys() >= {"conversation", "state", "actions", "wake_at"}, "the reply lacks a field"
            assert spared.reply(line + b"\n") == raw, "an earlier error changed this reply"
            names.add(reply["conversation"])
    for name in sorted(names):
        for probe in ({"type": "status"}, {"type": "configure", "at": 0, "settings": {}}):
            line = json.dumps({"conversation": name, "snapshot": True, **probe}).encode()
            raw = server.reply(line)
            assert raw == spared.reply(line), "an error changed a conversation"
            assert "error" not in json.loads(raw), "a conversation has become unusable"


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")
