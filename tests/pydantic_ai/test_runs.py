"""Each way to run an agent, and to leave a run."""

import asyncio
import subprocess
import sys
from collections import deque
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest
from pydantic_ai import Agent, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import CompactionThreshold
from pydantic_ai.exceptions import RunCancelled
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.test import TestModel as EveryTool
from pydantic_ai.usage import RequestUsage, UsageLimits
from pydantic_ai_harness.compaction import SummarizingCompaction
from pydantic_ai_harness.planning import InMemoryPlanStore, Planning

from idlecompact import InvalidInput, Policy
from idlecompact.adapters.pydantic_ai import IdleCompact
from idlecompact.testing import Step
from idlecompact.testing.world import SUMMARY
from tests.pydantic_ai.scripted import Scripted, summarizer

ROOT = Path(__file__).parents[2]


async def run(agent, prompt, history, seen):
    return await agent.run(prompt, message_history=history)


async def run_with_handler(agent, prompt, history, seen):
    async def handler(ctx, events):
        seen.extend([event async for event in events])

    return await agent.run(prompt, message_history=history, event_stream_handler=handler)


async def run_stream(agent, prompt, history, seen):
    async with agent.run_stream(prompt, message_history=history) as stream:
        seen.extend([text async for text in stream.stream_text()])
    return stream


async def run_stream_events(agent, prompt, history, seen):
    async with agent.run_stream_events(prompt, message_history=history) as events:
        seen.extend([event async for event in events])
    return seen.pop().result


async def iterate(agent, prompt, history, seen):
    async with agent.iter(prompt, message_history=history) as nodes:
        async for _ in nodes:
            pass
    return nodes.result


@pytest.mark.parametrize("form", [run, run_with_handler, run_stream, run_stream_events, iterate])
def test_the_answer_returns_before_the_summary_and_the_next_run_waits_for_it(world, chat, form):
    async def app():
        history, seen = [], []
        world.may_finish.clear()
        for size in (40, 72, 77):
            history = (await form(chat.agent, world.prompt("a", [Step(size)]), history, seen)).all_messages()
        await asyncio.to_thread(world.until, lambda: world.summaries)
        waiting = asyncio.create_task(form(chat.agent, world.prompt("a", [Step()]), history, seen))
        await asyncio.wait([waiting], timeout=0.1)
        assert len(world.requests) == 3
        world.may_finish.set()
        assert len((await waiting).all_messages()) < len(history)
        return [each for each in seen if getattr(each, "event_kind", "") != "compaction_end"]

    assert SUMMARY not in str(asyncio.run(app()))
    assert chat.saw_summary


@pytest.mark.parametrize("closed", [True, False], ids=["with", "dropped"])
def test_run_stream_sync(world, chat, closed):
    history = []
    for size in (40, 72, 77, 0, 0):
        stream = chat.agent.run_stream_sync(world.prompt("a", [Step(size)]), message_history=history)
        list(stream.stream_text())
        history = stream.all_messages()
        if closed:
            stream.__exit__(None, None, None)
        del stream  # one that is neither closed nor dropped would overlap the next run
    assert chat.saw_summary


@pytest.mark.parametrize("how", ["break", "task", "run"])
def test_a_run_that_is_left_was_stopped_so_its_summary_follows_the_next(world, chat, how):
    async def app():
        async with asyncio.timeout(None) as limit:
            prompt = world.prompt("a", [Step(40, "work"), Step(77, "work"), Step(78, "work")])
            async with chat.agent.iter(prompt, conversation_id="a") as nodes:
                async for _ in nodes:
                    if len(world.requests) == 3:
                        chat.history = list(nodes.all_messages())[:-1]
                        if how == "break":
                            break
                        nodes.cancel() if how == "run" else limit.reschedule(0)
                        await asyncio.Event().wait()

    with suppress(TimeoutError, RunCancelled):
        asyncio.run(app())
    assert chat.idle.settle(timeout=60)
    assert (chat.idle.status_data("a")["busy"], world.summaries) == (False, [])
    chat.say()
    assert len(world.summaries) == 1
    world.faults.clear()  # the test dropped the unanswered call


