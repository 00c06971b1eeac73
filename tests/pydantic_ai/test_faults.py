"""Faults that need a feature of Pydantic AI's, through real clients. The conformance suite has the rest."""

import json
from dataclasses import replace

import pytest
from pydantic_ai import BinaryContent, ToolReturn
from pydantic_ai import messages as m
from pydantic_ai.capabilities import Hooks
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai_harness.compaction import SummarizingCompaction

from idlecompact.testing import Step
from tests.pydantic_ai import clients


@pytest.mark.parametrize("end", ["length", "content_filter", "error", "cuts"])
def test_21_and_22_ollama_writes_or_reads_only_a_part(world, connect, end):
    world.window = world.accepts = 4096
    world.summariser, chat = end, connect("ollama")
    before = chat.fill().all_messages()
    assert world.summaries
    assert chat.say().all_messages()[:-2] == before


def test_22_a_small_summariser_gets_pieces_that_fit_with_the_harnesss_long_prompt(world, server, connect):
    world.window = world.accepts = 20_000
    small = clients.model(server, "ollama")
    type(small).context_window = world.summariser_accepts = 4096
    chat = connect("chat", summarizer=SummarizingCompaction(small))
    chat.say(Step(tool="work", result=72), Step())
    chat.say(Step(77))
    chat.say()
    assert chat.saw_summary
    assert len(world.summaries) == sum("tools" not in body for body in server.bodies) > 4  # none was refused


def test_25_tool_output_that_another_capability_clears_is_not_counted(world, connect):
    def clear(ctx, request):
        def cleared(message):
            parts = [
                replace(p, content="Gone.") if p.part_kind == "tool-return" else p for p in message.parts
            ]
            return replace(message, parts=parts)

        request.messages = [*map(cleared, request.messages[:-1]), request.messages[-1]]
        return request

    chat = connect("chat", Hooks(before_model_request=clear))
    for _ in range(6):
        chat.say(Step(tool="work", result=25), Step())
    assert world.summaries == []
    assert chat.idle.status_data(chat.id)["tokens"] < 30_000
    world.faults.clear()  # the checker does not know of the other capability


@pytest.mark.filterwarnings("ignore:.*is deprecated by its provider")
def test_26_gpt_5_is_held_to_its_limit_for_input(server, connect):
    model = OpenAIResponsesModel("gpt-5", provider=OpenAIProvider(f"{server.url}/v1", api_key="key"))
    chat = connect(model)
    chat.say()
    assert chat.idle.status_data(chat.id)["threshold"] == 272_000 * 0.75


def test_26_a_limit_that_a_refusal_shows_is_remembered(world, connect):
    world.accepts, chat = 60_000, connect("chat")
    chat.say(Step(40))
    chat.say(Step(55, "work", result=10), Step())
    assert chat.idle.status_data(chat.id)["threshold"] < 60_000


def test_30_a_conversation_on_the_server_is_said_once_to_be_unavailable(world, connect):
    chat = connect("responses", openai_conversation_id="conv_1")
    for size in (40, 77, 82, 88):
        chat.say(Step(size))
    assert world.summaries == []
    assert sum("cannot be compacted" in notice for notice in world.notices) == 1


def test_30_a_chain_of_responses_is_broken_by_a_summary_and_then_goes_on(server, connect):
    chat = connect("responses", openai_previous_response_id="auto")
    chat.fill()
    chat.say()
    chat.say()
    assert chat.saw_summary
    assert [bool(body.get("previous_response_id")) for body in server.bodies[-4:]] == [
        True,
        False,
        False,
        True,
    ]


def test_a_fact_in_a_trimmed_result_is_read_back_and_the_history_keeps_it(world, server, connect):
    chat = connect("anthropic")
    chat.say(Step(tool="work", result=60), Step())
    original = chat.history[2].parts[0].content
    world.may_finish.clear()
    chat.send(Step(tool="work", result=45), Step(tool="read"), Step())
    request = json.dumps(server.bodies[-1] if "tools" in server.bodies[-1] else server.bodies[-2])
    assert ("left out" in request, original[:3000] in request, world.interruptions) == (True, True, 0)
    assert chat.history[2].parts[0].content == original
    world.until(lambda: original in "".join(world.summaries))


def test_a_turn_full_of_screenshots_is_rescued(world, connect):
    """A tool's extra content arrives as a user's prompt, which must not have to stay as the real one does."""

    def with_screenshot(ctx, *, call, tool_def, args, result):
        image = BinaryContent(b"\x89PNG" + call.tool_call_id.encode(), media_type="image/png")
        return ToolReturn(result, content=[image])

    world.window = world.accepts = 10_000
    chat = connect("chat", Hooks(after_tool_execute=with_screenshot))
    chat.say(*[Step(tool="work")] * 15, Step())
    assert chat.saw_summary
    world.faults.clear()  # the checker was not told of the images


def test_a_users_note_reaches_the_summariser(world, connect):
    chat = connect("chat")
    chat.say(Step(30))
    chat.say(Step(33))
    chat.idle.request(chat.id, note="the port numbers")
    assert chat.idle.settle(timeout=60)
    assert "the port numbers" in world.summaries[0]


def test_a_summary_of_the_released_version_in_a_full_log_still_starts_the_history(world, connect):
    old = m.CompactionPart("We chose port 8080.", metadata={"idlecompact": True})
    said = [m.ModelRequest.user_text_prompt("forgotten"), m.ModelResponse([m.TextPart("noted")])]
    chat = connect("chat")
    chat.history = [*said, m.ModelRequest([old, m.UserPromptPart("go on")]), said[1]]
    chat.fill()
    assert ("port 8080" in world.summaries[0], "forgotten" in "".join(world.requests)) == (True, False)
    chat.say()
    assert chat.saw_summary
