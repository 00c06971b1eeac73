"""Real processes on SQLite and PostgreSQL, under the promise monitor and the history checker."""

import os
import random
import signal
import subprocess
import sys
import time
import uuid

from tests.store.cluster import Cluster, work


def test_three_workers_pay_for_the_summaries_that_one_does(url):
    paid = []
    for workers in (1, 3):
        dice = random.Random(1)
        with Cluster(url, workers) as cluster:
            for conversation in "aab" * 14:
                cluster.turn(conversation, work(dice))
        for talk in cluster.talks.values():
            talk.world.checker.finish()
            assert (talk.world.faults, talk.beside_a_turn(), talk.monitored()) == ([], 0, 1)
        paid.append([len(talk.world.summaries) for talk in cluster.talks.values()])
    assert paid[0] == paid[1]
    assert min(paid[0]) > 0


def test_workers_are_killed_and_frozen_at_random(url):
    dice, frozen = random.Random(int(os.environ.get("SEED", 1))), []
    with Cluster(url, 3, lease=2) as cluster:
        for how in (signal.SIGKILL, signal.SIGSTOP) * 3:
            for _ in range(dice.randrange(2, 9)):
                cluster.turn("a", work(dice))
            [talk] = cluster.talks.values()
            worker, in_summary, paid = None, dice.random() < 0.6, len(talk.world.summaries)
            while not worker or (in_summary and len(talk.world.summaries) == paid):
                worker = cluster.start_turn("a", work(dice))
                if in_summary:
                    assert worker.jobs.recv() == "done"
                time.sleep(dice.uniform(0, 0.03))
            cluster.strike(worker, how)
            cluster.turn("a", work(dice))
            if how == signal.SIGSTOP:
                os.kill(worker.process.pid, signal.SIGCONT)
                frozen.append(worker)
        for _ in range(5):
            cluster.turn("a", work(dice))
    talk.world.checker.finish()
    assert (talk.world.faults, talk.beside_a_turn()) == ([], 0)
    assert talk.monitored() > 0
    assert [worker.process.exitcode for worker in frozen + cluster.workers] == [0] * 6


ONE_TURN = """
import sys
from tests.store.rig import App
url, name, tokens = sys.argv[1:]
app = App(tokens, store=url)
if tokens == "81":  # it leaves in the middle of its summary
    app.may_finish.clear()
print(app.turn(int(tokens), name, last=tokens == "82", timeout=20))
if tokens != "81":
    app.settle()
"""


def test_a_process_per_turn_leaves_its_summary_for_the_next_unless_the_turn_is_the_last(url):
    command = [sys.executable, "-c", ONE_TURN, url, uuid.uuid4().hex]
    used = [subprocess.check_output([*command, size], text=True) for size in ("81", "80", "82", "30")]
    assert used == ["None\n", "None\n", "by 80\n", "by 80\n"]
