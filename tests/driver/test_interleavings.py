"""Generated interleavings of turns, answers, cancellations and callbacks that are slow, fail or hang.

Turns run as threads and as tasks on one driver at the same time.
"""

import asyncio
import itertools
import threading
import time
from contextlib import suppress
from unittest import mock

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from idlecompact import Driver, Policy
from idlecompact.adapters.driver import engine
from tests.conformance.monitored import check_promises
from tests.driver.rig import Clock, our_threads, until

TURNS = st.tuples(
    st.sampled_from(["thread", "task"]),
    st.lists(st.sampled_from([10, 80, 90, 99, "refused", "compact_now"]), min_size=1, max_size=3),
    st.sampled_from(["answers", "answers", "raises"]),
)
OTHERS = st.sampled_from(["cancel", "request", "elsewhere", "open", "close", 0, 0, 2, 30, 600])
COMPACTS = st.sampled_from(["works", "slow", "slow", "fails", "busy", "nothing", "hangs", "deaf"])
CONFIRMS = st.sampled_from([True, True, False, "fails", "hangs"])
NOTIFIES = st.sampled_from(["works", "fails", "hangs"])


def surely(moves, compacts="works", confirms=True, **policy):
    """A script that reaches its actions at any speed. What a generated one reaches depends on timing."""
    script = [("task", move, "answers") if isinstance(move, list) else move for move in moves]
    callbacks = [compacts], [confirms], ["works"]
    return example(Policy(**policy), False, callbacks, (script[0], script[1:]))


class Host:
    def __init__(self, policy, asynchronous, compacts, confirms, notifies):
        self.history, self.arrived, self.ran, self.faults, self.steps = [], [], [], [], []
        self.running = self.compacting = 0
        self.lock, self.over, self.clock = threading.Lock(), threading.Event(), Clock()
        self.deaf = "deaf" in compacts
        self.compacts, self.confirms, self.notifies = map(itertools.cycle, (compacts, confirms, notifies))
        run = self.awaited if asynchronous else self.called
        self.driver = Driver(
            run(self.compact),
            confirm=run(self.confirm),
            notify=run(self.notify),
            policy=policy,
            window=100,
            clock=self.clock,
            observer=lambda *step: self.steps.append(step),
        )

    # Each script is a generator that yields where it lets others run, so it serves threads and tasks.

    def called(self, script):
        def callback(argument):
            steps = script(argument)
            try:
                while True:
                    next(steps)
                    time.sleep(0.001)
            except StopIteration as end:
                return end.value

        return callback

    def awaited(self, script):
        async def callback(argument):
            steps = script(argument)
            try:
                while True:
                    deaf = next(steps)
                    with suppress(*[asyncio.CancelledError] if deaf else []):
                        await asyncio.sleep(0.001)
            except StopIteration as end:
                return end.value
            finally:
                steps.close()

        return callback

    def compact(self, job):
        kind, old = next(self.compacts), list(self.history)
        self.count(job, +1)
        try:
            for _ in range(5 if kind == "slow" else 0):
                yield
                self.count(job, 0)
            while kind == "hangs" and not job.aborted.is_set():
                yield
            while kind == "deaf" and not self.over.is_set():
                yield "deaf"
            if kind in ("busy", "nothing"):
                return kind
            if kind == "fails":
                raise RuntimeError("no summary")
            with job.commit():
                yield
                if self.running:
                    self.faults.append("a commit overlapped a turn")
                self.history[:] = old  # a summary that forgets whatever arrived meanwhile
            return 10
        finally:
            self.count(job, -1)

    def count(self, job, change):
        """A deaf callback outlives its abort by definition; any other must never meet a turn."""
        with self.lock:
            self.compacting += change
            if (self.running or self.compacting > 1) and not (self.deaf and job.aborted.is_set()):
                self.faults += ["compact overlapped a turn"] if self.running else []
                self.faults += ["two compactions ran"] if self.compacting > 1 and not self.deaf else []

    def confirm(self, question):
        answer = next(self.confirms)
        yield
        while answer == "hangs" and not question.withdrawn.is_set():
            yield
        if answer == "fails":
            raise RuntimeError("no card")
        return answer

    def notify(self, _):
        kind = next(self.notifies)
        while kind == "hangs" and not self.over.is_set():
            yield
        if kind == "fails":
            raise RuntimeError("no screen")

    def work(self, step=None):
        """Stand for a model call: the time in which the turn is busy."""
        with self.lock:
            self.running += 1
            if self.running > 1 or (self.compacting and not self.deaf):
                self.faults.append("a turn overlapped a turn or a compaction")
        if step == "compact_now":
            self.driver.compact_now()
        time.sleep(0.001)
        with self.lock:
            self.running -= 1

    def begin(self, number):
        self.ran.append(number)
        self.history.append(number)
        self.work()

    def thread_turn(self, number, steps, end):
        with suppress(LookupError), self.driver.turn():
            self.begin(number)
            for step in steps:
                self.driver.make_room(step if isinstance(step, int) else 0, refused=step == "refused")
                self.work(step)
            if end == "raises":
                raise LookupError

    async def task_turn(self, number, steps, end):
        with suppress(LookupError):
            async with self.driver.turn():
                self.begin(number)
                for step in steps:
                    await self.driver.amake_room(
                        step if isinstance(step, int) else 0, refused=step == "refused"
                    )
                    self.work(step)
                    await asyncio.sleep(0)
                if end == "raises":
                    raise LookupError


