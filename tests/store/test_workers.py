"""Several workers in one process, each with its own link to one store."""

import asyncio
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from idlecompact import InvalidInput, MemoryStore, Policy
from idlecompact.adapters.history.store import engine, worker
from tests.driver.rig import Clock, until
from tests.store.rig import App, Link

ASKS = {"policy": Policy(confirm="always"), "confirm": "deferred"}


@pytest.fixture
def workers():
    apps, store = [], MemoryStore()

    def start(names="ab", leases=True, **options):
        for name in names:
            link = Link(store, leases)
            apps.append(App(name, store=link, **options))
            apps[-1].link = link
        return apps[-len(names) :]

    yield start
    for app in apps:
        app.link.flows.set()
        app.close()


@pytest.fixture
def later():
    with ThreadPoolExecutor() as threads:
        yield threads.submit


def waits(app, behind):
    until(lambda: getattr(app.chat().driver._engine.gate.holder, "behind", None) == behind)


def test_one_summary_is_paid_for_and_any_worker_uses_it(workers):
    a, b = workers()
    a.turn(80)
    assert [b.turn(20), a.turn(30)] == ["by a", "by a"]
    assert (len(a.jobs), b.jobs) == (1, [])
    assert b.status_data("c")["last_saving"] == {"tokens": 80, "after": 10}


def test_a_turn_costs_two_writes_and_a_step_none(workers):
    a, b = workers()
    for app in (a, b, a, a):
        before, driver = app.link.writes, app.chat().driver
        with driver.turn():
            for tokens in range(1, 20):
                driver.make_room(tokens)
                driver.usage(tokens)
        assert app.link.writes - before == 2


def test_a_turn_waits_for_a_turn_on_another_worker_and_can_time_out(workers, later):
    a, b = workers()
    with a.chat().driver.turn():
        assert b.status_data("c")["busy"]
        with pytest.raises(TimeoutError, match="a turn on another worker"):
            b.turn(5, timeout=2)
        second = later(b.turn, 20)
        waits(b, "turn")
        a.chat().driver.usage(80)
    assert second.result(30) == "by a"


@pytest.mark.parametrize("stoppable", [True, False])
def test_a_compaction_gives_way_to_a_prompt_on_another_worker_if_it_can_stop(workers, later, stoppable):
    clock = Clock()
    a, b = workers(clock=clock, stoppable=stoppable)
    a.may_finish.clear()
    a.turn(80)
    until(lambda: a.jobs)
    clock.now, writes = 5, a.link.writes
    second = later(b.turn, 81 if stoppable else 20)
    if not stoppable:
        until(lambda: a.link.writes >= writes + 2)  # it has answered the bell and read its inbox
        a.may_finish.set()
    assert second.result(30) == (None if stoppable else "by a")
    assert a.turn(20) == ("by b" if stoppable else "by a")
    assert a.jobs[0].aborted.is_set() == stoppable


def test_any_worker_takes_the_answer_once_and_the_one_with_the_messages_compacts(workers):
    a, b, c = workers("abc", **ASKS)
    news = []
    with a.listen("c", news.append):
        a.turn(80)
    assert [json.loads(json.dumps(each.to_dict()))["type"] for each in news] == ["warning", "question"]
    ticket = b.status_data("c")["question"]["ticket"]
    assert ticket == news[1].to_dict()["ticket"]
    assert [b.answer("c", ticket + 1, True), b.answer("c", ticket, True)] == [False, True]
    assert [c.answer("c", ticket, False), c.status_data("c")["question"]] == [False, None]
    until(lambda: c.status_data("c")["last_saving"])
    assert (c.turn(20), b.jobs, c.jobs) == ("by a", [], [])


def test_of_answers_given_at_once_one_counts(workers, later):
    apps = workers("abcd", **ASKS)
    apps[0].turn(80)
    answers = [later(app.answer, "c", 1, True) for app in apps]
    assert sorted(each.result(30) for each in answers) == [False, False, False, True]


@pytest.mark.parametrize("portable", [True, False])
def test_an_answer_outlives_the_worker_that_asked(workers, portable):
    a, b = workers(portable=portable, **ASKS)
    a.turn(80)
    a.close()
    assert b.answer("c", 1, True)
    if not portable:  # nobody has the messages until the next turn
        assert b.status_data("c")["state"] == "scheduled"
        assert b.turn(81) is None
    assert b.turn(20) == "by b"


