import asyncio
import contextvars
import logging
import subprocess
import sys
import threading
import time

import pytest

from idlecompact import Aborted, Driver, InvalidInput, Policy, Snapshot, fsm
from idlecompact.adapters.driver import engine
from tests.driver.rig import Clock, our_threads, until


def fill(driver, tokens=80):
    with driver.turn():
        driver.usage(tokens, window=100)


def outcomes(compact, **options):
    events = []
    driver = Driver(compact, observer=lambda _, event, *__: events.append(event), **options)
    fill(driver)
    assert driver.settle(30)
    driver.close()
    return [
        (event.outcome, event.tokens, event.detail) for event in events if isinstance(event, fsm.Finished)
    ]


async def seven(_):
    return 7


@pytest.mark.parametrize(
    ("compact", "outcome"),
    [
        (lambda _: None, ("compacted", None, None)),
        (lambda _: 7, ("compacted", 7, None)),
        (seven, ("compacted", 7, None)),
        (lambda job: seven(job), ("compacted", 7, None)),
        (lambda _: "nothing", ("nothing", None, None)),
        (lambda _: 1 / 0, ("failed", None, "ZeroDivisionError: division by zero")),
        (lambda _: sys.exit(3), ("failed", None, "SystemExit: 3")),
        (None, ("unavailable", None, None)),
    ],
)
def test_what_compact_returns_or_raises_is_its_outcome(compact, outcome):
    assert outcomes(compact) == [outcome]


def test_returning_the_summary_by_mistake_is_named():
    [(outcome, _, detail)] = outcomes(lambda _: "The user asked for...")
    assert outcome == "failed"
    assert "compact returned a bad result" in detail


@pytest.mark.parametrize("answer", [False, None, "maybe", 1, ZeroDivisionError])
def test_only_a_yes_is_a_yes(answer):
    def confirm(_):
        return 1 / 0 if answer is ZeroDivisionError else answer

    assert outcomes(lambda _: 7, confirm=confirm, policy=Policy(confirm="always")) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"confirm": "always"}, "policy=Policy"),
        ({"window": -1}, "window must be"),
        ({"policy": {}}, "a Policy"),
    ],
)
def test_bad_options_are_refused_at_once(options, cause):
    with pytest.raises(InvalidInput, match=cause):
        Driver(None, **options)


def test_the_tool_refuses_where_the_host_cannot_compact():
    assert Driver(None).compact_now() == {"ok": False, "reason": "no-compaction-service"}


def test_the_timer_runs_a_question_out_and_withdraws_it():
    questions = []

    def confirm(question):
        questions.append(question)
        question.withdrawn.wait(30)

    policy = Policy(confirm="always", confirm_timeout=0.05)
    assert outcomes(lambda _: 7, confirm=confirm, policy=policy) == [("compacted", 7, None)]
    assert questions[0].withdrawn.is_set()


def test_a_callback_that_ignores_its_deadline_is_left_behind_and_cannot_commit(monkeypatch):
    monkeypatch.setattr(engine, "WIND_DOWN", 0.01)
    release, refused = threading.Event(), []

    def compact(job):
        release.wait(30)
        with pytest.raises(Aborted) as error, job.commit():
            pass
        refused.append(error)

    driver = Driver(compact, policy=Policy(compaction_timeout=0.05))
    fill(driver)
    with driver.turn():
        release.set()
        until(lambda: refused)
    assert (driver.snapshot.state, driver.snapshot.failures) == ("scheduled", 1)
    driver.close()


def test_a_commit_that_has_begun_holds_the_gate_past_the_deadline_and_counts(monkeypatch):
    monkeypatch.setattr(engine, "WIND_DOWN", 0)
    clock, history = Clock(), []

    async def compact(job):
        with job.commit():
            clock.now = 600
            driver.tick()
            await asyncio.sleep(0.05)
            history.append("summary")

    driver = Driver(compact, clock=clock)
    fill(driver)
    with driver.turn():
        assert (history, driver.snapshot.state) == (["summary"], "normal")


def test_a_refusal_waits_for_its_rescue():
    driver = Driver(lambda _: time.sleep(0.05), window=1000)
    with driver.turn():
        driver.usage(300)
        assert driver.make_room(refused=True)


def test_a_rescue_that_is_no_longer_waited_for_is_called_off():
    jobs = []

    async def compact(job):
        jobs.append(job)
        await asyncio.Event().wait()

    async def main():
        driver = Driver(compact, window=100)
        async with driver.turn():
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(driver.amake_room(99), 0.05)
            assert jobs[0].aborted.is_set()
            assert driver.snapshot.turn == "busy"
            driver.close()

    asyncio.run(main())


