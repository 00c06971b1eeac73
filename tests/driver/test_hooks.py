"""Trimming, giving way, stopped and last turns, notes, and answers by ticket."""

import asyncio
import json
from contextlib import suppress

import pytest

from idlecompact import Driver, InvalidInput, Policy
from tests.driver.rig import Clock, until


def test_a_turn_that_does_not_fit_is_trimmed_at_once_and_summarised_at_idle():
    done = []
    driver = Driver(lambda job: done.append(job.reason), trim=lambda: done.append("trim"), window=1000)
    with driver.turn():
        assert not driver.make_room(500, trimmable=lambda: pytest.fail("nothing needs counting yet"))
        assert driver.make_room(990, trimmable=lambda: 500)
        assert (done, driver.make_room(490)) == (["trim"], False)
    assert driver.settle(30)
    assert done == ["trim", "threshold"]


@pytest.mark.parametrize(("trim", "trimmable"), [(None, 500), (pytest.fail, 5)])
def test_with_no_hook_or_too_little_to_trim_it_is_rescued(trim, trimmable):
    jobs = []
    driver = Driver(jobs.append, trim=trim, window=1000)
    with driver.turn():
        assert driver.make_room(990, trimmable=trimmable)
        assert [job.reason for job in jobs] == ["rescue"]


def test_a_trim_that_fails_does_not_fail_the_turn():
    driver = Driver(lambda _: 7, trim=lambda: 1 / 0, window=1000)
    with driver.turn():
        assert not driver.make_room(990, trimmable=500)
        assert driver.make_room(refused=True, trimmable=500)
        assert driver.snapshot.left == 7


@pytest.mark.parametrize(
    ("seconds", "stoppable", "gives_way"), [(5, None, True), (1, None, False), (5, False, False)]
)
def test_a_compaction_that_can_stop_gives_way_to_a_person(seconds, stoppable, gives_way):
    clock, log = Clock(), []

    async def compact(job):
        job.stoppable = job.stoppable if stoppable is None else stoppable
        try:
            for _ in range(50):
                await asyncio.sleep(0)
            log.append("summary")
        finally:
            log.append("end")

    async def main():
        driver = Driver(compact, window=100, clock=clock)
        for _ in range(2):
            async with driver.turn():
                log.append("turn")
                driver.usage(80)
            await asyncio.sleep(0)
            clock.now = seconds
        await driver.asettle()

    asyncio.run(main())
    assert log == (
        ["turn", "end", "turn", "summary", "end"] if gives_way else ["turn", "summary", "end", "turn"]
    )


def test_a_plain_callback_is_not_taken_to_be_stoppable():
    jobs = []
    driver = Driver(jobs.append, window=100)
    with driver.turn():
        driver.usage(80)
    until(lambda: jobs)
    assert not jobs[0].stoppable


@pytest.mark.parametrize("how", [KeyboardInterrupt, asyncio.CancelledError, "stopped", "last", LookupError])
def test_no_summary_follows_a_stopped_or_last_turn_until_the_next(how):
    jobs = []
    driver = Driver(jobs.append, window=100)
    with suppress(BaseException), driver.turn() as turn:
        driver.usage(80)
        if not isinstance(how, str):
            raise how
        setattr(turn, how, True)
    assert driver.settle(30)
    assert len(jobs) == (how is LookupError)
    with driver.turn():
        pass
    assert driver.settle(30)
    assert len(jobs) == 1


def test_a_note_reaches_compact_and_not_the_journal(tmp_path):
    jobs = []
    driver = Driver(jobs.append, window=100, journal=tmp_path / "journal")
    with driver.turn():
        driver.usage(30)
        assert driver.compact_now("the port number")["ok"]
    assert driver.settle(30)
    assert [job.note for job in jobs] == ["the port number"]
    assert "requested" in (journal := (tmp_path / "journal").read_text())
    assert "port number" not in journal


@pytest.mark.parametrize("yes", [True, False])
def test_a_deferred_question_is_data_and_takes_one_answer(yes):
    jobs, news = [], []
    driver = Driver(jobs.append, window=100, policy=Policy(confirm="always"), confirm="deferred")
    with driver.listen(news.append), driver.turn():
        driver.usage(80)
    assert driver.settle(30)
    ticket = json.loads(json.dumps(driver.status_data()))["question"]["ticket"]
    assert [(each.to_dict()["type"], each.to_dict().get("ticket")) for each in news] == [
        ("warning", None),
        ("question", ticket),
    ]
    with pytest.raises(InvalidInput, match="true or false"):
        driver.answer(ticket, "no")
    assert [driver.answer(ticket, yes), driver.answer(ticket, True)] == [True, False]
    assert driver.settle(30)
    assert (len(jobs), len(news)) == (yes, 2)


def test_an_answer_by_ticket_withdraws_the_question_from_the_callback():
    asked = []
    driver = Driver(
        lambda _: 7,
        window=100,
        policy=Policy(confirm="always"),
        confirm=lambda question: asked.append(question) or question.withdrawn.wait(60),
    )
    with driver.turn():
        driver.usage(80)
    until(lambda: asked)
    assert driver.answer(asked[0].action.ticket, False)
    assert asked[0].withdrawn.is_set()
