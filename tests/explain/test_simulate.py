"""`idlecompact simulate`. The small cases are worked by hand from the method in docs/simulate.md."""

import json
import statistics
from math import inf

import pytest

from idlecompact import fsm
from idlecompact.adapters.journal import Journal, previous
from idlecompact.explain import peers, simulation, sources, workload
from idlecompact.explain.workload import Conversation, Turn
from idlecompact.fsm.machine import Machine
from idlecompact.fsm.table import TABLE
from tests.explain.rig import RESAVED, Recorder, edit, recording


@pytest.fixture
def rows(cli):
    """Each policy's compactions, interruptions and waiting."""

    def run(*args):
        status, out, err = cli("simulate", "--json", *args)
        assert (status, err) == (0, "")
        results = json.loads(out)["results"]
        return {
            row["key"]: (row["compactions"], row["interruptions"], row["wait_seconds"]) for row in results
        }

    return run


def load(*paths):
    return sources.load(paths, pytest.fail)


def totals(*turns, contender=peers.DEFAULT):
    return simulation.simulate([Conversation(40_000, list(turns))], [contender])[contender]


def test_a_crossing_waits_for_idle_and_an_urgent_one_keeps_the_user_waiting(rows, path):
    found = rows(recording(path, [30_000, 100_000, 175_000], [176_000], pause=45))
    assert found["default"] == (1, 0, 15)
    assert found["goose"] == (1, 1, 60)
    assert found["codex"] == found["pi"] == found["at-0.9"] == (0, 0, 0)
    assert rows(path, "--compaction-seconds", 100)["default"] == (1, 0, 55)
    assert rows(path, "--window", 1_000_000)["default"] == (0, 0, 0)


def test_it_gives_way_twice_and_then_the_user_waits():
    found = totals(Turn([0, 60_000, 60_000], 45), Turn([0], 30), Turn([0], 20), Turn([0]))
    assert (found.called_off, found.compactions, found.wait_seconds) == (2, 1, 40)


def test_a_trim_spares_the_turn_and_the_summary_then_reads_more_than_the_window():
    turns = Turn([0, 80_000], 100), Turn([0, 71_000, 30_000], 100), Turn([0])
    assert totals(*turns, contender=peers.NO_TRIM).interruptions == 1
    found = totals(*turns)
    assert (found.trims, found.interruptions, found.compactions) == (1, 0, 1)
    assert found.wait_seconds == 120 - 100
    assert found.tokens_sent // 1000 == 40 + 120 + 120 + 143 + 173 + 221 + 72


def test_a_long_turn_is_rescued_and_pi_compacts_between_steps(rows, path):
    found = rows(recording(path, [30_000, 100_000, 170_000, 185_000]))
    assert (found["default"], found["pi"]) == ((1, 0, 0), (1, 1, 60))
    assert rows(recording(path, [30_000, 100_000, 170_000, 195_000]))["default"] == (1, 1, 60)


def test_a_compaction_before_the_first_step_is_a_wait_but_no_interruption(rows, path):
    assert rows(recording(path, [30_000, 100_000, 140_000], [195_000]))["goose"] == (1, 0, 60)


@pytest.mark.parametrize(
    ("growth", "seconds", "expected"),
    [(1_000, 59, (0, 0, 0)), (1_000, 60, (1, 1, 0)), (30_000, 45, (1, 1, 15))],
    ids=["not ready", "ready", "it must wait at 95%"],
)
def test_a_summary_in_the_background(growth, seconds, expected):
    turn = Turn([0, 80_000, 41_000, growth], seconds=[1, 1, seconds, 1])
    found = totals(turn, contender=peers.PEERS[-1])
    assert (found.compactions, found.interruptions, found.wait_seconds) == expected


def test_the_cost_counts_the_cache_and_its_expiry():
    warm, cold = (totals(Turn([0], pause), Turn([10_000])).cost for pause in (300, 301))
    assert warm == pytest.approx(40_000 * 1.25 + 40_000 * 0.1 + 10_000 * 1.25)
    assert cold == pytest.approx(40_000 * 1.25 + 50_000 * 1.25)


