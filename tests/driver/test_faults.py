"""Ctrl-C, forks, observers that call back, many conversations, and turns that wait for themselves."""

import asyncio
import itertools
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from idlecompact import Driver
from idlecompact.adapters.driver import gate
from tests.driver.rig import until
from tests.store.rig import App, Link

OURS = str(Path(gate.__file__).parents[1])


def interrupted(work, at):
    """Run `work`, with a Ctrl-C on entering the `at`th of our functions. Returns whether it got so far."""
    calls = itertools.count()

    def trace(frame, event, _):
        if frame.f_code.co_filename.startswith(OURS) and next(calls) == at:
            raise KeyboardInterrupt

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    except KeyboardInterrupt as error:
        return error  # its traceback keeps the frames alive, as in a REPL
    finally:
        sys.settrace(before)


@pytest.mark.parametrize("tokens", [10, 80, 99])
@pytest.mark.parametrize("stored", [False, True])
def test_after_a_ctrl_c_at_any_call_the_next_turn_gets_in(tokens, stored, monkeypatch):
    monkeypatch.setattr("idlecompact.adapters.driver.engine.WIND_DOWN", 0.01)
    app = App("a", store=Link() if stored else None, notify=None)
    for at in itertools.count():
        driver = app.chat(str(at)).driver

        def turn(driver=driver):
            with driver.turn(timeout=20):
                driver.make_room(tokens)

        if not (error := interrupted(turn, at)):
            break
        turn()
        assert driver.settle(20), error
    app.close()
    assert at > 20


FORKS = """
import os, sys, threading, warnings
from idlecompact import Policy
from tests.store.rig import App
warnings.simplefilter("ignore")
app = App("a", store=sys.argv[1] or None, policy=Policy(compaction_timeout=100))
app.may_finish.clear()
app.turn(80)
if (child := os.fork()) == 0:
    app.may_finish = threading.Event()
    app.configure("c", compaction_timeout=0.05)  # so the child needs a timer of its own
    app.turn(81, timeout=40)
    app.may_finish.set()
    os._exit(not app.settle(timeout=40))
app.may_finish.set()
sys.exit(os.waitpid(child, 0)[1] != 0 or not app.settle(timeout=40))
"""


@pytest.mark.parametrize("store", ["", "sqlite:///{}/state.db"])
def test_a_child_forked_during_a_compaction_runs_turns(store, tmp_path):
    subprocess.run([sys.executable, "-c", FORKS, store.format(tmp_path)], check=True, timeout=120)


def test_an_observer_that_calls_the_driver_is_not_re_entered():
    seen, jobs, replies = [], [], []

    def observer(_, event, *__):
        if event.type == "turn_ended":
            driver.compacted_elsewhere()
            replies.append(driver.request())
        seen.append(event.type)

    driver = Driver(jobs.append, window=100, observer=observer)
    with driver.turn():
        driver.usage(80)
    assert driver.settle(30)
    assert seen[2:] == ["turn_ended", "compacted_elsewhere", "requested"]
    assert (jobs, replies) == ([], [{"ok": False, "reason": "no-new-usage"}])


def test_1000_conversations_that_compact_on_one_loop_share_one_timer():
    async def compact(_):
        await asyncio.Event().wait()

    async def main():
        before = threading.active_count()
        drivers = [Driver(compact, window=100) for _ in range(1000)]
        for driver in drivers:
            async with driver.turn():
                driver.usage(80)
        assert {driver.snapshot.state for driver in drivers} == {"compacting"}
        assert threading.active_count() <= before + 1
        for driver in drivers:
            driver.close()

    asyncio.run(main())


def test_a_turn_that_awaits_another_of_its_conversation_is_named_and_can_time_out(monkeypatch, caplog):
    monkeypatch.setattr(gate, "LONG_WAIT", 0)
    driver, ran = Driver(None, name="chat"), []

    async def follow_up(timeout=None):
        async with driver.turn(timeout=timeout):
            ran.append("follow-up")

    async def main():
        asyncio.current_task().set_name("outer")
        async with driver.turn():
            with pytest.raises(TimeoutError, match="'chat' is waiting for the turn in task 'outer'"):
                await asyncio.create_task(follow_up(0.01))
            caplog.clear()
            queued = asyncio.create_task(follow_up())
            await asyncio.to_thread(until, lambda: "the turn in task 'outer'" in caplog.text)
            ran.append("outer")
        await queued

    asyncio.run(main())
    assert ran == ["outer", "follow-up"]


def test_a_plain_turn_can_time_out_and_leaves_the_queue():
    driver = Driver(None)
    with driver.turn("first"), suppress(TimeoutError), driver.turn(timeout=0):
        pytest.fail("two turns ran at once")
    assert driver.at_rest
