"""The real clients can read the loopback server, and it refuses what the real providers refuse."""

import anthropic
import ollama
import openai
import pytest

from idlecompact.testing import Step, World
from tests.providers import Server

PARAMETERS = {"type": "object", "properties": {"key": {"type": "string"}}}
FUNCTION = {"name": "work", "parameters": PARAMETERS}


def user(text):
    return {"role": "user", "content": text}


def chat(server, messages, stream=False, **more):
    """Like the three below, it makes one call, and returns the reply and its tool results."""
    api = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0).chat.completions
    given = {"model": "m", "messages": messages, "tools": [{"type": "function", "function": FUNCTION}]} | more
    if stream:
        with api.stream(**given, stream_options={"include_usage": True}) as events:
            reply = events.get_final_completion()
    else:
        reply = api.create(**given)
    assert reply.usage.prompt_tokens
    message = reply.choices[0].message
    calls = message.tool_calls or ()
    return [message, *({"role": "tool", "tool_call_id": c.id, "content": work(server, c.id)} for c in calls)]


def responses(server, messages, stream=False, **more):
    api = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0).responses
    given = {"model": "m", "input": messages, "tools": [{"type": "function", **FUNCTION}]} | more
    if stream:
        with api.stream(**given) as events:
            reply = events.get_final_response()
    else:
        reply = api.create(**given)
    assert reply.usage.input_tokens
    server.last_id = reply.id
    ids = [item.call_id for item in reply.output if item.type == "function_call"]
    return [
        *reply.output,
        *({"type": "function_call_output", "call_id": i, "output": work(server, i)} for i in ids),
    ]


def claude(server, messages, stream=False, **more):
    api = anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0).messages
    tools = [{"name": "work", "input_schema": PARAMETERS}]
    given = {"model": "m", "max_tokens": 100, "messages": messages, "tools": tools} | more
    if stream:
        with api.stream(**given) as events:
            reply = events.get_final_message()
    else:
        reply = api.create(**given)
    assert reply.usage.input_tokens
    ids = [block.id for block in reply.content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": id, "content": work(server, id)} for id in ids]
    return [{"role": "assistant", "content": reply.content}, *[user(results)] * bool(results)]


def local(server, messages, stream=False):
    tools = [{"type": "function", "function": FUNCTION}]
    reply = ollama.Client(server.url).chat("m", messages, tools=tools, stream=stream)
    parts = list(reply) if stream else [reply]
    server.counted = parts[-1].prompt_eval_count
    calls = [call for part in parts for call in part.message.tool_calls or ()]
    text = "".join(part.message.content for part in parts)
    results = [{"role": "tool", "content": server.world.work(c.function.arguments["key"])} for c in calls]
    return [{"role": "assistant", "content": text, "tool_calls": calls}, *results]


def work(server, id):
    return server.world.work(f"<<a.{id.removeprefix('call_')}>>")


def begin(server, call, **more):
    """A prompt, and the first step of its turn."""
    messages = [user(server.world.prompt("a", [Step(tool="work", parallel=2, result=1), Step(3)]))]
    return messages + call(server, messages, **more)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("call", "thinking"), [(chat, None), (responses, "signed"), (claude, "bound"), (local, None)]
)
def test_a_loop_that_edits_nothing_keeps_every_promise(call, thinking, stream):
    with Server(World(thinking=thinking)) as server:
        messages = begin(server, call, stream=stream)
        messages += call(server, messages, stream)
        call(server, [*messages, user(server.world.prompt("a", [Step()]))], stream)
        assert (len(server.world.requests), server.world.faults) == (3, [])


@pytest.mark.parametrize("call", [chat, responses, claude])
def test_a_call_without_its_result_is_refused(call):
    with Server(World()) as server, pytest.raises(Exception, match=r"400.*not followed by its result"):
        call(server, [*begin(server, call)[:-1], user("Go on.")])


@pytest.mark.parametrize(("call", "words"), [(chat, "maximum"), (responses, "maximum"), (claude, "too long")])
def test_a_long_request_is_refused(call, words):
    with Server(World()) as server, pytest.raises(Exception, match=f"400.*{words}"):
        call(server, [user(server.world.prompt("a", [Step()], size=101))])


def test_ollama_cuts_a_long_request_without_a_word():
    with Server(World()) as server:
        local(server, [user(server.world.prompt("a", [Step()], size=150))])
        assert server.counted == server.world.accepts


def test_roles_must_alternate():
    with Server(World(alternate=True)) as server, pytest.raises(openai.BadRequestError, match="alternate"):
        chat(server, [*begin(server, chat), user("A notice.")])


def test_an_open_turn_must_begin_with_its_thinking():
    with Server(World(thinking="signed")) as server:
        messages = begin(server, claude)
        del messages[1]["content"][0]
        with pytest.raises(anthropic.BadRequestError, match="must start with a `thinking` block"):
            claude(server, messages)


def test_thinking_is_bound_to_all_before_it():
    with Server(World(thinking="bound")) as server:
        messages = begin(server, claude)
        with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
            claude(server, messages, system="New.")
        dropping = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        assert claude(server, messages, system="New.", thinking=dropping)


@pytest.mark.parametrize("by", ["previous_response_id", "conversation"])
def test_the_server_holds_a_chain(by):
    with Server(World()) as server:
        named = {"conversation": "conv_1"} if by == "conversation" else {}
        messages = begin(server, responses, **named)
        responses(server, messages[-2:], **named or {by: server.last_id})
        assert messages[0]["content"] in server.world.requests[-1]
        assert server.world.faults == []
