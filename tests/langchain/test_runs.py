"""Every way that a run can begin and end."""

import asyncio
import json
import threading
from importlib.metadata import version

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ModelError
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from idlecompact import InvalidInput, MemoryStore
from idlecompact.adapters.langchain import IdleCompact
from idlecompact.adapters.langchain._host import _private
from idlecompact.testing import Step, World
from idlecompact.testing.suite import climb
from idlecompact.testing.world import PATIENCE, SUMMARY
from tests.langchain.rig import Played, call, gather, summarised, thread

APPROVE = Command(resume={"decisions": [{"type": "approve"}]})


WAYS = {
    "invoke": lambda agent, *given: agent.invoke(*given),
    "ainvoke": lambda agent, *given: asyncio.run(agent.ainvoke(*given)),
    "stream": lambda agent, *given: list(agent.stream(*given, stream_mode="messages")),
    "astream": lambda agent, *given: asyncio.run(gather(agent.astream(*given, stream_mode="messages"))),
    "astream_events": lambda agent, *given: asyncio.run(gather(agent.astream_events(*given))),
    "batch": lambda agent, input, config: agent.batch([input], [config]),
    "with_config": lambda agent, input, config: agent.with_config(config).invoke(input),
    "durability-exit": lambda agent, *given: agent.invoke(*given, durability="exit"),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_answer_is_returned_before_the_summary(start, way):
    rig = start()
    rig.world.may_finish.clear()
    WAYS[way](rig.agent, rig.input(*climb(80, start=50)), thread())
    rig.world.until(lambda: rig.world.summaries)
    assert rig.state() == "compacting"
    rig.world.may_finish.set()
    assert summarised(rig)
    assert rig.world.interruptions == 0


@pytest.mark.parametrize("way", ["stream", "astream"])
def test_no_summary_shows_among_the_streamed_messages(start, way):
    rig = start()
    rescued = WAYS[way](rig.agent, rig.input(*climb(98)), thread())
    rig.settle()
    after = WAYS[way](rig.agent, rig.input(), thread())
    assert SUMMARY in rig.messages()[0].text
    assert {message.type for message, _ in rescued + after} == {"ai", "tool"}
    assert SUMMARY not in str(rescued + after)


def test_the_models_updates_keep_their_shape(start):
    rig = start()
    updates = [*rig.agent.stream(rig.input(*climb(98)), thread()), *rig.agent.stream(rig.input(), thread())]
    assert rig.world.interruptions
    assert {len(update["model"]["messages"]) for update in updates if "model" in update} == {1}


def test_nothing_of_ours_shows_in_the_threads_checkpoints(start):
    rig = start()
    chunks = list(rig.agent.stream(rig.input(), thread(), stream_mode="checkpoints"))
    json.dumps([(chunk["config"]["configurable"], chunk["metadata"]) for chunk in chunks])
    assert len(list(rig.agent.get_state_history(thread()))) == len(chunks)


def test_the_callers_callbacks_and_config_still_arrive(start):
    seen = []

    class Handler(BaseCallbackHandler):
        def on_chat_model_start(self, *_, metadata, **__):
            seen.append(metadata["user"])

    rig = start()
    rig.agent.invoke(rig.input(), thread() | {"callbacks": [Handler()], "metadata": {"user": "u"}})
    assert seen == ["u"]


def test_a_failed_run_is_followed_by_its_compaction(start):
    rig = start()
    with pytest.raises(ModelError):
        rig.send(*climb(80)[:-1], Step(fails=True))
    assert summarised(rig)


def test_19_a_prompt_that_is_tried_again_after_an_error_goes_whole(start):
    rig = start()
    rig.send(size=40)
    given = rig.input(Step(fails=True), Step(), size=40)
    with pytest.raises(ModelError):
        rig.run(given, thread())
    rig.settle()
    rig.run(None, thread())
    assert SUMMARY in rig.world.requests[-1]
    assert given["messages"][0].text in rig.world.requests[-1]


def test_a_cancelled_run_is_a_stopped_turn(start):
    @wrap_model_call
    async def cancel_when_full(request, handler):
        if not task.done() and rig.state() == "scheduled":
            task.cancel()
            await asyncio.Event().wait()
        return await handler(request)

    async def main():
        nonlocal task
        task = asyncio.create_task(rig.agent.ainvoke(rig.input(*climb(80)), thread()))
        await asyncio.wait([task])

    rig, task = start(middleware=[cancel_when_full]), None
    asyncio.run(main())
    assert task.cancelled()
    rig.run = lambda *given: asyncio.run(rig.agent.ainvoke(*given))
    assert not summarised(rig)
    assert summarised(rig)


def test_a_run_that_is_cancelled_while_it_waits_leaves_no_trace(start):
    rig = start()
    rig.world.may_finish.clear()
    rig.send(*climb(80))
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(rig.agent.ainvoke({"messages": "never mind"}, thread()), 0.1))
    rig.world.may_finish.set()
    assert summarised(rig)
    assert "never mind" not in rig.world.requests[-1]


@pytest.mark.parametrize("how", ["invoke", "break", "static", "restart", "restart-with-a-store"])
def test_33_a_turn_that_waits_for_approval_is_not_over(start, how):
    approval = [] if how == "static" else [HumanInTheLoopMiddleware({"work": True})]
    rig = start(middleware=approval, store=MemoryStore() if "store" in how else None)
    rig.send(Step(40))
    input = rig.input(Step(80, "work"), Step())
    if how == "break":
        next(chunk for chunk in rig.agent.stream(input, thread()) if "__interrupt__" in chunk)
    else:
        rig.agent.invoke(input, thread(), interrupt_before=["tools"] if how == "static" else None)
    rig.settle()
    if "restart" in how:
        rig.restart()
    rig.compact.configure("a", warn_cooldown=7)
    assert rig.compact.request("a")["ok"]
    rig.settle()
    assert rig.state() == "scheduled"
    assert rig.world.summaries == []
    rig.agent.invoke(None if how == "static" else APPROVE, thread())
    assert summarised(rig)
    assert rig.world.interruptions == 0


