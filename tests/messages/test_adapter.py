"""What the conformance suite does not see: the caller's list, streams, and bad input."""

import asyncio
import copy
import json
import threading
import time
from contextlib import closing

import anthropic
import ollama
import openai
import pytest

from idlecompact import InvalidInput, MemoryStore
from idlecompact.adapters.messages import IdleCompact, Written
from idlecompact.testing import Step, World
from idlecompact.testing.world import PATIENCE, SUMMARY
from tests.messages import loops
from tests.messages.loops import user
from tests.providers import Server

HOSTS = [loops.Chat, loops.Responses, loops.Claude, loops.Ollama]


def fill(host, turns=4):
    for _ in range(turns):
        host.turn("a", host.world.prompt("a", [Step(tool="work", parallel=2, result=10), Step()]))
    host.settle()


def compacted(host):
    host.turn("a", host.world.prompt("a", [Step()]))
    assert host.world.faults == []
    return SUMMARY in host.world.requests[-1]


def as_json(messages):
    return json.loads(json.dumps(messages, default=lambda value: value.model_dump(mode="json")))


@pytest.mark.parametrize("kind", [loops.Chat, loops.Claude, loops.Ollama])
def test_the_callers_messages_are_never_changed(kind):
    with closing(kind(World(thinking="bound" if kind is loops.Claude else None))) as host:
        fill(host, 3)
        before = copy.deepcopy(host.histories["a"])
        host.turn("a", host.world.prompt("a", [Step(tool="work", result=20)] * 2 + [Step()]))  # a trim
        host.settle()
        assert compacted(host)
        assert host.histories["a"][: len(before)] == before
        assert "[Context usage" not in str(host.histories["a"])


@pytest.mark.parametrize("kind", HOSTS)
def test_another_worker_uses_the_summary_on_a_history_that_went_through_json(kind):
    with closing(kind(World(), store=MemoryStore())) as host:
        fill(host)
        host.restart()
        host.histories["a"] = as_json(host.histories["a"])
        assert compacted(host)
        assert len(host.world.summaries) == 1


def test_an_edit_in_place_is_noticed_at_the_next_step():
    with closing(loops.Claude(World())) as host:
        fill(host, 3)
        for message in host.histories["a"][2::4]:
            message["content"][0]["content"] = "[cleared]"
        host.turn("a", host.world.prompt("a", [Step()], size=30))
        host.settle()
        assert (host.world.notices, host.world.summaries) == ([], [])


def clients(url):
    return {
        "chat": lambda: openai.OpenAI(base_url=f"{url}/v1", api_key="-").chat.completions.create,
        "async chat": lambda: openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="-").chat.completions.create,
        "async responses": lambda: openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="-").responses.create,
        "anthropic": lambda: anthropic.Anthropic(base_url=url, api_key="-").messages.create,
        "async anthropic": lambda: anthropic.AsyncAnthropic(base_url=url, api_key="-").beta.messages.create,
        "ollama": lambda: ollama.Client(url).chat,
        "async ollama": lambda: ollama.AsyncClient(url).chat,
    }


@pytest.mark.parametrize("client", clients(""))
def test_a_stream_is_passed_on_and_its_usage_is_read(client):
    """The provider counts twice the estimate, so only its own figure is over the threshold."""
    with Server(World(density=2)) as server:
        world, messages = server.world, []
        idle = IdleCompact(clients(server.url)[client](), window=world.window, **world.options)
        given = {"model": "m", "tools": idle.tools, "stream": True}
        given |= {"input" if "responses" in client else "messages": messages}
        given |= {"max_tokens": 100} if "anthropic" in client else {}
        given |= {"stream_options": {"include_usage": True}} if "chat" in client else {}

        async def talk():
            for size in (60, 20, 0):
                async with idle.turn("a") as turn:
                    messages.append(user(world.prompt("a", [Step()], size)))
                    if "async" in client:
                        async with await turn.create(**given) as stream:
                            events = [event async for event in stream]
                    else:
                        with turn.create(**given) as stream:
                            events = list(stream)
                    assert len(events) > 1
                    messages.append({"role": "assistant", "content": "Done."})
                await idle.asettle()

        asyncio.run(talk())
        assert SUMMARY in world.requests[-1]


def test_a_turn_takes_any_function_of_the_same_api():
    with Server(World()) as server:
        client = anthropic.Anthropic(base_url=server.url, api_key="-")
        idle = IdleCompact(client.messages.create, window=100_000)

        def streamed(**arguments):
            with client.messages.stream(**arguments) as stream:
                return stream.get_final_message()

        messages = [user(server.world.prompt("a", [Step()], size=10))]
        with idle.turn("a") as turn:
            response = turn.call(streamed, model="m", max_tokens=100, messages=messages, tools=idle.tools)
        assert 0 < idle.status_data("a")["tokens"] - response.usage.input_tokens < 20


