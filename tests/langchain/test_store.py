"""Where the record is kept. Users' checkpoints must open in every later version: never edit a fixture."""

import asyncio
import json
from collections import deque
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from idlecompact import MemoryStore, Policy
from idlecompact.adapters.history.pool import Pool
from idlecompact.adapters.langchain import IdleCompact
from idlecompact.adapters.langchain._format_1 import _hash
from idlecompact.testing import Step, World
from idlecompact.testing.suite import climb
from idlecompact.testing.world import SUMMARY
from tests.langchain.rig import Played, call, compacted, summarised, thread

FORMAT_1 = Path(__file__).with_name("format-1.json").read_text(encoding="utf-8")
RECORD = {"configurable": {"thread_id": "a", "checkpoint_ns": "idlecompact"}}
HISTORY = [HumanMessage("你好", id="1"), AIMessage("hello", id="2", tool_calls=[call("work", key="a")])]
LATER = [HumanMessage("more", id="3"), AIMessage("fine", id="4")]


def open_thread(record, history):
    """An agent over a thread as an earlier version left it, and the requests that it will make."""
    saver, checkpoint, requests = InMemorySaver(), empty_checkpoint(), []
    checkpoint["channel_values"] = {"idlecompact": record}
    versions = checkpoint["channel_versions"] = {"idlecompact": saver.get_next_version(None, None)}
    saver.put(RECORD, checkpoint, {"source": "update", "step": -1, "parents": {}}, versions)
    model = Played(play=lambda sent: requests.append(sent) or "ok", profile={"max_input_tokens": 100_000})
    compact = IdleCompact(Played(play=lambda _: "Anew."))
    agent = compact.attach(create_agent(model, middleware=[compact], checkpointer=saver))
    agent.update_state(thread(), {"messages": history})
    return compact, agent, requests


@pytest.mark.parametrize("way", ["plain", "async"])
def test_a_record_of_format_1_opens_and_its_summary_is_used(caplog, way):
    compact, agent, requests = open_thread(FORMAT_1, HISTORY + LATER)
    status = compact.status_data("a")
    assert (status["state"], status["tokens"]) == ("scheduled", 80)
    given = {"messages": "next"}, thread()
    result = agent.invoke(*given) if way == "plain" else asyncio.run(agent.ainvoke(*given))
    assert compact.settle(timeout=60)
    assert "A greeting." in requests[0][0].text
    assert [message.text for message in result["messages"][1:]] == ["more", "fine", "next", "ok"]
    stored = json.loads(agent.checkpointer.get(RECORD)["channel_values"]["idlecompact"])
    assert (stored["format"], stored["settings"], caplog.messages) == (2, {"warn": False}, [])


def test_a_summary_that_format_1_put_in_the_thread_stays_and_is_summarised_in_its_turn():
    text, digest = "Here is a summary: a greeting.", json.loads(FORMAT_1)["summary"][1]
    summary = HumanMessage(text, id="1", additional_kwargs={"idlecompact": [digest, _hash(text)]})
    compact, agent, requests = open_thread(
        FORMAT_1, [summary, HumanMessage("abc " * 30_000), AIMessage("Hm.")]
    )
    agent.invoke({"messages": "next"}, thread())
    assert requests[0][0] == summary
    assert compact.request("a")["ok"]
    assert compact.settle(timeout=60)
    first, *rest = agent.invoke({"messages": "last"}, thread())["messages"]
    assert "Anew." in first.text
    assert [message.text for message in rest][-4:] == ["next", "ok", "last", "ok"]
    assert len(rest) <= 5


def test_a_record_from_a_later_version_is_named_and_left_alone(caplog):
    _, agent, requests = open_thread(later := json.dumps({"format": 99}), LATER)
    agent.invoke({"messages": "next"}, thread())
    assert len(requests[0]) == 3
    assert "format must be 2, not 99" in caplog.text
    assert agent.checkpointer.get(RECORD)["channel_values"]["idlecompact"] == later


def test_later_and_settings_outlast_a_restart(start):
    rig = compacted(start(World(policy=Policy(confirm="always"), answers=deque([False]))), *climb(76))
    rig.compact.configure("a", warn_cooldown=7)
    rig.compact.configure("b", enabled=False)
    rig.settle()
    rig.restart()
    compacted(rig, Step())
    assert rig.compact._pool.peek("a").driver.snapshot.policy == Policy(confirm="always", warn_cooldown=7)
    rig.send(*climb(80), conversation="b")
    rig.settle()
    assert (len(rig.world.questions), rig.world.summaries) == (1, [])


def test_a_setting_made_before_any_graph_is_attached_holds(start):
    rig = start()
    rig.compact = IdleCompact(rig.summariser)
    rig.compact.configure("a", enabled=False)
    rig.agent = rig.compact.attach(rig.graph())
    assert not summarised(compacted(rig))


@pytest.mark.parametrize("saver", ["memory", None])
def test_32_a_released_conversation_keeps_its_summary(start, saver):
    rig = start(saver=saver)
    rig.compact._pool = Pool(rig.compact._make, size=1)
    history = rig.send(*climb(80))["messages"]
    rig.settle()
    rig.send(conversation="b")
    assert rig.compact._pool.peek("a") is None
    rig.run({"messages": history * (not saver) + rig.input()["messages"]}, thread())
    assert SUMMARY in rig.world.requests[-1]


