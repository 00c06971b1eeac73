"""Restarts and other workers, with real processes and real databases."""

import json
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


class Worker:
    def __init__(self, process):
        self.process = process

    def __call__(self, *command):
        print(json.dumps(command), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def turn(self, thread, word, tokens=0):
        self("begin", thread, word, tokens)
        return self("end")

    def fill_and_hold(self, thread):
        """Three turns, after which a compaction is running and held up."""
        self("hold", "summariser")
        for word in "123":
            self.turn(thread, word, 26_000)
        assert self("reached", "summariser")

    def finish_compaction(self):
        self("release", "summariser")
        assert self("settle")


@contextmanager
def worker(url):
    command = [sys.executable, "-m", "tests.langchain.worker", str(url)]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as p:
        try:
            started = Worker(p)
            assert started("settle")
            yield started
        finally:
            p.kill()


def conversation(words):
    """Every prompt and answer up to the last prompt, in order."""
    return [f"{kind}_{word}" for word in words for kind in ("said", "heard")][:-1]


@pytest.mark.parametrize("how", ["killed", "exits"])
def test_a_process_that_ends_in_mid_compaction_loses_nothing(tmp_path, how):
    with worker(tmp_path / "db") as first:
        first.fill_and_hold("t")
        if how == "exits":  # with the summariser still hanging
            first.process.stdin.close()
            assert first.process.wait(60) == 0
    with worker(tmp_path / "db") as second:
        assert second("status", "t")["state"] == "compacting"
        assert second.turn("t", "4") == {"words": conversation("1234"), "summarised": False}
        assert second("settle")
        assert second.turn("t", "5") == {"words": conversation("12345"), "summarised": True}


@pytest.fixture(scope="module")
def workers():
    if not (url := os.environ.get("IDLECOMPACT_POSTGRES")):
        why = "needs PostgreSQL: export IDLECOMPACT_POSTGRES=$(.ci/postgres start DIR)"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(why)
    import psycopg

    with psycopg.connect(url, autocommit=True) as admin:
        schema = f"test_{uuid.uuid4().hex}"  # tests may run in parallel
        admin.execute(f"create schema {schema}")
        url += f"{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}"
        with worker(url) as a, worker(url) as b:
            yield a, b
        admin.execute(f"drop schema {schema} cascade")


@pytest.fixture
def thread():
    return uuid.uuid4().hex


@pytest.mark.parametrize("then", [0, 1], ids=["back-on-a", "on-b"])
@pytest.mark.parametrize("first", ["compaction", "turn", "turn-and-its-compaction"])
def test_a_turn_on_one_worker_during_a_compaction_on_another(workers, thread, first, then):
    a, b = workers
    a.fill_and_hold(thread)
    b("hold", "model")
    b("hold", "summariser")
    b("begin", thread, "4", 0)
    assert b("reached", "model")
    if first == "compaction":
        a.finish_compaction()
    b("release", "model")
    assert b("end")["words"] == conversation("1234")
    for each in (b, a) if first == "turn-and-its-compaction" else (a, b):
        each.finish_compaction()
    assert workers[then].turn(thread, "5") == {"words": conversation("12345"), "summarised": True}
    assert workers[1 - then].turn(thread, "6") == {"words": conversation("123456"), "summarised": True}


def test_a_summary_that_comes_after_the_history_has_moved_on(workers, thread):
    a, b = workers
    a.fill_and_hold(thread)
    for word in "4567":
        b.turn(thread, word, 15_000)
        assert b("settle")
    a.finish_compaction()
    assert a.turn(thread, "8")["words"] == conversation("12345678")
    assert a("settle")
    assert b.turn(thread, "9")["words"] == conversation("123456789")
    assert b("settle")


def test_one_workers_summary_is_used_by_the_other(workers, thread):
    a, b = workers
    a.fill_and_hold(thread)
    a.finish_compaction()
    assert b.turn(thread, "4") == {"words": conversation("1234"), "summarised": True}


def test_a_request_on_a_worker_that_has_not_seen_the_thread(workers, thread):
    a, b = workers
    for word in "12":
        a.turn(thread, word, 10_000)
    assert b("status", thread) == a("status", thread)
    assert b("request", thread) == {"ok": True, "status": "scheduled"}
    assert b("settle")
    assert a.turn(thread, "3") == {"words": conversation("123"), "summarised": True}
