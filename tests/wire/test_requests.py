import json

import pytest

from idlecompact.adapters.wire.config import Config
from idlecompact.adapters.wire.server import MAX_LINE, Server


class Client:
    def __init__(self, **settings):
        self.server = Server(Config(None, settings))

    def raw(self, line):
        reply = self.server.reply(line)
        assert reply.count(b"\n") == 1
        return json.loads(reply)

    def send(self, type, at=0, conversation="a", **fields):
        return self.raw(json.dumps({"conversation": conversation, "at": at, "type": type, **fields}).encode())


def kinds(reply):
    return [action["type"] for action in reply["actions"]]


def test_a_whole_episode():
    client = Client()
    client.send("turn_started")
    client.send("tasks", open=["ship it"])
    warned = client.send("usage", 12.5, tokens=152_000, window=200_000)
    assert (warned["state"], warned["wake_at"]) == ("pending-task", None)
    assert warned["actions"][0].items() >= {"type": "warn", "tokens": 152_000, "window": 200_000}.items()
    client.send("tasks", 13, open=[])
    [ask] = client.send("turn_ended", 14)["actions"]
    assert ask["detail"] == "Now 152,000 tokens; about 50,666 afterwards, saving about 101,334 (67%)."
    started = client.send("answered", 20, ticket=ask["ticket"], answer="yes")
    assert started["actions"] == [{"type": "compact", "ticket": 2, "reason": "confirmed"}]
    assert started["wake_at"] == 620
    done = client.send("finished", 80, ticket=2, outcome="compacted", tokens=40_000)
    assert done["state"] == "normal"
    assert done["actions"][0]["text"] == "The context was compacted from 152,000 to 40,000 tokens."


def test_conversations_are_apart_and_closed_ones_are_forgotten():
    client = Client()
    client.send("usage", tokens=152_000, window=200_000)
    assert client.send("tick", conversation="b")["state"] == "normal"
    assert kinds(client.send("closed")) == ["abort"]
    assert client.send("status")["status"]["window"] is None


@pytest.mark.parametrize("value", [7, "x", None, 1.5])
def test_an_id_is_echoed_on_replies_and_errors(value):
    assert Client().send("tick", id=value)["id"] == value
    assert Client().send("tock", id=value) == {
        "error": "unknown type 'tock'; did you mean 'tick'?",
        "id": value,
    }


def test_a_request_is_refused_where_there_is_no_service():
    [reply] = Client().send("requested", by="model", available=False)["actions"]
    assert (reply["ok"], reply["reason"]) == (False, "no-compaction-service")


def test_configure_lays_settings_over_one_conversation_and_null_takes_them_away():
    client = Client(threshold_tokens=120_000)
    for name in "ab":
        client.send("usage", conversation=name, tokens=1, window=200_000)
    client.send("configure", settings={"threshold_ratio": 0.7})
    client.send("configure", settings={"enabled": False})
    assert client.send("status")["status"].items() >= {"threshold": 140_000, "enabled": False}.items()
    assert client.send("status", conversation="b")["status"]["threshold"] == 120_000
    client.send("configure", settings={"threshold_ratio": None})
    assert client.send("status")["status"].items() >= {"threshold": 120_000, "enabled": False}.items()


def test_a_snapshot_carries_a_conversation_to_another_server():
    old, new = Client(confirm="always"), Client(confirm="always")
    old.send("configure", settings={"language": "zh"})
    old.send("usage", tokens=152_000, window=200_000)
    snapshot = old.send("answered", ticket=1, answer="later", snapshot=True)["snapshot"]
    assert new.send("restore", snapshot=snapshot)["state"] == "warned"
    assert kinds(new.send("usage", 1, tokens=153_000, model="another")) == []
    assert new.send("usage", 2, tokens=162_000)["actions"][0]["text"] == "现在压缩对话吗？"