async def play(host, script):
    driver, turns, tasks = host.driver, [], []
    for number, move in enumerate(script):
        match move:
            case (kind, steps, end):
                waiting = len(host.arrived)
                if kind == "task":
                    tasks.append(asyncio.create_task(host.task_turn(number, steps, end)))
                    turns.append(tasks[-1])
                else:
                    turns.append(asyncio.create_task(asyncio.to_thread(host.thread_turn, number, steps, end)))
                while len(host.arrived) == waiting:
                    await asyncio.sleep(0)
            case "cancel" if tasks:
                tasks.pop().cancel()
            case "rest":
                await asyncio.wait(turns)
                await driver.asettle()
            case "request":
                driver.request()
            case "elsewhere":
                driver.compacted_elsewhere()
            case "open" | "close":
                driver.tasks(["a todo"] * (move == "open"))
            case int(seconds):
                await asyncio.sleep(0.004)
                host.clock.now += seconds
                driver.tick()
    while (await asyncio.wait(turns, timeout=0.02))[1]:  # only a deadline frees a turn from a hung callback
        host.clock.now += 600
        driver.tick()
    driver.close()
    host.over.set()
    await asyncio.to_thread(until, lambda: driver.at_rest and not our_threads() - host.threads_before)
    if others := asyncio.all_tasks() - {asyncio.current_task()}:
        assert not (await asyncio.wait(others, timeout=30))[1]
    return [turn.cancelled() or turn.result() for turn in turns]


def test_no_overlap_no_loss_no_leak():
    seen = set()

    @settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @surely([[80], "rest"], confirm="always")
    @surely([[80], [80]], confirms="hangs", confirm="always")
    @surely([[80], [80]], compacts="hangs")
    @surely([[10, "compact_now"], "rest", [10], "rest", "request", "rest", [99]])
    @given(
        policy=st.builds(Policy, confirm=st.sampled_from(["after-task", "always"]), rescue=st.booleans()),
        asynchronous=st.booleans(),
        callbacks=st.tuples(
            *(st.lists(each, min_size=1, max_size=3) for each in (COMPACTS, CONFIRMS, NOTIFIES))
        ),
        script=st.tuples(TURNS, st.lists(TURNS | TURNS | OTHERS, min_size=4, max_size=12)),
    )
    def run(policy, asynchronous, callbacks, script):
        host, script, enter = (
            Host(policy, asynchronous, *callbacks),
            [script[0], *script[1]],
            engine.Engine.enter,
        )
        host.threads_before = our_threads()

        def noted_enter(self, turn, loop):
            place = enter(self, turn, loop)
            host.arrived.append(turn)
            return place

        with (
            mock.patch.object(engine.Engine, "enter", noted_enter),
            mock.patch.object(engine, "WIND_DOWN", 0.005 if host.deaf else 30),
        ):
            cancelled = asyncio.run(play(host, script))

        numbers = [number for number, move in enumerate(script) if isinstance(move, tuple)]
        assert host.faults == []
        assert host.history == host.ran == sorted(set(host.ran))
        assert set(host.ran) >= {number for number, gone in zip(numbers, cancelled, strict=True) if not gone}
        assert host.driver.snapshot.turn == "idle"
        check_promises(host.steps)
        seen.update(
            getattr(action, "reason", None) or action.type for step in host.steps for action in step[3]
        )

    run()
    assert seen >= {"threshold", "confirmed", "model", "user", "rescue", "abort", "withdraw", "resume"}
