"""Real worker processes that share a store. Each runs the adapter for plain message lists.

This process is their provider, their browser and their witness. It holds each history, plays the scripted
model under the history checker, and notes every step of every machine.
"""

import itertools
import multiprocessing
import os
import signal
import threading
import time
import uuid
from collections import defaultdict
from contextlib import suppress

from idlecompact import Policy, Snapshot
from idlecompact.adapters.driver.driver import steady_time
from idlecompact.adapters.history.store import engine
from idlecompact.adapters.messages import IdleCompact
from idlecompact.testing import Step, World
from tests.proof.monitor import Monitor
from tests.providers.chat import Chat

WINDOW = 8000
WORK = {"type": "function", "function": {"name": "work"}}


def serve(jobs, calls, url, lease, summary_seconds):
    """A worker's life: one turn after another."""
    engine.LEASE, lock = lease or engine.LEASE, threading.Lock()

    def call(*message):
        with lock:
            calls.send(message)
            return calls.recv()

    def adapter(name):
        def create(**body):
            if not body.get("tools"):
                return summarise(body)
            response, after = call("respond", name, body)
            history[:] = after
            return response

        def summarise(body):
            start = steady_time()
            response = call("summarise", name, body)
            time.sleep(summary_seconds)
            call("note", name, "summary", start, steady_time())
            return response

        def observer(*step):
            call("step", name, step)

        def notify(notice):
            call("notify", name, notice)

        return IdleCompact(create, shape="chat", store=url, observer=observer, notify=notify)

    adapters, history = {}, []  # an observer is not told whose step it sees, so each has an adapter
    while job := jobs.recv():
        name, history[:] = job
        idle = adapters[name] = adapters.get(name) or adapter(name)
        with suppress(Abandoned), idle.turn(name, window=WINDOW) as turn:
            start = steady_time()
            while history[-1]["role"] != "assistant":
                turn.create(model="scripted", messages=list(history), tools=[WORK, *idle.tools])
                if not history:
                    raise Abandoned
            call("note", name, "turn", start, steady_time())
        jobs.send("done")
    for idle in adapters.values():
        idle.settle()


class Abandoned(Exception):
    """The browser has given up on a frozen worker's turn."""


class Worker:
    def __init__(self, cluster):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__, "idlecompact.adapters.history.store.sql", "psycopg"])
        (self.jobs, jobs), (self._calls, calls) = context.Pipe(), context.Pipe()
        self.process = context.Process(target=serve, args=(jobs, calls, *cluster.settings), daemon=True)
        self.process.start()
        jobs.close()
        calls.close()
        self.struck = False  # it was killed or frozen, and gets no more turns
        threading.Thread(target=self._answer, args=[cluster], daemon=True).start()

    def _answer(self, cluster):
        with suppress(EOFError, OSError):
            while True:
                what, name, *arguments = self._calls.recv()
                with cluster.lock:
                    result = getattr(cluster.talks[name], what)(self, *arguments)
                self._calls.send(result)


class Talk:
    """One conversation, as its witness sees it."""

    def __init__(self):
        self.world, self.history = World(window=WINDOW), []
        self.steps, self.spans = [], defaultdict(list)

    def respond(self, worker, body):
        if worker.struck:
            return {"choices": []}, []
        response = self.world.respond(Chat().read(body))
        reply = Chat().reply(body, response)
        self.history.append(reply["choices"][0]["message"])
        for call in response.calls:
            result = self.world.work(call.arguments["key"])
            self.history.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return reply, self.history

    def summarise(self, worker, body):
        response = self.world.summary(Chat().read(body))
        if worker.struck:  # its call was on the way already
            self.world.restarted()
        return Chat().reply(body, response)

    def notify(self, _, notice):
        self.world.notify(notice)

    def step(self, _, step):
        self.steps.append(step)

    def note(self, worker, what, start, end):
        if not worker.struck:
            self.spans[what].append((start, end, worker))

    def beside_a_turn(self):
        """Summaries and commits during a turn, by workers that were not struck. A rescue's turn is paused."""
        commits = [
            (event.at, event.at, None)
            for before, event, *_ in self.steps
            if before.turn == "idle" and getattr(event, "outcome", None) == "compacted"
        ]
        return sum(
            start < ended and began < end and not (worker is its and began < start and end < ended)
            for start, end, worker in self.spans["summary"] + commits
            for began, ended, its in self.spans["turn"]
        )

    def monitored(self):
        """Check the promises along each line of snapshots, across workers. Returns the share of steps seen.

        A line breaks only where a worker was killed between a write and its report of the step.
        """
        monitors, seen = {Snapshot(): Monitor(Policy())}, 0
        # An event is stamped before its write and reported after it, when another worker may have gone on.
        for before, event, after, actions in sorted(self.steps, key=lambda step: step[2].now):
            if before in monitors:
                monitor, seen = monitors[before].copy(), seen + 1
                monitor.observe(event, after, actions)
                monitors[after] = monitor
        return seen / len(self.steps)


class Cluster:
    def __init__(self, url, workers, lease=None, summary_seconds=0.05):
        self.settings, self.lock = (url, lease, summary_seconds), threading.RLock()
        self.talks, self._prefix = defaultdict(Talk), uuid.uuid4().hex
        self.workers = [Worker(self) for _ in range(workers)]
        self._all, self._rota = list(self.workers), itertools.count()

    def start_turn(self, conversation, steps):
        """Give a turn to the next worker, and return that worker."""
        name, worker = self._prefix + conversation, self.workers[next(self._rota) % len(self.workers)]
        with self.lock:
            talk = self.talks[name]
            talk.history.append({"role": "user", "content": talk.world.prompt("a", steps)})
            worker.jobs.send((name, talk.history))
        return worker

    def turn(self, conversation, steps):
        jobs = self.start_turn(conversation, steps).jobs
        assert jobs.poll(100)
        assert jobs.recv() == "done"

    def strike(self, worker, how):
        """Kill or freeze a worker, and start another in its place."""
        with self.lock:
            os.kill(worker.process.pid, how)
            worker.struck = True
            for talk in self.talks.values():
                talk.world.restarted()
        self._all.append(new := Worker(self))
        self.workers[self.workers.index(worker)] = new

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for worker in self._all:
            with suppress(OSError):
                if worker.process.is_alive():
                    os.kill(worker.process.pid, signal.SIGCONT)
                worker.jobs.send(None)
        for worker in self._all:
            worker.process.join(0 if failure else 100)
            worker.process.kill()


def work(dice):
    """A turn of one to four steps, which adds about a tenth of the window."""
    return [*(Step(tool="work", result=dice.uniform(2, 12)) for _ in range(dice.randrange(4))), Step()]