def test_a_turn_elsewhere_withdraws_the_question_from_a_callback(workers):
    questions = []
    a, b = workers(policy=ASKS["policy"], confirm=lambda q: questions.append(q) or q.withdrawn.wait(60))
    a.turn(80)
    b.turn(20)
    until(lambda: questions and questions[0].withdrawn.is_set())
    assert (a.reports(), a.jobs) == ([], [])


def test_settings_made_elsewhere_during_a_turn_count_at_its_end(workers):
    a, b, c = workers("abc")
    with a.chat().driver.turn():
        a.chat().driver.usage(80)
        b.configure("c", enabled=False)
        c.configure("c", language="zh")
        a.configure("c", warn=False)
    b.turn(81)
    policy = b.chat().driver.snapshot.policy
    assert (policy, a.jobs, b.jobs) == (Policy(enabled=False, language="zh", warn=False), [], [])
    with pytest.raises(InvalidInput, match="enabld"):
        c.configure("c", enabld=True)


def test_new_defaults_apply_under_a_conversations_own_settings(workers):
    [a], [b] = workers("a"), workers("b", policy=Policy(threshold_ratio=0.5))
    a.configure("c", language="zh")
    b.turn(5)
    assert b.chat().driver.snapshot.policy == Policy(threshold_ratio=0.5, language="zh")


def test_a_request_and_its_note_reach_the_worker_with_the_messages(workers):
    a, b = workers()
    a.turn(30)
    assert b.request("c", "keep the URLs") == {"ok": True, "status": "scheduled"}
    until(lambda: a.jobs)
    assert (a.jobs[0].note, b.turn(20)) == ("keep the URLs", "by a")


@pytest.mark.parametrize("leases", [True, False])
def test_a_suspended_turn_stays_busy_on_every_worker_and_any_can_finish_it(workers, leases):
    a, b = workers(leases=leases, portable=True)
    with a.chat().driver.turn() as turn:
        a.chat().driver.usage(80)
        turn.suspend()
    b.configure("c", warn=False)
    b.request("c")
    assert (b.reports(), b.jobs, b.status_data("c")["busy"]) == ([], [], True)
    b.turn(81, timeout=20)
    assert b.reports() == ["compacted"]


def test_no_summary_follows_the_last_turn_on_any_worker(workers):
    a, b = workers(portable=True)
    a.turn(80, last=True)
    b.configure("c", warn=False)
    assert (a.reports(), b.reports(), a.jobs, b.jobs) == ([], [], [], [])


def test_a_frozen_workers_lease_runs_out_and_its_late_commit_is_refused(workers, monkeypatch):
    monkeypatch.setattr(engine, "LEASE", 0.5)
    monkeypatch.setattr(worker, "PATIENCE", 60)
    a, b = workers()
    a.may_finish.clear()
    a.turn(80)
    until(lambda: a.jobs)
    a.link.flows.clear()
    a.may_finish.set()
    until(lambda: a.jobs[0].committed)
    assert b.turn(20) is None
    a.link.flows.set()
    assert (a.reports(), a.turn(20)) == (["nothing"], None)
    assert "was not used" in a.notices[-1].text


def test_a_long_turn_keeps_its_lease(workers, monkeypatch, later):
    monkeypatch.setattr(engine, "LEASE", 3)
    a, b = workers()
    with a.chat().driver.turn():
        second = later(b.turn, 5)
        until(lambda: a.link.writes > 4)
        assert not second.done()
    second.result(30)


@pytest.mark.parametrize("how", ["refuses", "hangs"])
def test_a_store_that_is_down_fails_no_turn_starts_no_summary_and_is_reported_once(
    workers, monkeypatch, caplog, how
):
    monkeypatch.setattr(worker, "PATIENCE", 0.5)
    [a] = workers("a")
    a.link.down = True
    if how == "hangs":
        a.link.flows.clear()
    for conversation in "ccd":
        a.turn(80, conversation)
    a.configure("c", language="zh")
    assert (a.reports(), a.jobs, a.status_data("c")["tokens"]) == ([], [], 80)
    assert [record.message[:16] for record in caplog.records] == ["the store failed"]
    monkeypatch.setattr(worker, "PATIENCE", 30)
    a.link.down = False
    a.link.flows.set()
    [b] = workers("b")
    until(lambda: b.status_data("c")["language"] == "zh")
    a.turn(81)
    assert b.turn(20) == "by a"