def test_nothing_is_compacted_while_a_tool_waits_for_approval(world):
    async def reply(messages):
        usage = RequestUsage(input_tokens=80_000)
        if len(messages) == 3:
            return ModelResponse([ToolCallPart("deploy", {})], usage=usage)
        return ModelResponse([TextPart("word " * 500)], usage=usage if len(messages) > 3 else RequestUsage())

    idle = IdleCompact(summarizer(world), window=100_000)
    agent = Agent(Scripted(reply), output_type=[str, DeferredToolRequests], capabilities=[idle])
    agent.tool_plain(name="deploy", requires_approval=True)(lambda: "deployed")
    paused = agent.run_sync("deploy", message_history=agent.run_sync("hello").all_messages())
    assert idle.settle(timeout=60)
    assert world.summaries == []
    approvals = paused.output.build_results(approve_all=True)
    agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=approvals)
    assert idle.settle(timeout=60)
    assert "deployed" in world.summaries[0]


def test_structured_output_keeps_its_call_and_result_together(world):
    requests = []

    async def reply(messages):
        requests.append(messages)
        return ModelResponse([TextPart("word " * 5000), ToolCallPart("final_result", {"response": 1})])

    idle = IdleCompact(summarizer(world), window=32_000)
    agent, history = Agent(Scripted(reply), output_type=int, capabilities=[idle]), []
    for _ in range(5):
        history = agent.run_sync("count", message_history=history).all_messages()
    kinds = [part.part_kind for message in requests[-1] for part in message.parts]
    assert kinds == ["compaction", "user-prompt", "text", "tool-call", "tool-return", "user-prompt"]


def test_a_subagent_with_its_parents_id_does_not_wait_for_the_parent(world):
    async def reply(messages):
        asked = len(messages) == 1 and messages[0].parts[0].content == "parent"
        return ModelResponse([ToolCallPart("delegate", {}) if asked else TextPart("done")])

    agent = Agent(Scripted(reply), capabilities=[IdleCompact(window=1000)])

    @agent.tool
    async def delegate(ctx: RunContext) -> str:
        return (await agent.run("child", conversation_id=ctx.conversation_id)).output

    assert agent.run_sync("parent").output == "done"


def test_no_summary_starts_while_an_overlapping_run_goes_on():
    async def main():
        both, first_ended, summaries = asyncio.Barrier(2), asyncio.Event(), []

        async def reply(messages):
            prompt = messages[-1].parts[0].content
            if prompt != "third":
                await both.wait()
            if prompt == "second":
                await first_ended.wait()
            return ModelResponse([TextPart("word " * 700)], usage=RequestUsage(input_tokens=100))

        def observe(before, event, after, actions):
            summaries.extend(action for action in actions if action.type == "compact")

        idle = IdleCompact(SummarizingCompaction(EveryTool()), window=1200, observer=observe)
        agent = Agent(Scripted(reply), capabilities=[idle])
        first = asyncio.create_task(agent.run("first", conversation_id="a"))
        while not both.n_waiting:
            await asyncio.sleep(0.01)
        second = asyncio.create_task(agent.run("second", conversation_id="a"))
        await first
        assert summaries == []
        first_ended.set()
        await second
        await agent.run("third", conversation_id="a")
        assert len(summaries) == 1
        idle.close()

    asyncio.run(main())


def test_a_rescue_spends_none_of_the_runs_requests(world, chat):
    steps = [*[Step(tool="work", result=20)] * 6, Step()]
    chat.say(*steps, usage_limits=UsageLimits(request_limit=len(steps)))
    assert world.interruptions == 1


def test_the_users_own_request_and_switch(world, chat):
    chat.say(Step(30))
    chat.say(Step(33))
    assert "33%" in chat.idle.status(chat.id)
    assert chat.idle.request(chat.id) == {"ok": True, "status": "scheduled"}
    assert chat.say().compactions[0].reason == "manual"
    chat.idle.configure(chat.id, enabled=False)
    chat.fill()
    assert len(world.summaries) == 1


def test_the_hosts_compact_argument_counts_as_the_users_request(world, chat):
    chat.say(Step(30))
    chat.say(Step(33), compact=True)
    chat.say()
    assert (chat.saw_summary, world.interruptions) == (True, 0)


def test_the_hosts_compact_history_hands_over_a_finished_summary(world, chat):
    chat.fill()
    chat.history = asyncio.run(chat.agent.compact_history(chat.history)).all_messages()
    assert SUMMARY in str(chat.history)
    chat.say()
    assert len(world.summaries) == 1