def test_the_cost_counts_a_summary_that_was_called_off():
    growth = [0, 60_000, 60_000]
    whole, called_off = (totals(Turn(growth, pause)).cost for pause in (60, 15))
    steps = 160_000 * 1.25 + (40_000 + 100_000) * 0.1
    assert whole == pytest.approx(steps + 160_000 * 0.1 + 5_000 * 5)
    assert called_off == pytest.approx(steps + 160_000 * 0.1 + 5_000 * 5 / 4)


def test_a_trim_breaks_the_cache_and_its_originals_are_read_at_full_price():
    found = totals(Turn([0, 80_000], 1), Turn([71_000]))
    steps = 120_000 * 1.25 + 40_000 * 0.1 + (40_000 * 0.1 + 103_000 * 1.25)
    assert found.cost == pytest.approx(steps + 191_000 + 5_000 * 5)


def test_dsh_is_compared_at_its_own_window_on_all_conversations_end_to_end(cli, path):
    for name in "ab":
        recording(path.with_name(f"{name}.jsonl"), [30_000, 230_000, 430_000])
    alone, with_us = json.loads(cli("simulate", "--json", path.parent)[1])["dsh_results"]
    assert (alone["compactions"], alone["interruptions"]) == (1, 1)
    assert (with_us["compactions"], with_us["interruptions"]) == (1, 1)
    recording(path.with_name("b.jsonl"), [30_000, 230_000], [330_000])
    alone, with_us = json.loads(cli("simulate", "--json", path.parent)[1])["dsh_results"]
    assert (alone["wait_seconds"], with_us["wait_seconds"]) == (60, 0)


def test_growth_is_the_rise_between_steps(path):
    recording(path, [30_000, 32_000.0, 31_000, 0, 31_500], [None, 50_000, 50_100], pause=7)
    assert load(path) == [
        Conversation(30_000, [Turn([0, 2_000, 0, 500], 7, [5, 5, 5, 10]), Turn([0, 100], inf, [10, 5])])
    ]


def test_the_real_machine_decides(rows, path, monkeypatch):
    recording(path, [30_000, 100_000, 165_000])
    monkeypatch.setattr(fsm, "step", Machine([row for row in TABLE if row.why != "the agent is idle"]).step)
    assert rows(path)["default"] == (0, 0, 0)


def test_a_journal_gives_the_growth_of_each_conversation(path):
    one, two = Recorder(path, "one"), Recorder(path, "two")
    one.turn(100_000, 152_000)
    two.send(fsm.TurnStarted)
    two.send(fsm.Usage, 9_000, 32_000, None, None, True)  # projected, then measured
    two.send(fsm.Usage, 10_000)
    two.send(fsm.Usage, 11_000, None, None, None, True)  # never measured
    two.send(fsm.Usage, 11_200, None, None, None, True)  # what the turn leaves: not a step
    two.send(fsm.TurnEnded)
    two.send(fsm.Usage, 11_500)  # at idle: not a step
    one.finish()
    one.send(fsm.Usage, 152_000)  # stale
    one.turn(160_000, 161_000, pause=9)
    two.turn(pause=4)
    two.send(fsm.Usage, 13_000, 32_000)  # the only reading of its turn
    assert load(path) == [
        Conversation(100_000, [Turn([0, 52_000], 50, [1, 1]), Turn([0, 1_000], inf, [1, 1])], 200_000),
        Conversation(10_000, [Turn([0, 1_000], 5, [2, 2]), Turn([2_000], inf, [2])], 32_000),
    ]


def test_a_name_used_again_carries_on_only_if_its_history_did(path):
    for sizes in ([30_000, 40_000], [41_000], [20_000, 25_000]):
        host = Recorder(path)
        host.turn(*sizes)
        host.send(fsm.Closed)
    growth = [[turn.growth for turn in each.turns] for each in load(path)]
    assert growth == [[[0, 10_000], [1_000]], [[0, 5_000]]]


