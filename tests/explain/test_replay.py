"""`idlecompact replay`."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idlecompact import InvalidInput, fsm
from idlecompact.explain import replay as replaying
from idlecompact.explain import sources, timeline
from idlecompact.explain.page import page
from idlecompact.fsm.events import EVENTS
from idlecompact.fsm.machine import Machine
from idlecompact.fsm.table import TABLE
from tests.explain.rig import FIXTURE, RESAVED, Recorder, edit, recording

TIMELINE = """\
Conversation "a": 5 events, 1 turn, 1 compaction
  From 1.0 s to 44.0 s.
  4.0 s  Compacted 152,000 → 50,000 tokens in 40 s. The context had passed the threshold of 150,000. \
It waited 1 s for the turn to end. It needed no question. It held nobody up.

  1.0 s  turn_started  (line 1)
      (settings: the defaults)
  2.0 s  usage 100,000 (50%)  (line 2)
      (threshold 150,000: the default; urgent 170,000, ceiling 190,000, window 200,000)
  3.0 s  usage 152,000 (76%)  (line 3)
      normal -> warned: the size is over the threshold
      warned -> scheduled: it is wanted, and nothing is in the way
      scheduled: a warning is due
      => warn tokens=152,000 window=200,000 plan=turn
  4.0 s  turn_ended at 152,000 tokens  (line 4)
      scheduled -> compacting: the agent is idle
      => compact ticket=1 reason=threshold
  44.0 s  finished ticket=1 outcome=compacted tokens=50,000  (line 5)
      compacting -> normal: the compaction succeeded
      => report kind=compacted tokens=152,000 after=50,000

Replayed 5 events in 1 conversation: no difference from the record.
"""


def test_the_timeline_gives_each_move_and_its_reason(cli, path):
    Recorder(path).episode()
    assert cli("replay", path) == (0, TIMELINE, "")


def test_a_journal_in_format_1_still_opens(cli):
    """The fixture is never written again: it stands for the journals that users already have."""
    status, out, err = cli("replay", FIXTURE)
    assert (status, err) == (0, "")
    assert out.endswith("Replayed 39 events in 3 conversations: no difference from the record.\n")
    rows = [json.loads(line) for line in FIXTURE.read_text(encoding="utf-8").splitlines()]
    assert len({row["event"]["type"] for row in rows}) == 13
    assert len({action["type"] for row in rows for action in row["actions"]}) == 9
    assert cli("simulate", FIXTURE)[0] == 0


def test_a_journal_in_format_2_opens_and_explains_trims_and_giving_way(cli):
    status, out, err = cli("replay", FIXTURE.with_name("format-2.jsonl"))
    assert (status, err) == (0, "")
    for told in (
        "a trim makes enough room",
        "it gives way to a prompt\n      => abort ticket=1 cause=prompt",
        "(the user stopped this turn, so it waits for the next)",
        "(this is the host's last turn, so nothing starts)",
        "(the prompt waits: this compaction does not give way)",
        "the summary must start again with the note",
        "the note is too long",
        "a restart cut it short again",
    ):
        assert told in out


def test_format_1_is_replayed_as_it_happened(cli):
    """Today's machine would count the second restart, report the failure, and withdraw before it warns."""
    status, out, _ = cli("replay", FIXTURE.with_name("format-1.changed.jsonl"))
    assert status == 0
    assert out.count("a restart cut the compaction short") == 2
    assert "=> warn tokens=900 window=1,000\n      => withdraw" in out
    assert not re.search("kind=failed|plan=|cause=", out)


def test_a_note_is_in_no_line_of_a_journal(cli, path):
    host = Recorder(path)
    host.send(fsm.TurnStarted)
    host.send(fsm.Requested, "model", None, "private")
    host.send(fsm.Requested, "user", None, "private too")
    assert host.send(fsm.TurnEnded)[0].note == "private too\nprivate"
    host.finish()
    assert "private" not in path.read_text()
    assert cli("replay", path)[0] == 0


def test_what_was_ignored_is_explained(cli, path):
    host = Recorder(path, threshold_ratio=0.99)
    host.episode()
    host.send(fsm.Usage, 152_000)
    host.send(fsm.Answered, 7, "yes")
    host.turn(151_000)
    host.send(fsm.Tasks, ["x"])
    out = cli("replay", path)[1]
    assert "tasks open=1  (line 11)\n      (a task is open)" in out
    assert "(settings: threshold_ratio=0.99)" in out
    assert "the setting of 198,000 is not under the ceiling" in out
    assert "(line 6)\n      (ignored: no turn has run since the compaction)" in out
    assert "(line 7)\n      (ignored: that ticket is not open)" in out
    assert "(line 9)\n      normal: the compaction left it over the threshold" in out


def test_conversations_are_kept_apart_and_can_be_picked(cli, path):
    one, two = Recorder(path, "one"), Recorder(path, "two")
    one.turn(152_000)
    two.turn(10_000, 20_000)
    one.finish()
    out = cli("replay", path)[1]
    assert re.findall("Conversation .*", out) == [
        'Conversation "one": 4 events, 1 turn, 1 compaction',
        'Conversation "two": 4 events, 1 turn, 0 compactions',
    ]
    assert "usage 20,000" not in out
    out = cli("replay", path, "--conversation", "two", "--all")[1]
    assert re.findall(r"line (\d)", out) == ["4", "5", "6", "7"]
    assert cli("replay", path, "--conversation", "three")[0] == 2


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda line: line["actions"].clear(), 'actions: recorded [], replayed [{"type":"warn"'),
        (lambda line: line["changed"].update(state="warned"), 'state: recorded "warned", replayed "sched'),
        (lambda line: line["changed"].pop("state"), 'state: recorded "normal", replayed "scheduled"'),
        (lambda line: line["event"].update(tokens=1), "tokens: recorded 152000, replayed 1"),
        (lambda line: line["settings"].update(threshold_ratio=0.9), 'replayed "normal"'),
    ],
)
def test_a_difference_is_pointed_out_once(cli, path, change, told):
    Recorder(path).episode()
    edit(path, 3, change)
    status, out, _ = cli("replay", path)
    assert status == 1
    assert told in out
    assert out.endswith(": 1 difference from the record, starting at journal.jsonl:3.\n")


