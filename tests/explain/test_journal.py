"""Writing a journal: what it holds, how large it gets, and how it fails."""

import json
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs
import pytest

from idlecompact import Driver, fsm
from idlecompact.adapters.journal import Journal, open_journal, previous
from idlecompact.explain.replay import replay
from tests.explain.rig import RESAVED, WINDOW, Recorder

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits, locks or pipes")


def events(path):
    """How many events of each conversation there are, once all of them have replayed as recorded."""
    result = replay(path)
    assert not result.differing
    assert not result.bad_lines
    return {name: len(each.steps) for name, each in result.conversations.items()}


def python(code, *args):
    root = Path(__file__).parents[2]
    command = [sys.executable, "-c", code, *map(str, args)]
    return subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_one_object_for_every_spelling_of_a_path(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    journal = open_journal(path.name)
    assert journal is open_journal(path) is open_journal(f"./{path.name}")
    monkeypatch.chdir("/")
    Recorder(journal).episode()
    assert events(path) == {"a": 5}


def test_task_names_and_error_details_stay_out_and_replay_still_matches(path):
    host = Recorder(path)
    host.send(fsm.Tasks, ["secret one", "secret two"])
    host.send(fsm.Tasks, ["secret three", "secret four"])
    host.turn(185_000)
    host.send(fsm.Answered, 1, "yes")
    (report,) = host.send(fsm.Finished, 2, "nothing", None, "secret detail")
    assert report.detail == "secret detail"
    assert "secret" not in path.read_text()
    assert '"estimated_after":61666,"tasks":2' in path.read_text()
    assert events(path) == {"a": 7}


def test_the_driver_and_serve_need_one_setting(path):
    driver = Driver(lambda _: 40_000, window=WINDOW, journal=path, name="driver")
    with driver.turn():
        driver.usage(160_000)
    driver.settle()
    line = json.dumps({"conversation": "wire", "at": 1, "type": "usage", "tokens": 1})
    command = [sys.executable, "-m", "idlecompact", "serve", "--set", f"journal={path}"]
    subprocess.run(command, input=line.encode(), capture_output=True, check=True)
    assert events(path) == {"driver": 4, "wire": 1}


def test_odd_names_and_times_are_recorded(path):
    class Seconds(float):
        pass

    for name in ("line\nbreak\u2028", "half \ud800", "x" * 10**6):
        host = Recorder(path, name)
        event = fsm.Tick(Seconds(1.5))
        host.journal.record(name, host.snapshot, event, *fsm.step(host.snapshot, event))
    assert events(path) == {"line\nbreak\u2028": 1, "half \\ud800": 1, "x" * 1000: 1}


def test_it_replays_when_a_step_does_not_start_where_the_last_ended(path):
    host = Recorder(path)
    host.turn(100_000)
    stored = host.snapshot
    host.snapshot = attrs.evolve(stored, policy=fsm.Policy(threshold_ratio=0.4))  # another model
    host.turn(101_000)
    assert host.snapshot.state == "compacting"
    host.snapshot = stored  # restored
    host.turn(102_000)
    Recorder(path).episode()  # restarted with nothing
    assert events(path) == {"a": 14}
    assert [step.number for step in replay(path).conversations["a"].steps if step.jumped] == [7, 10]


def test_rotation_bounds_the_size_and_each_file_replays_alone(path):
    host = Recorder(Journal(path, max_bytes=10_000))
    host.work(40)
    assert sorted(path.parent.iterdir()) == [path, previous(path)]
    assert path.stat().st_size <= 10_000
    assert 9_000 < previous(path).stat().st_size <= 10_000
    steps = replay(path).conversations["a"].steps
    assert steps[-1].after.now == host.now
    assert not any(step.jumped for step in steps)
    older = previous(path).rename(path.with_name("older"))
    assert events(older)["a"] + events(path)["a"] == len(steps)


def test_memory_does_not_grow_with_conversations(path):
    journal = open_journal(path)
    tracemalloc.start()
    try:
        for number in range(3000):
            Recorder(journal, f"conversation {number}", threshold_tokens=1 + number % 3).send(fsm.Tick)
        kept = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/journal.py")])
    finally:
        tracemalloc.stop()
    assert sum(trace.size for trace in kept.traces) < 30_000


def test_threads_share_it(path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: [Recorder(path, name).episode() for _ in range(20)], "abcdefgh"))
    assert events(path) == dict.fromkeys("abcdefgh", 100)


WORKER = """
import pathlib, sys
from idlecompact.adapters.journal import Journal
from tests.explain.rig import Recorder
host = Recorder(Journal(pathlib.Path(sys.argv[1]), 600_000), sys.argv[2])
print(flush=True); input()
for _ in range(100): host.episode()
"""