@pytest.mark.filterwarnings("ignore:coroutine .AsyncSqliteSaver")  # its own, once its loop has closed
@pytest.mark.parametrize("way", ["plain", "async"])
def test_32_a_checkpointer_that_is_opened_for_each_request(start, tmp_path, way):
    def plain(input):
        with SqliteSaver.from_conn_string(tmp_path / "db") as rig.saver:
            rig.compact.attach(rig.graph()).invoke(input, thread())

    async def awaited(input):
        async with AsyncSqliteSaver.from_conn_string(tmp_path / "db") as rig.saver:
            await rig.compact.attach(rig.graph()).ainvoke(input, thread())

    rig, request = start(), plain if way == "plain" else lambda input: asyncio.run(awaited(input))
    rig.world.may_finish.clear()
    request(rig.input(*climb(80)))
    rig.world.may_finish.set()
    rig.settle()
    request(rig.input())
    assert SUMMARY in rig.world.requests[-1]
    assert len(rig.world.summaries) == 1


def test_an_answer_in_a_later_request_goes_by_that_requests_checkpointer(start, tmp_path, caplog):
    rig = start(World(policy=Policy(confirm="always")), confirm="deferred")
    for request in range(3):
        with SqliteSaver.from_conn_string(tmp_path / "db") as rig.saver:
            rig.agent = rig.compact.attach(rig.graph())
            if request == 1:
                assert rig.compact.answer("a", rig.compact.status_data("a")["question"]["ticket"], True)
            else:
                rig.send(*climb(80) * (not request))
            rig.settle()
    assert SUMMARY in rig.world.requests[-1]
    assert caplog.messages == []


def test_32_no_summary_starts_after_a_turn_that_is_declared_the_last(start):
    rig = start()
    rig.run(rig.input(*climb(80)), thread() | {"metadata": {"idlecompact_last_turn": True}})
    rig.settle()
    assert rig.world.summaries == []
    rig.restart()
    assert not summarised(rig)
    assert summarised(rig)


def test_a_thread_that_is_deleted_in_mid_compaction_stays_deleted(start):
    rig = start()
    rig.world.may_finish.clear()
    rig.send(*climb(80))
    rig.saver.delete_thread("a")
    rig.world.may_finish.set()
    rig.settle()
    assert list(rig.saver.list(None)) == []
    rig.world.forget("a")
    assert len(rig.send()["messages"]) == 2


@pytest.mark.parametrize("store", [None, MemoryStore()], ids=["checkpointer", "store"])
def test_forget_drops_the_summary_and_the_settings(start, store):
    rig = compacted(start(store=store))
    rig.compact.configure("a", enabled=False)
    rig.compact.forget("a")
    rig.restart()
    assert not summarised(rig)
    assert summarised(rig)


@pytest.mark.parametrize("fault", ["put", "get_tuple"])
def test_a_record_that_cannot_be_stored_or_read_fails_no_turn(start, caplog, fault):
    def failing(config, *rest):
        if config["configurable"].get("checkpoint_ns"):
            raise OSError("disk full")
        return working(config, *rest)

    saver = InMemorySaver()
    working = getattr(saver, fault)
    setattr(saver, fault, failing)
    assert summarised(compacted(start(saver=saver)))
    assert ["disk full" in message for message in caplog.messages] == [True]


def test_with_a_store_a_turn_waits_for_another_workers_summary_and_uses_it(start, tmp_path):
    a = start(store=f"sqlite:///{tmp_path}/state.db")
    b = start(a.world, saver=a.saver, store=f"sqlite:///{tmp_path}/state.db")
    a.world.may_finish.clear()
    a.send(*climb(80))
    a.world.until(lambda: a.world.summaries)
    assert b.compact.status_data("a")["state"] == "compacting"

    async def main():
        turn = asyncio.create_task(b.agent.ainvoke(b.input(), thread()))
        assert not (await asyncio.wait([turn], timeout=0.3))[0]
        a.world.may_finish.set()
        await turn

    asyncio.run(main())
    assert SUMMARY in a.world.requests[-1]
    assert len(a.world.summaries) == 1
    assert a.saver.get(RECORD) is None


@pytest.mark.parametrize("store", [None, MemoryStore()], ids=["checkpointer", "store"])
def test_another_worker_takes_the_answer_and_compacts_from_the_checkpoint(start, store):
    a = compacted(start(World(policy=Policy(confirm="always")), confirm="deferred", store=store))
    b = start(a.world, saver=a.saver, confirm="deferred", store=store)
    ticket = b.compact.status_data("a")["question"]["ticket"]
    assert not b.compact.answer("a", ticket + 1, True)
    assert b.compact.answer("a", ticket, True)
    b.settle()
    assert summarised(a)
    assert len(a.world.summaries) == 1


def test_an_absurd_figure_from_the_provider_does_not_fail_the_turn():
    usage = {"input_tokens": 10**15, "output_tokens": 1, "total_tokens": 10**15 + 1}
    model = Played(play=lambda _: AIMessage("fine", usage_metadata=usage))
    compact = IdleCompact(model, window=1000)
    agent, history = compact.attach(create_agent(model, middleware=[compact])), []
    for _ in range(2):
        history = agent.invoke({"messages": [*history, "hi"]})["messages"]
    assert [message.text for message in history] == ["hi", "fine"] * 2
