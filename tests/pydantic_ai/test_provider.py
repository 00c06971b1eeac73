"""The real OpenAI client against a loopback server. Its connections belong to the loop that opened them."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai
import pytest
from pydantic_ai import Agent
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai_harness.compaction import SummarizingCompaction

from idlecompact.adapters.pydantic_ai import IdleCompact
from idlecompact.testing import Step, TooLong, World
from idlecompact.testing.world import SUMMARY


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # connections are kept, as a provider keeps them

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        world, texts = self.server.world, [str(message["content"]) for message in body["messages"]]
        summarising = "tools" not in body
        self.server.calls.append((summarising, self.client_address, self.headers, body))
        try:
            text = world.summarise(texts) if summarising else world.respond(texts).text
        except TooLong as error:
            detail = {
                "message": str(error),
                "type": "invalid_request_error",
                "code": "context_length_exceeded",
            }
            return self.send(400, json.dumps({"error": detail}))
        sizes = {"prompt_tokens": len("".join(texts)) // 4, "completion_tokens": len(text) // 4}
        message = {"role": "assistant", "content": text}
        reply = {
            "id": "1",
            "created": 1,
            "model": "m",
            "object": "chat.completion.chunk" if body.get("stream") else "chat.completion",
            "choices": [{"index": 0, "finish_reason": "stop", "message": message, "delta": message}],
            "usage": {**sizes, "total_tokens": sum(sizes.values())},
        }
        if body.get("stream"):
            return self.send(200, f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n", "text/event-stream")
        return self.send(200, json.dumps(reply))

    def send(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.world, server.calls, server.block_on_close = World(), [], False
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.world.may_finish.set()
        server.shutdown()
    assert server.world.faults == []


def chat_model(server, own_client=False):
    if own_client:
        provider = OpenAIProvider(openai_client=openai.AsyncOpenAI(base_url=server.url, api_key="key"))
    else:
        provider = OpenAIProvider(base_url=server.url, api_key="key")
    provider.client.max_retries = 0  # a retry would hide a broken connection
    return OpenAIChatModel("m", provider=provider, profile={"context_window": 100_000})


def sync(agent, prompt, **given):
    return agent.run_sync(prompt, **given)


def fresh_loop(agent, prompt, **given):
    return asyncio.run(agent.run(prompt, **given))


def streamed(agent, prompt, **given):
    with agent.run_stream_sync(prompt, **given) as stream:
        stream.get_output()
    return stream


def fill(server, agent, run=sync):
    history = []
    for size in (40, 72, 77):
        history = run(agent, server.world.prompt("a", [Step(size)]), message_history=history).all_messages()
    return history


@pytest.mark.parametrize("run", [sync, fresh_loop, streamed])
@pytest.mark.parametrize("fallback", [False, True])
def test_the_summary_is_written_between_turns_on_a_connection_of_its_own(server, run, fallback):
    world, idle, model = server.world, IdleCompact(), chat_model(server)
    settings = {"extra_headers": {"X-Team": "blue"}, "openai_store": False}
    agent = Agent(FallbackModel(model) if fallback else model, capabilities=[idle], model_settings=settings)
    world.may_finish.clear()
    history = fill(server, agent, run)
    world.until(lambda: world.summaries)  # while no loop of the app's runs
    run(agent, world.prompt("b", [Step()]))
    world.may_finish.set()
    run(agent, world.prompt("a", [Step()]), message_history=history)
    assert SUMMARY in world.requests[-1]
    ((_, address, headers, body),) = [call for call in server.calls if call[0]]
    assert [call[1] for call in server.calls].count(address) == 1
    assert (headers["Authorization"], headers["X-Team"], body["store"]) == ("Bearer key", "blue", False)


def test_a_client_that_the_user_brought_stays_on_the_loop_of_the_turns(server):
    world, idle = server.world, IdleCompact()
    agent = Agent(chat_model(server, own_client=True), capabilities=[idle])
    history = fill(server, agent)
    assert not idle.settle()  # and at once: it cannot go on until the loop does
    sync(agent, world.prompt("a", [Step()]), message_history=history)
    assert SUMMARY in world.requests[-1]


def test_in_an_async_app_such_a_client_works_between_turns(server):
    world, idle = server.world, IdleCompact()
    agent = Agent(chat_model(server, own_client=True), capabilities=[idle])

    async def app():
        history = []
        for size in (40, 77):
            history = (
                await agent.run(world.prompt("a", [Step(size)]), message_history=history)
            ).all_messages()
        await idle.asettle()
        assert len(world.summaries) == 1
        await agent.run(world.prompt("a", [Step()]), message_history=history)

    asyncio.run(app())
    assert SUMMARY in world.requests[-1]


def test_a_summariser_given_by_name_works_between_turns(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    idle = IdleCompact(SummarizingCompaction("openai-chat:m"))
    fill(server, Agent(chat_model(server, own_client=True), capabilities=[idle]))
    assert idle.settle(timeout=60)
    assert len(server.world.summaries) == 1


@pytest.mark.parametrize("run", [sync, streamed])
def test_the_providers_refusal_is_rescued(server, run):
    agent = Agent(chat_model(server), capabilities=[IdleCompact()])
    history = run(agent, server.world.prompt("a", [Step(30)])).all_messages()
    history = run(agent, server.world.prompt("a", [Step(32)]), message_history=history).all_messages()
    server.world.accepts = 20_000
    run(agent, server.world.prompt("a", [Step()]), message_history=history)
    assert SUMMARY in server.world.requests[-1]