def test_a_summary_that_cannot_be_stored_is_not_used_or_announced(workers):
    [a] = workers("a")
    a.may_finish.clear()
    a.turn(80)
    until(lambda: a.jobs)
    a.link.down = True
    a.may_finish.set()
    assert (a.reports(), a.turn(80), a.chat().driver.snapshot.failures) == ([], None, 1)


def test_a_turn_that_does_not_fit_is_rescued_even_while_the_store_is_down(workers):
    [a] = workers("a")
    a.link.down = True
    assert a.turn(99) == "by a"


def test_a_store_without_leases_is_written_once_a_turn_and_may_be_closed_between_turns(workers):
    a, b = workers(leases=False, portable=True)
    a.may_finish.clear()
    a.turn(80)
    assert a.link.writes == 1
    a.link.down = True
    a.may_finish.set()
    assert a.reports() == ["compacted"]
    a.link.down = False
    assert [a.turn(20), b.turn(20)] == ["by a", "by a"]


def test_a_record_of_a_later_format_is_left_alone(workers, caplog):
    [a] = workers("a")
    a.link.store.write("c", '{"format": 99}', 0, 9e9)
    a.turn(80)
    assert a.link.store.read("c") == (1, '{"format": 99}')
    assert "format" in caplog.text


def test_a_forgotten_conversation_does_not_come_back(workers):
    a, b = workers()
    a.may_finish.clear()
    a.turn(80)
    until(lambda: a.jobs)
    b.forget("c")
    a.may_finish.set()
    assert (a.reports(), a.link.store.read("c"), a.turn(20)) == (["nothing"], None, None)


def test_closing_gives_the_lease_back(workers):
    a, b = workers()
    a.may_finish.clear()
    a.turn(80)
    a.close()
    assert b.turn(80, timeout=20) is None
    assert b.reports() == ["compacted"]


def test_an_event_loop_never_calls_the_store_and_a_cancelled_turn_leaves_no_lease(workers):
    a, b = workers(**ASKS)

    async def turn():
        async with a.chat().driver.turn():
            await a.chat().driver.amake_room(80)

    async def main():
        a.link.flows.clear()
        cancelled = asyncio.create_task(turn())
        await asyncio.sleep(0)
        cancelled.cancel()
        a.link.flows.set()
        await asyncio.to_thread(b.turn, 5, timeout=20)
        await turn()
        assert await a.aanswer("c", (await a.astatus_data("c"))["question"]["ticket"], True)
        await a.asettle()
        await a.aconfigure("c", warn=False)
        await a.arequest("c")
        await a.aforget("c")

    asyncio.run(main())
    assert len(a.jobs) == 1
    assert threading.current_thread() not in a.link.threads


def test_workers_that_race_for_one_conversation_never_overlap_or_lose_a_setting(workers, later, monkeypatch):
    monkeypatch.setattr(engine, "WAIT", 0.002)
    monkeypatch.setattr(worker, "PATIENCE", 60)
    apps, running, overlaps = workers("abc", **ASKS), [], []

    def use(app, setting):
        dice = random.Random(app.name)
        for number in range(1, 31):
            with app.chat().driver.turn(timeout=100):
                running.append(app)
                jobs = [job for each in apps for job in each.jobs]
                overlaps.extend(running[1:] + [j for j in jobs if not (j.committed or j.aborted.is_set())])
                app.chat().driver.usage(dice.choice([20, 80, 85]))
                time.sleep(0.001)
                running.remove(app)
            if question := app.status_data("c")["question"]:
                app.answer("c", question["ticket"], True)
            app.configure("c", **{setting: 1000 + number})
            if dice.random() < 0.3:
                app.request("c")

    settings = ("warn_cooldown", "confirm_timeout", "compaction_timeout")
    for each in [later(use, *pair) for pair in zip(apps, settings, strict=True)]:
        each.result(200)
    apps[0].turn(5)
    assert (overlaps, any(app.jobs for app in apps)) == ([], True)
    assert [getattr(apps[0].chat().driver.snapshot.policy, name) for name in settings] == [1030] * 3
