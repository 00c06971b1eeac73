"""deepagents, and graphs that are built by hand."""

import asyncio
import threading
from itertools import count

import pytest
from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.middleware.summarization import create_summarization_tool_middleware
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from idlecompact import InvalidInput
from idlecompact.adapters.langchain import IdleCompact
from idlecompact.testing.history import tools
from idlecompact.testing.world import PATIENCE, SUMMARY
from tests.langchain.rig import DeepRig, GraphRig, Played, call, compacted, gather, summarised, thread


def test_31_a_deep_agent_has_one_compactor_and_every_prompt_arrives(start):
    rig = compacted(start(host=DeepRig), *tools(*[8] * 13))
    assert rig.world.interruptions == 1
    for _ in range(8):
        compacted(rig, *tools(8, 8))
    assert len(rig.world.summaries) >= 2
    assert SUMMARY in rig.messages()[0].text
    assert "_summarization_event" not in rig.agent.channels


@pytest.mark.parametrize("way", ["plain", "async"])
def test_a_deep_agents_subagents_are_rescued_each_on_its_own(way):
    @tool
    def read() -> str:
        """Read a file."""
        return "abc " * 9000

    def respond(messages):
        text = " ".join(message.text for message in messages)
        if len(text) > 4 * 40_000:
            raise ContextOverflowError("too long")
        if name := next((name for name in steps if f"errand {name}" in text), None):
            return AIMessage("", tool_calls=[call("read")]) if next(steps[name]) < 6 else f"did {name}"
        errands = [
            call("task", description=f"errand {name}", subagent_type="general-purpose") for name in steps
        ]
        return AIMessage("", tool_calls=errands) if messages[-1].text == "go" else "done"

    steps, shown, notices = {"one": count(), "two": count()}, [], []
    summariser = Played(play=lambda messages: shown.append(messages[0].text) or "Some files.")
    compact = IdleCompact(summariser, notify=notices.append)
    model = Played(play=respond, profile={"max_input_tokens": 40_000})
    agent = compact.attach(
        create_deep_agent(model, [read], middleware=[compact], checkpointer=InMemorySaver())
    )
    given = {"messages": "go"}, thread()
    result = agent.invoke(*given) if way == "plain" else asyncio.run(agent.ainvoke(*given))
    assert compact.settle(timeout=PATIENCE)
    assert [message.text for message in result["messages"]] == ["go", "", "did one", "did two", "done"]
    assert {("errand one" in each, "errand two" in each) for each in shown} >= {(True, False), (False, True)}
    assert not any("errand one" in each and "errand two" in each for each in shown)
    assert (notices, compact.status_data("a")["state"]) == ([], "normal")


def test_a_second_summariser_of_deepagents_is_refused():
    compact = IdleCompact(model := Played(play=lambda _: "hello"))
    second = create_summarization_tool_middleware(model, StateBackend())
    with pytest.raises(InvalidInput, match="no other summarisation middleware"):
        compact.attach(create_deep_agent(model, middleware=[compact, second]))
    with pytest.raises(InvalidInput, match="middleware="):
        compact.attach(create_deep_agent(model))


def test_31_beside_langchains_own_summariser_every_prompt_arrives():
    requests = []
    model = Played(
        play=lambda sent: requests.append(sent) or "abc " * 900, profile={"max_input_tokens": 4000}
    )
    theirs = SummarizationMiddleware(
        Played(play=lambda _: "Theirs."), trigger=("messages", 14), keep=("messages", 3)
    )
    compact = IdleCompact(Played(play=lambda _: "Ours."))
    agent = compact.attach(create_agent(model, middleware=[theirs, compact], checkpointer=InMemorySaver()))
    for number in range(12):
        agent.invoke({"messages": ["Listen."] * number + [f"prompt {number}"]}, thread())
        assert compact.settle(timeout=PATIENCE)
        assert requests[-1][-1].text.startswith(f"prompt {number}")
    assert all(any(word in sent[0].text for sent in requests) for word in ("Ours.", "Theirs."))


def test_a_hand_built_graph_keeps_its_state_whole_and_its_summary_over_a_restart(start):
    rig = compacted(start(host=GraphRig))
    before = rig.messages()
    rig.restart()
    assert summarised(rig)
    assert rig.messages()[:-2] == before


def chat_graph(compact, model, *names):
    async def node(state):
        return {"messages": await wrapped.ainvoke(state["messages"])}

    builder, wrapped = StateGraph(MessagesState), compact.wrap(model)
    for name in names:
        builder.add_node(name, node).add_edge(START, name)
    return compact.attach(builder.compile(InMemorySaver()))


def test_nothing_is_trimmed_for_a_model_that_cannot_read_it_back(start):
    rig = compacted(start(), *tools(30, 30))
    graph = chat_graph(IdleCompact(rig.summariser), rig.model, "agent")
    given = {"messages": rig.messages() + rig.input(size=40)["messages"]}
    chunks = asyncio.run(gather(graph.astream(given, thread(), stream_mode="messages")))
    assert SUMMARY in rig.world.requests[-1]
    assert [message.type for message, _ in chunks] == ["ai"]


def test_parallel_nodes_each_get_their_answer():
    together = threading.Barrier(2, timeout=PATIENCE)
    compact = IdleCompact(model := Played(play=lambda _: str(together.wait())))
    result = asyncio.run(chat_graph(compact, model, "a", "b").ainvoke({"messages": "go"}, thread()))
    assert sorted(message.text for message in result["messages"]) == ["0", "1", "go"]


def test_a_wrapped_model_outside_an_attached_graph_says_so():
    compact = IdleCompact(model := Played(play=lambda _: "hello"))
    with pytest.raises(InvalidInput, match="attach"):
        compact.wrap(model).invoke(["hi"])