def test_another_capabilitys_compaction_calls_ours_off(world, start):
    chat = start(CompactionThreshold(tokens=50_000), summarizer(world, keep_messages=1))
    chat.say(Step(40))
    chat.say(Step(60, "compact_now"), Step())
    assert len(world.summaries) == 1


def test_a_plan_that_is_finished_within_the_turn_still_leads_to_the_question(world, start):
    world.answers = deque([False])
    chat = start(Planning())
    chat.say(Step(tool="todos", todos=("test",)), Step(77, "work"), Step(tool="todos"), Step())
    assert (len(world.questions), world.summaries) == (1, [])


def test_a_broken_plan_store_does_not_fail_the_turn(start, caplog):
    class Broken(InMemoryPlanStore):
        async def get_items(self):
            raise OSError("the database is down")

    chat = start(Planning(store=Broken(), inject=False))
    chat.fill()
    chat.say()
    assert chat.saw_summary
    assert "the database is down" in caplog.text
    caplog.clear()


@pytest.mark.parametrize(
    ("options", "said"), [({}, "Schedule a"), ({"policy": Policy(language="zh")}, "安排")]
)
def test_the_tool_is_described_in_the_chosen_language(options, said):
    model, elsewhere = EveryTool(), SummarizingCompaction(EveryTool())
    assert "scheduled" in Agent(model, capabilities=[IdleCompact(elsewhere, **options)]).run_sync("hi").output
    tool, _ = model.last_model_request_parameters.function_tools
    assert tool.description.startswith(said)
    assert tool.parameters_json_schema["properties"]["note"]["description"]


def test_the_tool_can_be_withheld():
    model = EveryTool()
    Agent(model, capabilities=[IdleCompact(tool=False)]).run_sync("hi")
    assert model.last_model_request_parameters.function_tools == []


@pytest.mark.parametrize("bad", [{"summarizer": "openai:gpt-5"}, {"window": -1}, {"confirm": "always"}])
def test_a_bad_option_is_refused_by_name(bad):
    with pytest.raises(InvalidInput, match=next(iter(bad))):
        IdleCompact(**bad)


def python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120, input="")


EXIT = """
import asyncio, sys, threading
from pydantic_ai import Agent
from pydantic_ai.exceptions import RunCancelled
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai_harness.compaction import SummarizingCompaction
from idlecompact.adapters.pydantic_ai import IdleCompact

async def hang(messages, info):
    started.set()
    await asyncio.Event().wait()

started = threading.Event()
model = FunctionModel(lambda messages, info: ModelResponse([TextPart("word " * 4000)]))
agent = Agent(model, capabilities=[IdleCompact(SummarizingCompaction(FunctionModel(hang)), window=12_500)])
history = agent.run_sync("one").all_messages()
history = asyncio.run(agent.run("two", message_history=history)).all_messages()
assert sys.argv[1] == "at once" or started.wait(60)
print(len(history))
"""


@pytest.mark.parametrize("when", ["at once", "while it hangs"])
def test_a_script_exits_cleanly_after_its_last_turn(when):
    done = python("-c", EXIT, when)
    assert (done.returncode, done.stdout, done.stderr) == (0, "4\n", "")


def test_without_the_extra_the_import_names_it():
    done = python(
        "-c", "import sys; sys.modules['pydantic_ai'] = None; import idlecompact.adapters.pydantic_ai"
    )
    assert "idlecompact[pydantic-ai]" in done.stderr.splitlines()[-1]


def test_the_example():
    done = python("examples/pydantic_ai_agent.py")
    assert (done.returncode, done.stderr) == (0, "")
    order = [
        done.stdout.index(said) for said in ("The context is at", "Compact the", "was compacted", "summary +")
    ]
    assert order == sorted(order)


def test_a_private_name_that_has_gone_is_an_error_that_names_the_version():
    gone = "import pydantic_ai_harness.compaction, pydantic_ai_harness._inherited_settings as m"
    done = python("-c", f"{gone}; del m.inherit_run_model_settings; import idlecompact.adapters.pydantic_ai")
    assert f"pydantic-ai-harness {version('pydantic-ai-harness')}" in done.stderr.splitlines()[-1]