def test_a_changed_table_shows_as_a_difference(cli, path, monkeypatch):
    Recorder(path).episode()
    silent = Machine([row for row in TABLE if row.why != "a warning is due"])
    monkeypatch.setattr(replaying, "trace", silent.trace)
    status, out, _ = cli("replay", path)
    assert status == 1
    assert "DIFFERENCE in actions" in out


def test_a_missing_line_is_noted(cli, path):
    Recorder(path).episode()
    edit(path, 3, b"")
    assert f"(line 4)\n      ({timeline.JUMP})" in cli("replay", path)[1]


@pytest.mark.parametrize("tail", [b'{"idlecompact_journal":1,"conver', b"\0" * 300], ids=["cut", "zeros"])
def test_a_cut_off_last_line_is_reported_and_the_rest_is_read(cli, path, tail):
    Recorder(path).episode()
    path.write_bytes(path.read_bytes() + tail)
    status, out, err = cli("replay", path)
    assert status == 0
    assert out == TIMELINE.replace("1 conversation:", "1 conversation, and skipped 1 line:")
    assert f"{path}:6: the line is cut off" in err


def test_a_line_that_follows_a_cut_without_a_break_is_recovered(cli, path):
    Recorder(path).episode()
    path.write_bytes(path.read_bytes()[:70] + path.read_bytes())
    status, out, err = cli("replay", path)
    assert (status, "Replayed 5 events" in out, ":1: the line is cut off" in err) == (0, True, True)


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_a_resaved_journal_gives_the_same_timeline(cli, path, resave):
    path.write_bytes(resave(FIXTURE.read_bytes()))
    got, clean = cli("replay", path), cli("replay", FIXTURE)
    assert (got[0], got[2]) == (0, "")
    assert re.sub(r"line \d+", "", got[1]) == re.sub(r"line \d+", "", clean[1])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (b"hello", "not JSON"),
        (b'{"idlecompact_journal":1,"conversation":"\xff"}', "not JSON in UTF-8"),
        (b"[" * 100_000, "not JSON"),
        (b"[1]", "a JSON object"),
        (b"{}", "not a journal's line"),
        (lambda line: line.update(idlecompact_journal=3), "a newer idlecompact"),
        (lambda line: line.pop("before"), "before must be an object"),
        (lambda line: line["event"].update(tokens=-1), "tokens must be"),
        (lambda line: line["before"].update(tasks=10**12), "a count of tasks"),
        (lambda line: line["settings"].update(wran=True), "did you mean 'warn'"),
    ],
    ids=range(10),
)
def test_a_bad_line_is_named_and_the_rest_is_read(cli, path, change, cause):
    Recorder(path).episode()
    edit(path, 2, change)
    status, out, err = cli("replay", path)
    assert status == 2
    assert err.startswith(f"idlecompact: {path}:2: ")
    assert cause in err
    assert "Replayed 4 events in 1 conversation, and skipped 1 line" in out


def test_other_files(cli, path):
    assert cli("replay", path)[0] == 2
    path.touch()
    assert cli("replay", path) == (0, "The journal holds no events.\n", "")
    status, out, err = cli("replay", recording(path, [1] * 50))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "nothing in the file is from a journal" in err


def test_nothing_in_a_journal_can_command_the_terminal(cli, path):
    hostile = "\x1b]0;x\x07\x9b2J\u202e\nfake"
    Recorder(path, hostile).episode()
    edit(path, 3, lambda line: line["changed"].update({hostile: hostile}))
    edit(path, 4, lambda line: line["settings"].update({hostile: 1}))
    _, out, err = cli("replay", path)
    assert "DIFFERENCE" in out
    assert all(line.isprintable() and not line.startswith("fake") for line in (out + err).split("\n"))


LINES = FIXTURE.read_text(encoding="utf-8").splitlines()
KEYS = sorted({*fsm.Snapshot().to_dict(), "type", "at", "open", "settings", "warn", "conversation", "event"})
VALUES = st.sampled_from([None, True, 0, -1, 1.5, 10**10, "", "paused", "compacting", [], [[]], {}, *EVENTS])


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.integers(1, len(LINES)),
    st.sampled_from([None, "event", "before", "changed", "settings"]),
    st.sampled_from(KEYS),
    VALUES,
)
def test_no_damaged_field_crashes_a_reader(tmp_path_factory, number, part, key, value):
    path = tmp_path_factory.getbasetemp() / "damaged.jsonl"
    path.write_bytes(FIXTURE.read_bytes())
    edit(path, number, lambda line: line.get(part, line).update({key: value}))
    result = replaying.replay(path)
    assert sum(len(each.steps) for each in result.conversations.values()) + len(result.bad_lines) == len(
        LINES
    )
    assert "<svg" in "".join(page(result))
    try:
        sources.load([path], print)
    except InvalidInput as error:
        assert str(error).startswith(f"{path}:{number}: ")  # noqa: PT017 - it need not raise
