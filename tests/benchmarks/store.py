"""What a store costs and saves, on SQLite, and on PostgreSQL if IDLECOMPACT_POSTGRES is set.

- Workers: real processes take the turns of three conversations in rotation. The peer is one worker.
- Writes: calls of the store's `write`, with two workers taking turns of 10 steps alternately.
- Rotation: 10,000 conversations each compact once and are then visited again. Memory is the process's
  resident size, at the 2,000th and the last conversation.
- Time: the median turn with a store less the median without, beside the same difference for a LangGraph
  checkpointer on the same database. Its graph has one node that adds a 200-character message, and each
  thread holds at most 10 turns. Our record holds a summary of 4,000 characters. The four are interleaved.
"""

import os
import random
import statistics
import tempfile
import threading
import time
import uuid
from pathlib import Path

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

from idlecompact.adapters.history.store.interface import open_store
from tests.benchmarks.rows import row
from tests.store.cluster import Cluster, work
from tests.store.rig import App, Link

ROTATION = 10_000


def measure():
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/state.db"
        rows = [*rotation(url), *writes(url), *workers("SQLite", url)]
        with SqliteSaver.from_conn_string(f"{folder}/state.db") as saver:
            rows.append(added_time("SQLite", url, saver))
    if url := os.environ.get("IDLECOMPACT_POSTGRES"):
        rows += workers("PostgreSQL", url)
        with PostgresSaver.from_conn_string(url) as saver:
            saver.setup()
            rows.append(added_time("PostgreSQL", url, saver))
    return rows


def workers(database, url):
    alone = None
    for count in (1, 2, 8):
        dice = random.Random(0)
        with Cluster(url, count) as cluster:
            for conversation in "abc" * 25:
                cluster.turn(conversation, work(dice))
        talks = cluster.talks.values()
        assert not any(talk.world.faults for talk in talks)
        paid = sum(len(talk.world.summaries) for talk in talks)
        alone = alone or paid
        yield row(f"{database}, {count} workers: summaries", paid, alone, "1")
        yield row("... beside a turn", sum(talk.beside_a_turn() for talk in talks), None, "0 of them")


def writes(url):
    link, in_steps = Link(open_store(url)), 0
    apps = [App(name, store=link) for name in "ab"]
    for app in apps * 50:
        driver = app.chat("writes").driver
        with driver.turn():
            before = link.writes
            for tokens in range(1, 11):
                driver.make_room(tokens)
                driver.usage(tokens)
            in_steps += link.writes - before
    yield row("writes in a turn", link.writes / 100, None, "at most 2")
    yield row("writes in a step", in_steps / 1000, None, "0 of them")


def rotation(url):
    app, marks, paid, used = App("a", store=url, notify=None), [], 0, 0
    for number in range(ROTATION):
        app.turn(80, str(number))
        app.settle(str(number))
        paid += len(app.jobs)
        app.jobs.clear()
        if number == 1999:
            marks.append(footprint())
    for number in range(ROTATION):
        used += app.turn(20, str(number)) == "by a"
    marks.append(footprint())
    app.close()
    yield row(f"{ROTATION:,} in rotation: summaries used, of those paid for", used, paid, "1")
    yield row("... MB at the end, and after 2,000", marks[1][0], marks[0][0], "flat")
    yield row("... threads at the end, and after 2,000", marks[1][1], marks[0][1], "flat")


def footprint():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6, threading.active_count()


def added_time(database, url, saver):
    builder = StateGraph(MessagesState).add_node("model", lambda _: {"messages": [("ai", "word " * 40)]})
    builder.add_edge(START, "model")

    def ours(store):
        app = App("word " * 800, store=store, notify=None)
        return lambda name, first: (app.turn(80 if first else 20, name), app.settle(name))

    def theirs(checkpointer):
        graph, prompt = builder.compile(checkpointer), {"messages": [("user", "word " * 40)]}
        return lambda name, _: graph.invoke(prompt, {"configurable": {"thread_id": name}})

    sides = {turn: [] for turn in (ours(url), ours(None), theirs(saver), theirs(None))}
    for _ in range(30):
        name = uuid.uuid4().hex
        for number in range(10):
            for turn, times in sides.items():
                start = time.perf_counter()
                turn(name, number == 0)
                times += [1000 * (time.perf_counter() - start)] * (number > 0)
    stored, bare, checkpointed, plain = map(statistics.median, sides.values())
    return row(f"{database}: ms added to a turn, beside a checkpoint", stored - bare, checkpointed - plain)