def test_each_file_counts_once_and_a_rotated_part_joins_its_journal(path):
    Recorder(Journal(path, max_bytes=3000)).turn(*range(1000, 11_000, 1000))
    other = recording(path.with_name("other.jsonl"), [5, 6])
    path.with_name("README.md").write_text("not data")
    found = load(path.parent, previous(path), other)
    assert [each.turns[0].growth for each in found] == [[0] + [1000] * 9, [0, 1]]


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
@pytest.mark.parametrize("kind", ["recording", "journal"])
def test_a_resaved_file_gives_the_same_result(cli, path, kind, resave):
    if kind == "journal":
        Recorder(path).work(20)
    else:
        recording(path, [30_000, 100_000, 165_000], [166_000])
    clean = cli("simulate", path)
    path.write_bytes(resave(path.read_bytes()))
    assert cli("simulate", path) == clean == (0, clean[1], "")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"t,kind,tokens", "not JSON"),
        (b'{"t": NaN, "kind": "user"}', "not JSON"),
        (b"7", "a JSON object"),
        (b'{"kind": "user"}', "t must be"),
        (b'{"t": 1, "kind": "stop"}', "kind must be"),
        (b'{"t": 1, "kind": "step"}', "tokens must be"),
        (b'{"t": 1, "kind": "step", "tokens": "1,000"}', "tokens must be"),
        (b'{"t": 1, "kind": "step", "tok', "cut off"),
    ],
)
def test_a_bad_line_stops_it_and_is_named(cli, path, line, cause):
    edit(recording(path, [1, 2, 3]), 3, line)
    status, out, err = cli("simulate", path.parent)
    assert (status, out) == (2, "")
    assert err.startswith(f"idlecompact: {path}:3: ")
    assert cause in err


@pytest.mark.parametrize("kind", ["recording", "journal"])
def test_a_cut_off_last_line_is_reported_and_the_rest_is_read(cli, path, kind):
    Recorder(path).turn(1, 2) if kind == "journal" else recording(path, [1, 2])
    path.write_bytes(path.read_bytes()[:-10])
    status, out, err = cli("simulate", path)
    assert status == 0
    assert "1 turn, 2 steps" in out
    assert f"{path}:4: the line is cut off" in err


@pytest.mark.parametrize(
    ("args", "told"),
    [
        (["--threshold", 75], "did you mean 0.75?"),
        (["--threshold", 0.95], "under the ceiling"),
        (["--window", 0], "--window must be"),
        (["--compaction-seconds", "nan"], "--compaction-seconds must be"),
        (["."], "no .jsonl file"),
        (["empty"], "nothing to simulate"),
        (["missing"], "missing"),
    ],
)
def test_bad_arguments(cli, tmp_path, monkeypatch, args, told):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").touch()
    status, _, err = cli("simulate", *args)
    assert status == 2
    assert told in err


def test_the_synthetic_workload_is_seeded_and_says_what_it_is(cli):
    first, again, other = (cli("simulate", "--conversations", 3, "--seed", seed)[1] for seed in (1, 1, 2))
    assert first == again
    assert first.splitlines()[5:] != other.splitlines()[5:]
    assert first.startswith("A simulation, not a measurement: 3 conversations, 90 turns")


def test_the_synthetic_workload_has_the_percentiles_of_real_ones():
    turns = [turn for each in workload.synthetic(500, 0, 200_000) for turn in each.turns]
    samples = {
        workload.GROWTH: [growth for turn in turns for growth in turn.growth],
        workload.STEPS: [len(turn.growth) for turn in turns],
        workload.STEP_SECONDS: [seconds for turn in turns for seconds in turn.seconds],
        workload.PAUSE: [turn.pause for turn in turns if turn.pause < inf],
    }
    for wanted, sample in samples.items():
        cuts = statistics.quantiles(sample, n=100)
        assert (cuts[49], cuts[89], cuts[98]) == pytest.approx(wanted, rel=0.2)


def test_the_default_interrupts_far_less_than_a_fixed_trigger(rows):
    found = rows("--threshold", 0.75, "--conversations", 40)
    (compactions, interruptions, wait), fixed = found["default"], found["goose"]
    assert compactions <= 1.15 * fixed[0]
    assert 0 < interruptions <= fixed[1] / 4
    assert wait <= fixed[2] / 3


def test_a_terminal_gets_a_progress_bar(cli, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    _, out, err = cli("simulate", "--conversations", 2, "--json")
    assert "Simulating" in err
    assert json.loads(out)["simulation"] is True
