"""What is particular to the SDK: handoffs, approvals, agents as tools, chains, and its runner's options."""

import asyncio

import pytest
from agents import Agent, ModelSettings, RunConfig, Runner, SQLiteSession, function_tool, handoff
from agents.extensions.handoff_filters import remove_all_tools
from agents.memory import OpenAIResponsesCompactionSession
from agents.testing import ScriptedModel, assistant_message, function_call

from idlecompact import MemoryStore
from idlecompact.adapters.openai_agents import IdleCompact
from idlecompact.testing import Step, World
from idlecompact.testing.suite import climb
from idlecompact.testing.world import SUMMARY
from tests.conformance.test_openai_agents import Host, StreamingHost


@pytest.fixture(params=[Host, StreamingHost])
def start(request):
    hosts = []

    def start(world=None, **options):
        hosts.append(request.param(world or World(), **options))
        return hosts[-1]

    yield start
    for host in hosts:
        host.close()


def turn(host, *steps, size=0, **more):
    result = host.turn("a", host.world.prompt("a", steps or [Step()], size), **more)
    host.settle()
    return result


def calling(host, name, **arguments):
    """A step in which the model calls the tool `name`."""
    host.server.todos = lambda _: (name, arguments)
    return Step(tool="todos")


@pytest.mark.parametrize("input_filter", [None, remove_all_tools])
def test_a_handoff_is_one_turn_and_its_summary_serves_the_next(start, input_filter):
    host = start()
    expert = Agent("Expert", model=host.model(), tools=host.agent.tools[:1])
    leads = handoff(expert, input_filter=input_filter)
    host.agent = host.idle.attach(Agent("Desk", model=host.model(), tools=expert.tools, handoffs=[leads]))
    result = turn(host, *climb(50)[:-1], calling(host, leads.tool_name), *climb(80, start=60))
    assert result.last_agent is expert
    assert (len(host.world.summaries), host.world.interruptions) == (1, 0)
    host.agent = expert
    turn(host)
    assert SUMMARY in host.world.requests[-1]
    if not input_filter:  # the one change that the checker sees is to the new agent's tools
        [fault] = host.world.faults
        assert "changed the system message" in fault


def test_a_wait_for_approval_is_not_idle(start):
    host = start()

    @function_tool(needs_approval=True)
    def deploy() -> str:
        return "Deployed."

    host.agent.tools.append(deploy)
    result = turn(host, *climb(80)[:-1], calling(host, "deploy"), Step())
    assert (len(result.interruptions), host.world.summaries) == (1, [])
    state = result.to_state()
    state.approve(result.interruptions[0])
    given = {"session": host.sessions["a"], "run_config": host.config}
    assert host.loop.run("a", host.run(state, **given)).final_output
    host.settle()
    assert (len(host.world.summaries), host.world.interruptions) == (1, 0)
    turn(host)
    assert (SUMMARY in host.world.requests[-1], host.world.faults) == (True, [])


@pytest.mark.parametrize("attached", [False, True])
def test_an_agent_used_as_a_tool_is_kept_apart(start, attached):
    host = start()
    model = ScriptedModel([[assistant_message("Found it.")]])
    helper = Agent("Helper", model=model)
    host.agent.tools.append((host.idle.attach(helper) if attached else helper).as_tool("helper", "Helps."))
    turn(host, calling(host, "helper", input="words " * 70_000), Step())
    assert model.last_call.input == [{"role": "user", "content": "words " * 70_000}]


def test_a_summary_in_the_store_serves_another_worker(start):
    world, store = World(), MemoryStore()
    one, other = start(world, store=store), start(world, store=store)
    other.sessions["a"] = one.sessions["a"]
    turn(one, *climb(80))
    turn(other)
    assert (len(world.summaries), SUMMARY in world.requests[-1], world.faults) == (1, True, [])


def test_the_session_keeps_every_original_and_nothing_of_ours(start):
    host = start()
    turn(host, *climb(80))
    turn(host)
    kept = str(host.loop.run("a", host.sessions["a"].get_items()))
    assert (SUMMARY in kept, "[Context usage" in kept, "#0002-0001;" in kept) == (False, False, True)


def test_a_list_in_place_of_a_session(start):
    host = start()
    items = turn(host, *climb(80), session=None, conversation="a").to_input_list()
    items.append({"role": "user", "content": host.world.prompt("a", [Step()])})
    host.loop.run("a", host.run(items, conversation="a", run_config=host.config))
    assert (SUMMARY in host.world.requests[-1], host.world.faults) == (True, [])


def test_a_history_on_the_server_is_said_to_be_out_of_reach():
    host = StreamingHost(World())
    chain = {"session": None, "conversation": "a", "auto_previous_response_id": True}
    first = turn(host, *climb(80), **chain)
    turn(host, previous_response_id=first.last_response_id, **chain)
    host.close()
    assert (host.world.summaries, host.world.faults) == ([], [])
    assert sum("cannot be compacted" in notice for notice in host.world.notices) == 1


def test_a_summary_is_asked_for_on_the_conversations_terms_of_privacy(start):
    host = start()
    host.agent.model_settings = ModelSettings(store=False)
    turn(host, *climb(80))
    assert (host.server.bodies[-1]["store"], host.server.bodies[-1].get("tools") or None) == (False, None)


def test_leaving_a_stream_early_stops_the_turn():
    host = StreamingHost(World())
    prompt = host.world.prompt("a", [*climb(78)[:-1], Step(hangs=True)])

    async def leave():
        given = {"session": host.sessions["a"], "run_config": host.config, "window": 100_000}
        async with host.idle.run_streamed(host.agent, prompt, **given):
            await asyncio.to_thread(host.world.until, lambda: host.world.hanging)

    host.loop.run("a", leave())
    host.settle()
    assert (host.idle.status_data("a")["busy"], host.world.summaries) == (False, [])
    host.close()


def test_an_attached_agent_still_runs_without_us():
    model = ScriptedModel([[function_call("compact_now", {}, call_id="1")], [assistant_message("Hello.")]])
    agent = IdleCompact().attach(Agent("Worker", model=model))
    assert (
        asyncio.run(Runner.run(agent, "Hi.", run_config=RunConfig(tracing_disabled=True))).final_output
        == "Hello."
    )
    assert "no-compaction-service" in model.last_call.input[-1]["output"]


def test_mistakes_are_named():
    idle = IdleCompact()
    with pytest.raises(ValueError, match="'Worker' is not attached"):
        asyncio.run(idle.run(Agent("Worker"), "Hi.", session=SQLiteSession("a")))
    with pytest.raises(ValueError, match="give a `session`, or a `conversation`"):
        asyncio.run(idle.run(idle.attach(Agent("Worker")), "Hi."))
    session = OpenAIResponsesCompactionSession("a", SQLiteSession("a"))
    with pytest.raises(ValueError, match="a compactor of its own"):
        asyncio.run(idle.run(idle.attach(Agent("Worker")), "Hi.", session=session))
    with pytest.raises(ValueError, match="summariser"):
        IdleCompact(print)