@pytest.mark.parametrize("run", [asyncio.run, lambda turn: asyncio.new_event_loop().run_until_complete(turn)])
def test_a_compaction_whose_loop_has_gone_is_tried_again_and_is_no_failure(run):
    clock, calls = Clock(), []

    async def compact(_):
        calls.append(asyncio.get_running_loop())
        await asyncio.sleep(0 if len(calls) > 1 else 30)

    async def turn():
        async with driver.turn():
            driver.usage(80)
        await asyncio.sleep(0)

    driver = Driver(compact, window=100, clock=clock)
    run(turn())
    with driver.turn():
        assert driver.snapshot.failures == 0
        clock.now = 2
    assert driver.settle(30)
    assert driver.snapshot.state == "normal"
    if not calls[0].is_closed():
        calls[0].run_until_complete(asyncio.sleep(0))
        calls[0].close()


def test_callbacks_run_on_the_turns_loop_without_its_context():
    variable, seen = contextvars.ContextVar("run", default=None), []

    async def compact(_):
        seen.append((asyncio.get_running_loop(), variable.get()))

    async def main():
        driver = Driver(compact)
        variable.set("the turn's")
        async with driver.turn():
            driver.usage(80, window=100)
        await driver.asettle()
        assert seen == [(asyncio.get_running_loop(), None)]

    asyncio.run(main())


def test_a_blocking_turn_inside_a_loop_does_not_wait_for_that_loop():
    async def main():
        driver = Driver(seven, policy=Policy(compaction_timeout=10))
        fill(driver)
        with driver.turn():
            return driver.snapshot.left

    assert asyncio.run(main()) == 7


def test_a_nested_turn_is_an_error_not_a_deadlock():
    driver = Driver(None)
    with driver.turn(), pytest.raises(RuntimeError, match="its own Driver"), driver.turn():
        pass
    fill(driver, 1)
    assert driver.snapshot.tokens == 1


def test_a_suspended_turn_stays_busy_until_a_later_run_ends_it():
    driver = Driver(lambda _: 7, window=100)
    with (turn := driver.turn()):
        driver.usage(80)
        turn.suspend()
    assert (driver.at_rest, driver.snapshot.state) == (True, "scheduled")
    fill(driver)
    assert driver.settle(30)
    assert driver.snapshot.left == 7


def test_the_models_notice_is_given_once_and_not_after_the_compaction():
    driver = Driver(lambda _: 7, window=100, policy=Policy(warn_cooldown=0, language="zh"))
    with driver.turn():
        driver.usage(76)
        assert [driver.take_notice()[:6], driver.take_notice()] == ["[上下文用量", None]
        driver.usage(85)
    with driver.turn():
        driver.usage(10)
        assert driver.take_notice() is None


def test_a_restored_question_is_asked_again_even_from_a_clock_that_was_ahead():
    stored, _ = fsm.step(Snapshot(Policy(confirm="always")), fsm.Usage(9e9, 80, 100))
    policy = Policy(confirm="always", confirm_timeout=0.05)
    driver = Driver(lambda _: 7, confirm=lambda question: question.withdrawn.wait(30), policy=policy)
    driver.restore(Snapshot.from_json(stored.to_json()))
    assert driver.settle(20)
    assert (driver.snapshot.state, driver.snapshot.left) == ("normal", 7)


def test_a_failing_observer_does_not_fail_the_turn_and_nothing_logs_at_info(caplog):
    caplog.set_level(logging.INFO)
    assert outcomes(lambda _: 7, notify=print) == [("compacted", 7, None)]
    assert caplog.records == []
    driver = Driver(None, observer=lambda *_: 1 / 0)
    fill(driver, 1)
    assert driver.snapshot.tokens == 1


def test_200_conversations_compact_at_once_and_leave_no_thread():
    before, together = our_threads(), threading.Barrier(200)
    drivers = [Driver(lambda _: together.wait(60) + 1) for _ in range(200)]
    for driver in drivers:
        fill(driver)
    assert all(driver.settle(60) for driver in drivers)
    assert {driver.snapshot.left for driver in drivers} == set(range(1, 201))
    until(lambda: our_threads() <= before)


EXITS = """
import sys, threading, time
from idlecompact import Driver
begun = threading.Event()
def compact(job):
    if sys.argv[1] == "summarising":
        begun.set()
        time.sleep(600)
    with job.commit():
        begun.set()
        time.sleep(0.3)
        print("whole")
driver = Driver(compact, window=100)
with driver.turn():
    driver.usage(80)
begun.wait()
"""


@pytest.mark.parametrize(("moment", "printed"), [("summarising", ""), ("committing", "whole\n")])
def test_an_exit_waits_for_a_commit_and_for_nothing_else(moment, printed):
    done = subprocess.run([sys.executable, "-c", EXITS, moment], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, printed, "")
