"""Several workers, a process for each turn, and the streams of a web app."""

import asyncio
import json

import pytest
from pydantic_ai.messages import ModelRequest
from pydantic_ai.ui.ag_ui import AGUIAdapter
from pydantic_ai.ui.vercel_ai import VercelAIAdapter

from idlecompact import MemoryStore, Policy
from idlecompact.testing import Step
from idlecompact.testing.world import SUMMARY
from tests.pydantic_ai import clients
from tests.pydantic_ai.test_runs import python

LAST = {"idlecompact_last_turn": True}


def test_two_workers_pay_for_the_same_summaries_as_one(world, start):
    paid = []
    for name, count in (("a", 1), ("b", 2)):
        options = {"store": MemoryStore()}
        workers, history = [start(options=options) for _ in range(count)], []
        for turn in range(9):
            chat = workers[turn % count]
            chat.name = name
            history = chat.say(Step(tool="work", result=20), Step(), message_history=history).all_messages()
        paid.append(len(world.summaries) - sum(paid))
    assert (paid, world.interruptions, chat.saw_summary) == ([2, 2], 0, True)


def test_no_summary_follows_a_last_turn(world, chat):
    chat.say(Step(72))
    chat.say(Step(77), metadata=LAST)
    assert world.summaries == []
    chat.say()
    assert len(world.summaries) == 1


TURN = """
import pathlib, sys
from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessagesTypeAdapter as Messages
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from idlecompact.adapters.pydantic_ai import IdleCompact

url, folder, *prompts = sys.argv[1:]
idle = IdleCompact(store=f"sqlite:///{folder}/state.db", window=100_000)
agent = Agent(OpenAIChatModel("m", provider=OpenAIProvider(url, "key")), capabilities=[idle])
file = pathlib.Path(folder, "history.json")
for prompt in prompts:
    history = Messages.validate_json(file.read_bytes()) if file.exists() else []
    file.write_bytes(agent.run_sync(prompt, message_history=history).all_messages_json())
assert idle.settle()
"""


def test_a_process_finishes_the_summary_and_the_next_uses_it(world, tmp_path):
    with clients.serve(world) as server:
        for sizes in ([72, 77], [0]):
            prompts = [world.prompt("a", [Step(size)]) for size in sizes]
            done = python("-c", TURN, f"{server.url}/v1", tmp_path, *prompts)
            assert done.returncode == 0, done.stderr
    assert (SUMMARY in world.requests[-1], len(world.summaries)) == (True, 1)


def vercel_ai(messages):
    body = {"trigger": "submit-message", "id": "chat", "messages": messages}
    return body, lambda chunk: chunk["type"] == "data-idlecompact" and chunk["data"]


def ag_ui(messages):
    body = {"threadId": "chat", "runId": f"run{len(messages)}", "messages": messages}
    body |= {"state": {}, "tools": [], "context": [], "forwardedProps": {}}
    return body, lambda chunk: chunk.get("name") == "idlecompact" and chunk["value"]


@pytest.mark.parametrize(("kind", "protocol"), [(VercelAIAdapter, vercel_ai), (AGUIAdapter, ag_ui)])
def test_a_browser_is_warned_and_asked_and_its_own_history_gets_the_summary(world, start, kind, protocol):
    world.policy = Policy(confirm="always")
    options, log = {"store": MemoryStore(), "confirm": "deferred"}, []
    first, second = start(options=options, instructions="Be brief."), start(options=options)

    async def post(worker, *steps):
        log.append(ModelRequest.user_text_prompt(world.prompt("a", steps)))
        messages = [each.model_dump(mode="json", by_alias=True) for each in kind.dump_messages(log)]
        body, ours = protocol(messages)
        adapter = kind(worker.agent, kind.build_run_input(json.dumps(body).encode()))
        events = worker.idle.announce(adapter.run_stream_native(), adapter.conversation_id)
        stream = adapter.transform_stream(events, on_complete=lambda done: log.extend(done.new_messages()))
        chunks = [json.loads(line[6:]) async for line in adapter.encode_stream(stream) if "{" in line]
        return [news for chunk in chunks if (news := ours(chunk))]

    async def browse():
        await post(second, Step(tool="work", result=70), Step())
        warning, question, status = await post(first, Step(77, "work"), Step())
        assert [each["type"] for each in (warning, question, status)] == ["warning", "question", "status"]
        assert status["tokens"] > status["threshold"]
        assert [await second.idle.aanswer("chat", question["ticket"], True) for _ in range(2)] == [
            True,
            False,
        ]
        await asyncio.to_thread(world.until, lambda: any("was compacted" in each for each in world.notices))
        for worker in (second, first):
            *_, status = await post(worker, Step())
            assert status["tokens"] < 20_000
        assert (SUMMARY in world.requests[-1], len(world.summaries)) == (True, 1)

    asyncio.run(browse())


def test_a_reader_that_leaves_ends_the_turn(world, chat):
    async def app():
        body, _ = vercel_ai([{"id": "1", "role": "user", "parts": [{"type": "text", "text": prompt}]}])
        adapter = VercelAIAdapter(chat.agent, VercelAIAdapter.build_run_input(json.dumps(body).encode()))
        events = chat.idle.announce(adapter.run_stream_native(), "chat")
        await anext(events)
        await events.aclose()
        assert not chat.idle.status_data("chat")["busy"]

    prompt = world.prompt("a", [Step(tool="work"), Step()])
    asyncio.run(app())