def test_a_chain_on_the_server_is_passed_through():
    with closing(loops.Responses(World())) as host:
        world, chain = host.world, {}
        for _ in range(3):
            with host.idle.turn("a", window=world.window) as turn:
                prompt = world.prompt("a", [Step()], size=30)
                response = turn.create(model="m", input=prompt, tools=host.idle.tools, **chain)
                chain = {"previous_response_id": response.id}
            host.settle()
        assert (host.server.bodies[-1]["input"], world.summaries) == (prompt, [])
        assert "cannot be compacted" in world.notices[-1]


def talk(idle, messages, size, /, **more):
    with idle.turn("a") as turn:
        messages.append(user("abc " * size))
        response = turn.create(model="big", **more)
        messages.append({"role": "assistant", "content": "Done."})
    return response


@pytest.mark.parametrize("earlier", [0, 1])
def test_a_refusal_that_comes_as_a_stream_event_is_cured_or_passed_on(earlier):
    error = {"code": "context_length_exceeded", "message": "Your input exceeds the context window."}

    def create(input, **_):
        end = {"error": error} if len(str(input)) > 10_000 else {"output": [], "status": "completed"}
        return iter([{"type": "response.created", "response": {}}, {"type": "end", "response": end}])

    idle = IdleCompact(create, shape="responses", summariser=lambda _: Written("gist"), window=100_000)
    messages = [user("abc " * 2000), {"role": "assistant", "content": "Done."}] * earlier
    first, last = talk(idle, messages, 1000 if earlier else 3000, input=messages)
    assert (first["type"], "error" in last["response"]) == ("response.created", not earlier)


def test_a_summary_is_asked_for_on_the_terms_of_the_conversation():
    calls, messages = [], []

    def create(**arguments):
        calls.append(arguments)
        return {"choices": [{"message": {"role": "assistant", "content": "gist"}, "finish_reason": "stop"}]}

    idle = IdleCompact(create, shape="chat", summariser="small", summariser_window=4000, window=10_000)
    talk(idle, messages, 8000, messages=messages, store=False, response_format={"type": "json_object"})
    assert idle.settle(timeout=PATIENCE)
    assert [(call["model"], call["store"], len(call)) for call in calls[1:]] == [("small", False, 3)] * 3


def test_a_turn_that_the_user_stopped_starts_no_summary():
    idle = IdleCompact(lambda **_: {}, shape="chat", window=10_000)
    with idle.turn("a") as turn:
        turn.create(messages=[user("abc " * 7600)])
        turn.stopped = True
    assert idle.status_data("a")["plan"] == "next-turn"


def test_a_plain_summary_that_streams_gives_way_to_a_prompt():
    world, messages, writing, closed = World(), [], threading.Event(), threading.Event()

    def create(messages, tools=None, **_):
        try:
            while not tools:
                yield {"choices": [{"delta": {"content": "more"}}]}
                writing.set()
                time.sleep(0.01)
            yield {"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]}
        except GeneratorExit:
            closed.set()

    idle = IdleCompact(create, shape="chat", window=10_000, clock=world.options["clock"])
    list(talk(idle, messages, 7600, messages=messages, tools=idle.tools, stream=True))
    assert writing.wait(PATIENCE)
    world.skip(3)
    with idle.turn("a", timeout=PATIENCE, last=True):
        assert closed.wait(PATIENCE)


@pytest.mark.parametrize(
    "arguments", ["{broken", '{"id": "x", "page": "two"}', '{"note": 5, "page": []}', "[]"]
)
@pytest.mark.parametrize("name", ["compact_now", "read_tool_output"])
def test_the_models_bad_arguments_get_an_answer(name, arguments):
    with IdleCompact(print, shape="chat").turn("a") as turn:
        result = turn.result({"id": "c", "function": {"name": name, "arguments": arguments}})
    assert result["tool_call_id"] == "c"
    assert result["content"]


def test_mistakes_are_named():
    with pytest.raises(InvalidInput, match=r"create.*client\.chat\.completions\.create"):
        IdleCompact(openai.OpenAI(api_key="-"))
    with pytest.raises(InvalidInput, match=r"shape.*not an SDK's own"):
        IdleCompact(lambda **_: None)
    idle = IdleCompact(lambda **_: asyncio.sleep(0), shape="chat")
    with idle.turn("a") as turn:
        with pytest.raises(InvalidInput, match="a list of messages"):
            turn.create(input=[])
        with pytest.raises(InvalidInput, match="async def"):
            turn.create(messages=[])
    with pytest.raises(RuntimeError, match="not open"):
        turn.create(messages=[])