@posix
def test_processes_append_and_rotate_together_and_lose_nothing(path):
    workers = [python(WORKER, path, name) for name in "abca"]
    for worker in workers:
        worker.stdout.readline()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda worker: worker.communicate("\n"), workers))
    assert previous(path).exists()
    assert events(path) == {"a": 1000, "b": 500, "c": 500}


@posix
def test_a_frozen_process_that_was_rotating_neither_blocks_nor_unbounds_it(path, caplog):
    import fcntl

    host = Recorder(Journal(path, max_bytes=1000))
    with path.open("a") as frozen:
        fcntl.flock(frozen, fcntl.LOCK_EX)
        host.work(400)
        assert 2**20 < path.stat().st_size < 2**20 + 2000
    assert len(caplog.records) == 1
    host.send(fsm.Tick)
    assert len(path.read_text().splitlines()) == 1


@pytest.mark.parametrize("first", [True, False])
def test_a_line_cut_anywhere_does_not_swallow_the_next(path, first):
    Recorder(path, "会话").send(fsm.Configure, {})
    line = path.read_bytes()
    for cut in range(1, len(line) - 1):
        path.write_bytes((b"" if first else line) + line[:cut])
        Recorder(path, "next").send(fsm.Tick)
        result = replay(path)
        assert [(bad.number, bad.cut_off) for bad in result.bad_lines] == [(2 - first, True)], cut
        assert result.conversations["next"].steps[0].number == 3 - first


FOREIGN = [b"notes", b'{"t": 0, "kind": "user"}\n', b'{\n  "a": 1\n}\n', b"\n" * 5000 + b"x", b"\0" * 64]


@pytest.mark.parametrize("content", [*FOREIGN, b'# see {"idlecompact_journal":1}\n'], ids=range(6))
def test_another_file_is_neither_written_nor_rotated(path, content, caplog):
    path.write_bytes(content)
    Recorder(Journal(path, max_bytes=1)).episode()
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: content}
    assert ["not a journal" in message for message in caplog.messages] == [True]


def test_rotation_does_not_replace_another_file(path, caplog):
    previous(path).write_text("notes")
    Recorder(Journal(path, max_bytes=2000)).work(5)
    assert previous(path).read_text() == "notes"
    assert path.stat().st_size <= 2000
    assert "journal.jsonl.1 is not a journal" in caplog.text
    assert events(path)["a"] > 1


def test_a_file_put_in_its_place_is_noticed(path):
    host = Recorder(path)
    host.episode()
    path.write_text("notes")
    host.episode()
    assert path.read_text() == "notes"
    path.unlink()
    host.episode()
    assert events(path) == {"a": 5}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_it_appends_to_a_journal_that_an_editor_saved(path, resave):
    Recorder(path).episode()
    path.write_bytes(resave(path.read_bytes()))
    Recorder(path).episode()
    assert events(path) == {"a": 10}


def test_an_unwritable_path_warns_once_fails_no_turn_and_recovers(tmp_path, caplog):
    blocker = tmp_path / "logs"
    blocker.write_text("a file where the folder should be")
    path = blocker / "new" / "journal.jsonl"
    driver = Driver(lambda _: 40_000, window=WINDOW, journal=path, name="a")
    with driver.turn():
        driver.usage(160_000)
    driver.settle()
    assert driver.snapshot.left == 40_000
    assert [(each.name, each.levelname) for each in caplog.records] == [("idlecompact", "WARNING")]
    assert str(path) in caplog.text
    blocker.unlink()
    with driver.turn():
        driver.usage(41_000)
    assert events(path) == {"a": 3}
    assert len(caplog.records) == 1


@posix
@pytest.mark.parametrize("make", ["mkfifo", "mkdir"])
def test_what_is_not_a_file_is_refused_without_blocking(path, make, caplog):
    getattr(os, make)(path)
    Recorder(path).episode()
    assert len(caplog.records) == 1


FULL_DISK = """
import logging, pathlib, resource, sys
from tests.explain.rig import Recorder
logging.basicConfig(stream=sys.stdout, format="%(name)s %(levelname)s")
host, roomy = Recorder(pathlib.Path(sys.argv[1])), resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (500, roomy[1]))
host.episode()
resource.setrlimit(resource.RLIMIT_FSIZE, roomy)
host.episode()
"""


@posix
def test_a_full_disk_warns_once_and_it_recovers(path):
    """The kernel's limit on file size acts as a full disk does: a short write, then errors."""
    child = python(FULL_DISK, path)
    assert child.communicate()[0] == "idlecompact WARNING\n"
    assert child.returncode == 0
    result = replay(path)
    assert [(bad.number, bad.cut_off) for bad in result.bad_lines] == [(2, True)]
    assert [step.number for step in result.conversations["a"].steps] == [1, 3, 4, 5, 6, 7]
    assert not result.differing
