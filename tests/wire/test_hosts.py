"""What the wire does for a coding agent's plugin: the command, the flags, one settings file, and memory."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from idlecompact import InvalidInput
from idlecompact.adapters.wire.server import Server
from tests.wire.test_requests import Client, kinds

OVER = {"tokens": 152_000, "window": 200_000}
READINGS = [{"type": "tasks", "open": []}, {"type": "usage", **OVER}]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.delenv("IDLECOMPACT_CONFIG", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    (tmp_path / "idlecompact").mkdir()
    return tmp_path / "idlecompact"


def start(conversation="a", **opened):
    """A new process, as after a restart."""
    client = Client()
    client.server = Server.for_host("test")
    assert client.send("opened", conversation=conversation, **opened)["actions"] == []
    return client


def turn(client, at=0, conversation="a"):
    client.send("turn_started", at, conversation)
    client.send("usage", at, conversation, **OVER)
    return client.send("turn_ended", at, conversation)


@pytest.mark.parametrize("text", ["", " Status ", "off"])
def test_looking_or_turning_it_off_starts_nothing(text):
    reply = start().send("command", text=text, readings=READINGS)
    assert (reply["ok"], reply["actions"], reply["state"]) == (True, [], "normal")
    assert "152,000" in reply["text"]


@pytest.mark.parametrize("text", ["soon", "off now", "status please"])
def test_an_unknown_word_gets_the_usage(text):
    reply = start().send("command", text=text)
    assert (reply["ok"], "now, stop, off or on" in reply["text"]) == (False, True)


def test_now_starts_one_compaction_with_the_note():
    reply = start().send("command", text="NOW keep the\nAPI", readings=READINGS)
    [compact] = [action for action in reply["actions"] if "ticket" in action]
    assert (reply["ok"], compact["type"], compact["note"]) == (True, "compact", "keep the API")


@pytest.mark.parametrize("word", ["stop", "off"])
def test_stop_and_off_end_a_running_compaction(word):
    client = start()
    assert not client.send("command", text="stop")["ok"]
    turn(client)
    reply = client.send("command", text=word)
    assert (kinds(reply), reply["state"]) == (["abort"], "warned")
    assert reply["text"].startswith("The compaction was stopped")


@pytest.mark.parametrize("readings", [{}, [{"type": "closed"}], [{"type": "usage", "tokens": -1}]])
def test_a_command_with_a_bad_reading_changes_nothing(readings):
    client = start()
    assert "error" in client.send("command", text="off", readings=readings)
    assert client.send("status")["status"]["enabled"]


def test_the_flags():
    client = start()
    client.send("turn_started")

    def flags(tokens):
        reply = client.send("usage", tokens=tokens, window=200_000)
        return [name for name in ("over", "due", "veto") if reply[name]]

    assert [flags(0), flags(1000)] == [[], ["veto"]]
    assert [flags(190_000), flags(190_001)] == [["over", "due", "veto"], ["over", "due"]]
    client.send("command", text="off")
    assert flags(160_000) == ["over"]


def test_a_subagent_is_not_compacted_or_remembered(home):
    assert turn(start(subagent=True))["actions"] == []
    assert not (home / "test").exists()


def test_later_survives_a_restart_and_a_branch_and_yields_to_new_settings(home):
    (home / "settings.toml").write_text('confirm = "always"')
    client = start()
    client.send("answered", ticket=turn(client)["actions"][0]["ticket"], answer="later")
    client.send("closed")
    assert turn(start())["state"] == "warned"
    assert turn(start("b", parent="a"), conversation="b")["state"] == "warned"
    assert kinds(turn(start("c"), conversation="c")) == ["ask"]
    (home / "settings.toml").write_text("threshold_tokens = 170_000")
    assert start().send("status", readings=READINGS)["status"]["state"] == "normal"


def test_a_compaction_that_kills_its_host_is_soon_given_up():
    started = [kinds(turn(start(), at)) == ["compact"] for at in range(0, 8000, 1000)]
    assert started[:2] == [True, True]
    assert not started[-1]


def test_ordinary_turns_write_nothing_and_a_record_is_the_owners_alone(home):
    client = start()
    client.send("turn_started")
    client.send("usage", tokens=1000, window=200_000)
    client.send("turn_ended", stopped=True)
    assert not (home / "test").exists()
    client.send("command", text="off")
    [record] = (home / "test").iterdir()
    assert stat.S_IMODE(record.stat().st_mode) == 0o600


def test_format_1_opens_and_a_damaged_record_starts_afresh(home, caplog):
    start().send("command", text="off")
    [record] = (home / "test").iterdir()
    shutil.copy(Path(__file__).with_name("format-1.json"), record)
    status = start().send("status")["status"]
    assert (status["enabled"], status["tokens"]) == (False, 152_000)
    record.write_text('{"format": 1')
    assert start().send("status")["status"]["enabled"]
    assert "starting afresh" in caplog.text


def test_only_our_own_old_records_are_swept(home):
    start().send("command", text="off")
    (home / "test/notes.json").touch()
    for file in (old := set((home / "test").iterdir())):
        os.utime(file, (0, 0))
    start("b").send("command", conversation="b", text="off")
    assert {file.name for file in old if file.exists()} == {"notes.json"}


def test_a_folder_that_cannot_be_written_costs_only_the_memory(home):
    (home / "test").touch()
    assert "is off" in start().send("command", text="off")["text"]


def test_the_hosts_language_counts_unless_the_user_has_set_one(home):
    client = start()
    assert client.send("host", language="zh-CN") == {"language": "zh"}
    assert client.send("status")["status"]["language"] == "zh"
    (home / "settings.toml").write_text('language = "en"')
    assert start().send("host", language="zh-CN") == {"language": "en"}


def test_a_host_never_pauses_and_is_told_once_of_a_threshold_that_cannot_be_met(home):
    (home / "settings.toml").write_text("threshold_tokens = 195_000\n[models.m]\nrescue = true")
    client = start()
    client.send("turn_started")
    replies = [client.send("usage", tokens=199_000, window=200_000, model="m") for _ in range(2)]
    assert [kinds(reply) for reply in replies] == [["report", "warn"], []]


def test_a_named_settings_file_must_exist(monkeypatch, home):
    monkeypatch.setenv("IDLECOMPACT_CONFIG", str(home / "other.toml"))
    with pytest.raises(FileNotFoundError):
        start()
    (home / "other.toml").write_text("colour = 1")
    with pytest.raises(InvalidInput, match="colour"):
        start()
