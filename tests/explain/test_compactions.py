"""Why did it compact? `idlecompact replay --json`."""

import json
import tracemalloc

import pytest

from idlecompact import fsm
from idlecompact.explain import lines
from tests.explain.rig import FIXTURE, WINDOW, Recorder


@pytest.fixture
def found(cli, path):
    def compactions():
        status, out, _ = cli("replay", "--json", path)
        assert status == 0
        return json.loads(out)["conversations"][0]["compactions"]

    return compactions


def test_the_cause_is_gathered_from_earlier_steps(found, cli, path):
    host = Recorder(path)
    host.send(fsm.Tasks, ["a task"])
    host.turn(152_000)
    host.send(fsm.TurnStarted, after=100)
    host.send(fsm.Tasks, [], after=9)
    host.send(fsm.TurnEnded, after=5)
    host.send(fsm.Answered, 1, "yes", after=20)
    host.send(fsm.Prompted, after=10)
    host.finish()
    assert found() == [
        {
            "at": 138,
            "wanted_at": 3,
            "why": "threshold",
            "tokens": 152_000,
            "threshold": 150_000,
            "waited_for": {"tasks": 110, "turn": 5, "answer": 20},
            "approved_by": "user",
            "outcome": "compacted",
            "after": 50_000,
            "seconds": 50,
            "held_up": 40,
        }
    ]
    out = cli("replay", path)[1]
    assert "20 s for an answer. The user said yes. It held a prompt up for 40 s." in out
    assert "nobody to ask" not in out


def test_each_attempt_has_its_own_outcome(found, path):
    host = Recorder(path)
    host.turn(152_000)
    host.send(fsm.Finished, 1, "failed")
    host.send(fsm.Tick, after=30)
    host.send(fsm.Prompted, after=5)
    host.send(fsm.TurnStarted)
    host.send(fsm.Usage, 195_000, WINDOW)
    host.send(fsm.Paused)
    host.finish()
    host.send(fsm.CompactedElsewhere)
    assert [(each["why"], each["outcome"], each["held_up"]) for each in found()] == [
        ("threshold", "failed", 0),
        ("threshold", "prompt", 0),
        ("rescue", "compacted", 40),
        ("elsewhere", "compacted", None),
    ]
    assert found()[1]["waited_for"] == {"retry": 30}


def test_a_turn_that_starts_as_it_ends_was_waiting(cli, path):
    host = Recorder(path)
    host.episode()
    host.send(fsm.TurnStarted, after=0)
    host.send(fsm.Closed)
    out = cli("replay", path)[1]
    assert "It held a prompt up for 40 s at most." in out
    assert "is gone" not in out


@pytest.mark.parametrize("journal", sorted(FIXTURE.parent.glob("format-*.jsonl")), ids=lambda path: path.name)
def test_every_stored_compaction_is_listed(cli, journal):
    listed = [
        each
        for one in json.loads(cli("replay", "--json", journal)[1])["conversations"]
        for each in one["compactions"]
    ]
    text = journal.read_text(encoding="utf-8")
    assert len(listed) == text.count('"type":"compact"') + text.count('"type":"compacted_elsewhere"')


def test_a_new_journal_is_its_owners_alone(tmp_path):
    Recorder(path := tmp_path / "new/journal.jsonl").episode()
    assert [each.stat().st_mode & 0o077 for each in (path, path.parent)] == [0, 0]


@pytest.mark.parametrize("command", ["replay", "simulate"])
def test_a_line_past_the_limit_is_refused_without_being_read(cli, path, command):
    with path.open("wb") as file:
        file.truncate(10 * lines.MAX_LINE)
    tracemalloc.start()
    status, _, err = cli(command, path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (status, "journal.jsonl:1: the line is longer than 67,108,864 characters" in err) == (2, True)
    assert peak < 3 * lines.MAX_LINE