def test_an_async_checkpointer(start, tmp_path, caplog):
    async def main():
        async with AsyncSqliteSaver.from_conn_string(tmp_path / "db") as saver:
            rig = start(saver=saver)
            await rig.agent.ainvoke(rig.input(*climb(40)), thread())
            assert "40%" in rig.compact.status("a")
            assert rig.compact.request("a")["ok"]
            await rig.compact.asettle()
            rig.restart()
            await rig.agent.ainvoke(rig.input(), thread())
            assert SUMMARY in rig.world.requests[-1]

    asyncio.run(main())
    assert caplog.messages == []


@pytest.mark.parametrize("error", [NotImplementedError(), ValueError("Sync client is not available.")])
def test_a_model_that_is_async_only(start, error):
    class AsyncOnly(Played):
        def _generate(self, *_, **__):
            raise error

        async def _agenerate(self, messages, *_, **__):
            return super()._generate(messages)

    async def main():
        await rig.agent.ainvoke(rig.input(*climb(80)), thread())
        await rig.compact.asettle()

    rig = start()
    rig.summariser = AsyncOnly(play=rig.summariser.play)
    rig.restart()
    asyncio.run(main())
    assert summarised(rig)


def test_as_a_node_of_another_graph_it_leaves_that_graphs_messages_alone(start):
    rig = start(saver=None)
    builder = StateGraph(MessagesState).add_node("agent", rig.agent).add_edge(START, "agent")
    graph = builder.compile(InMemorySaver())
    before = graph.invoke(rig.input(*climb(80)), thread())["messages"]
    rig.settle()
    after = graph.invoke(rig.input(), thread())["messages"]
    assert SUMMARY in rig.world.requests[-1]
    assert after[:-2] == before


@pytest.mark.parametrize("config", [None, thread()], ids=["inherited", "same-thread-id"])
def test_an_agent_that_calls_itself_is_another_conversation(config):
    @tool
    def delegate() -> str:
        """Ask a subagent."""
        return agent.invoke({"messages": "errand"}, config)["messages"][-1].text

    def respond(messages):
        if messages[-1].text == "errand":
            usage = {"input_tokens": 800, "output_tokens": 1, "total_tokens": 801}
            return AIMessage("done", usage_metadata=usage)
        usage = {"input_tokens": 100, "output_tokens": 1, "total_tokens": 101}
        return AIMessage("", tool_calls=[call("delegate")] * (len(messages) == 1), usage_metadata=usage)

    notices = []
    compact = IdleCompact(Played(play=pytest.fail), window=1000, notify=notices.append)
    agent = compact.attach(create_agent(Played(play=respond), [delegate], middleware=[compact]))
    assert agent.invoke({"messages": "go"}, thread())["messages"][2].text == "done"
    assert compact.settle(timeout=PATIENCE)
    assert notices == []


def test_one_opening_message_may_start_many_conversations_at_once(start):
    together = threading.Barrier(3, timeout=PATIENCE)
    compact = IdleCompact(model := Played(play=lambda _: str(together.wait())))
    agent = compact.attach(create_agent(model, middleware=[compact]))
    results = agent.batch([{"messages": [{"role": "user", "content": "hi", "id": "1"}]}] * 3)
    assert sorted(result["messages"][-1].text for result in results) == ["0", "1", "2"]


def test_attaching_twice_is_harmless(start):
    rig = start()
    assert len(rig.compact.attach(rig.agent).invoke(rig.input(), thread())["messages"]) == 2


def test_a_missing_step_of_the_set_up_is_named():
    compact = IdleCompact(model := Played(play=lambda _: "hello"))
    with pytest.raises(InvalidInput, match=r"attach\(agent\)"):
        create_agent(model, middleware=[compact]).invoke({"messages": "hi"})
    with pytest.raises(InvalidInput, match="middleware="):
        compact.attach(create_agent(model))
    with pytest.raises(InvalidInput, match="window"):
        IdleCompact(model, window=-1)
    with pytest.raises(InvalidInput, match="compiled graph"):
        compact.attach(StateGraph(MessagesState))
    for prompt in "no field", "{messages} {other}", "{messages} {":
        with pytest.raises(InvalidInput, match="summary_prompt"):
            IdleCompact(model, summary_prompt=prompt)


def test_a_private_name_that_has_gone_is_reported_with_the_version():
    with pytest.raises(
        ImportError, match=f"langgraph {version('langgraph')}, which has no langgraph.config.x"
    ):
        _private("langgraph", "langgraph.config", "x")


@pytest.mark.parametrize("summariser", ["works", "hangs"])
def test_50_conversations_at_once(start, summariser):
    rig = start(World(window=10_000))
    names = [f"c{number}" for number in range(50)]

    async def everyone(*steps):
        inputs = [rig.input(*steps, conversation=name) for name in names]
        await asyncio.gather(*map(rig.agent.ainvoke, inputs, map(thread, names)))

    rig.world.may_finish.clear()
    asyncio.run(everyone(Step(50, "work"), Step(80)))
    rig.world.until(lambda: len(rig.world.summaries) == 50)
    if summariser == "works":
        rig.world.may_finish.set()
    else:
        for name in names:
            rig.compact.configure(name, compaction_timeout=0.001)
    asyncio.run(everyone())
    assert [SUMMARY in request for request in rig.world.requests[-50:]] == [summariser == "works"] * 50