def test_the_status_says_why_the_threshold_is_what_it_is():
    client = Client(threshold_ratio=0.75)
    client.send("usage", tokens=1000, window=1_000_000, max_output=256_000, host_limit=678_464)
    assert client.send("status")["text"] == (
        "Context: 1,000 of 1,000,000 tokens (0%). Threshold: 542,771 of 1,000,000 tokens (54%), "
        "80% of the 678,464 at which the host compacts in mid-turn. "
        "Your threshold of 750,000 is not used, because it is not under 678,464."
    )


def line(**fields):
    return json.dumps({"conversation": "a", "at": 99, "type": "usage", "tokens": 190_000, **fields}).encode()


BAD_LINES = {
    "empty": (b"", "not JSON"),
    "not UTF-8": (line(conversation="X").replace(b"X", "对话".encode("gbk")), "UTF-8"),
    "lone surrogate": (line(conversation="\ud800"), "not JSON"),
    "not an object": (b"[1]", "must be an object"),
    "NaN": (line(at=float("nan")), "not JSON"),
    "infinite": (line().replace(b"99", b"1e999"), "not JSON"),
    "deep": (b"[" * 100_000 + b"]" * 100_000, "not JSON"),
    "deep in a field": (line(tokens="X").replace(b'"X"', b"[" * 1000 + b"]" * 1000), "tokens must be"),
    "deep id": (line(id="X").replace(b'"X"', b"[" * 1000 + b"]" * 1000), "id must be"),
    "too long": (line(model="x" * MAX_LINE), "longer than 1,048,576 bytes"),
    "no conversation": (b'{"type": "tick", "at": 1}', "conversation must be"),
    "no type": (b'{"conversation": "a", "at": 1}', "type"),
    "list as type": (line(type=["usage"]), "unknown type"),
    "no time": (b'{"conversation": "a", "type": "tick"}', "missing field 'at'"),
    "milliseconds": (line(at=1.8e12), "at must be a number of seconds"),
    "negative": (line(tokens=-1), "tokens must be a whole number"),
    "absurd": (line(tokens=10**30), "tokens must be a whole number"),
    "string": (line(tokens="5"), "tokens must be a whole number"),
    "boolean": (line(tokens=True), "tokens must be a whole number"),
    "misspelt": (line(windw=5), "did you mean 'window'?"),
    "bad model": (line(model=5), "model must be"),
    "bad flag": (line(snapshot="yes"), "snapshot must be"),
    "one task": (b'{"conversation": "a", "at": 1, "type": "tasks", "open": "x"}', "list of strings"),
    "percent": (
        b'{"conversation": "a", "at": 1, "type": "configure", "settings": {"threshold_ratio": 75}}',
        "did you mean 0.75?",
    ),
    "bad snapshot": (
        b'{"conversation": "a", "type": "restore", "snapshot": {"format": 9}}',
        "format must be 1",
    ),
}


@pytest.mark.parametrize("name", BAD_LINES)
def test_a_bad_line_names_its_fault_and_changes_nothing(name):
    bad, cause = BAD_LINES[name]
    client = Client()
    client.send("usage", tokens=1, window=200_000)
    before = client.send("configure", settings={}, snapshot=True)
    reply = client.raw(bad)
    assert list(reply) == ["error"]
    assert cause in reply["error"]
    assert len(reply["error"]) < 300
    assert client.send("configure", settings={}, snapshot=True) == before


def test_other_peoples_text_cannot_drive_a_terminal():
    client = Client(confirm="always")
    client.send("tasks", open=["\x1b[2Jone\ntwo‮", "x" * 500, *"abcde"])
    detail = client.send("usage", tokens=180_000, window=200_000)["actions"][1]["detail"]
    assert detail.endswith(f"Still open: [2Jone two; {'x' * 80}…; a; b; c; and 2 more.")
    client.send("answered", ticket=1, answer="yes")
    [report] = client.send("finished", ticket=2, outcome="nothing", detail="\x1b]0;hi\x07{0}")["actions"]
    assert report["text"].endswith("(]0;hi {0})")
