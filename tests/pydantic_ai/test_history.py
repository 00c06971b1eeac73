"""The caller owns the history: every way of bringing it back, and of changing it meanwhile."""

import asyncio
from dataclasses import replace

import pytest
from pydantic import BaseModel
from pydantic_ai import BinaryContent
from pydantic_ai import messages as m
from pydantic_ai.capabilities import Hooks, ProcessHistory
from pydantic_ai.conversation import ConversationTypeAdapter
from pydantic_ai.usage import UsageLimits

from idlecompact.adapters.history.pool import Pool
from idlecompact.testing import Step
from idlecompact.testing.world import SUMMARY
from tests.pydantic_ai.conftest import Chat
from tests.pydantic_ai.scripted import texts


def through_json(history):
    return m.ModelMessagesTypeAdapter.validate_json(m.ModelMessagesTypeAdapter.dump_json(history))


def test_the_next_run_gets_the_summary_and_the_host_records_it(world, chat):
    given = chat.fill().all_messages()
    copy = through_json(given)
    result = chat.say()
    assert chat.saw_summary
    assert given == copy
    (record,) = result.compactions
    assert (record.handler, record.reason, record.summarized[0]) == ("idlecompact", "threshold", given[0])
    assert given[-1] in chat.history  # the last answer stays word for word
    assert len(result.new_messages()) == 2
    assert (chat.say().compactions, chat.saw_summary, len(world.summaries)) == ([], True, 1)


def test_an_idle_summary_is_not_charged_to_the_next_run_but_its_cost_is_recorded(chat):
    chat.fill()
    result = chat.say(usage_limits=UsageLimits(total_tokens_limit=32_000))
    assert result.usage.input_tokens == result.response.usage.input_tokens
    assert result.compactions[0].metadata["usage"]["input_tokens"] > 70_000


def test_a_run_pays_for_its_own_rescue(world, chat):
    result = chat.say(Step(tool="work", result=60), Step(tool="work", result=60), Step())
    steps = sum(each.usage.input_tokens for each in result.conversation.messages if each.kind == "response")
    assert (
        result.usage.input_tokens - steps == result.compactions[0].metadata["usage"]["input_tokens"] > 60_000
    )


def test_json_that_changes_the_types_of_values_still_matches(chat):
    class Row(BaseModel):
        pair: tuple[int, int]

    image = BinaryContent(b"\x89PNG", media_type="image/png")
    chat.history = [
        m.ModelRequest([m.UserPromptPart(["look", image])]),
        m.ModelResponse([m.ToolCallPart("rows", {"n": 1}, "call")]),
        m.ModelRequest([m.ToolReturnPart("rows", [Row(pair=(1, 2)), {"文": 1.0}], "call")]),
        m.ModelResponse([m.TextPart("seen")]),
    ]
    chat.fill()
    chat.say(message_history=through_json(chat.history))
    assert chat.saw_summary


@pytest.mark.parametrize("change", ["edit", "in place", "drop the first turn", "undo two turns", "clear"])
def test_a_summary_of_changed_history_is_not_used(world, chat, change):
    history = chat.fill().all_messages()
    if change == "edit":
        history[0] = replace(history[0], parts=[m.UserPromptPart("edited")])
    elif change == "in place":
        history[4].parts[0].content = "edited"
    else:
        history = {"drop the first turn": history[4:], "undo two turns": history[:-8], "clear": []}[change]
    world.forget("a")
    chat.say(message_history=history, conversation_id=chat.id)
    assert not chat.saw_summary
    assert chat.history[:-2] == history


def test_an_edited_history_is_summarised_again_once_it_grows(world, chat):
    chat.fill()
    chat.history[0].parts[0].content += " edited"
    chat.say()
    chat.say(Step(83))
    chat.say()
    assert chat.saw_summary
    assert "edited" in world.summaries[1]


def test_a_cleared_conversation_does_not_wait_for_the_old_summary(world, chat):
    world.may_finish.clear()
    chat.say(Step(72))
    chat.send(Step(77))
    world.until(lambda: world.summaries)
    world.forget("a")
    chat.send(message_history=[], conversation_id=chat.id)
    assert "compacted" not in " ".join(world.notices)
    assert len(chat.history) == 2


def test_both_branches_of_a_fork_get_the_summary(world, chat):
    trunk = chat.fill().all_messages()
    for _ in range(2):
        world.forget("a")
        chat.say(message_history=trunk)
        chat.say()
        assert chat.saw_summary
    assert len(world.summaries) == 1


def test_a_fork_with_a_new_id_is_compacted_on_its_own(world, chat):
    chat.fill()
    chat.say(conversation_id="new")
    assert not chat.saw_summary
    chat.say()
    assert (chat.saw_summary, len(world.summaries)) == (True, 2)


def test_the_summary_outlasts_a_run_that_fails(world, chat):
    chat.fill()
    with pytest.raises(Exception, match="scripted model failed"):
        chat.say(Step(tool="work"), Step(fails=True))
    world.forget("a")
    chat.say()
    assert (chat.saw_summary, len(world.summaries)) == (True, 1)
    assert len(chat.history) < 12


def test_conversations_with_no_id_are_told_apart_by_their_messages(world, chat):
    other = Chat(world, chat.agent, chat.idle, "b")
    other.say()
    chat.fill()
    other.say()
    assert not other.saw_summary
    chat.say()
    assert chat.saw_summary


def test_a_released_conversation_keeps_its_summary(world, chat):
    chat.idle._pool = Pool(chat.idle._make, size=1)
    chat.fill()
    Chat(world, chat.agent, chat.idle, "b").say()
    assert len(chat.idle._pool) == 1
    chat.say()
    assert (chat.saw_summary, len(world.summaries)) == (True, 1)


def test_compacted_history_goes_to_another_process(world, start):
    first, second = start(system_prompt="Be brief."), start()
    first.say(Step(72))
    first.say(Step(94, "work"), Step(97))
    second.say(message_history=through_json(first.idle.compacted(first.history)))
    assert second.saw_summary
    assert world.requests[-1].startswith("Be brief.")
    assert len(world.summaries) == 1  # the old figure on the kept answer caused no rescue


TURNS = [
    [Step(tool="work", result=size)] * count + [Step()] for size, count in [(9, 3), (11, 7), (12, 11)] * 2
]


@pytest.mark.parametrize("form", ["new_messages", "stored conversation"])
def test_every_way_to_keep_history_through_many_compactions_and_rescues(world, connect, form):
    world.window = world.accepts = 20_000
    chat, log, conversation = connect("chat"), [], None
    for steps in TURNS:
        if form == "new_messages":
            log += chat.say(*steps, message_history=log).new_messages()
        else:
            conversation = chat.say(
                *steps, conversation=conversation, usage_limits=UsageLimits(request_limit=None)
            ).conversation
            conversation = ConversationTypeAdapter.validate_json(
                ConversationTypeAdapter.dump_json(conversation)
            )
    reasons = [
        action.reason for *_, actions in world.steps for action in actions if hasattr(action, "reason")
    ]
    assert {"threshold", "rescue"} <= set(reasons)
    assert len(reasons) <= 8  # 474% of the window went by: no summary was wasted
    assert all(request.count("Be brief.") == 1 for request in world.requests)
    if conversation:  # the full log has each result once
        results = [text for text in texts(conversation.messages) if len(text) > 6000]
        assert len(results) == len(set(results)) == 42


def test_a_full_log_is_read_from_its_summary_after_a_restart(world, start):
    chat = start()
    conversation = chat.say(conversation=chat.fill().conversation).conversation
    start().say(conversation=conversation)
    assert SUMMARY in world.requests[-1]
    assert world.requests[-1].startswith(world.requests[-2])  # with the messages that the summary kept
    assert len(world.summaries) == 1


def test_two_messages_sent_during_a_compaction_are_both_kept(world, chat):
    world.may_finish.clear()
    chat.say(Step(72))
    history = chat.send(Step(77)).all_messages()

    async def send(prompt):
        result = await chat.agent.run(prompt, message_history=history)
        return result.new_messages()

    async def both():
        waiting = asyncio.gather(*map(send, prompts))
        while len(chat.idle._pool.peek(chat.id).driver._engine.gate.queue) < 2:
            await asyncio.sleep(0.01)
        world.may_finish.set()
        return await waiting

    prompts = [world.prompt("a", [Step()]) for _ in range(2)]
    first, second = asyncio.run(both())
    chat.say(message_history=[*history, *first, *second])
    assert chat.saw_summary
    assert [world.requests[-1].count(prompt) for prompt in prompts] == [1, 1]
    world.faults.clear()  # each run lacked the other's prompt, as it would without us


def test_a_dynamic_system_prompt_stays_current(world, chat):
    @chat.agent.system_prompt(dynamic=True)
    def count():
        return f"{len(world.requests)} so far."

    chat.fill()
    chat.say()
    assert chat.saw_summary
    assert world.requests[-1].startswith("6 so far.")


def test_a_cap_on_the_history_does_not_lose_the_summary(world, start):
    chat = start(ProcessHistory(lambda messages: messages[-5:]))
    for size in (0, 40, 77):
        chat.say(Step(size))
    chat.say()
    assert chat.saw_summary
    world.faults.clear()  # the cap does lose messages


def test_what_a_hook_hides_from_the_model_is_hidden_from_the_summariser(world, start):
    def redact(ctx, request):
        hidden = m.ModelRequest.user_text_prompt("[redacted]")
        request.messages = [hidden if "secret" in str(each.parts[0]) else each for each in request.messages]
        return request

    chat = start(Hooks(before_model_request=redact))
    chat.history = [m.ModelRequest.user_text_prompt("secret"), m.ModelResponse([m.TextPart("noted")])]
    chat.fill()
    chat.say()
    assert chat.saw_summary
    assert "[redacted]" in world.summaries[0]
    assert chat.idle.status_data(chat.id)["tokens"] < 10_000
    chat.say(Step(77))
    assert len(world.summaries) == 2
    assert "secret" not in "".join(world.summaries)


def test_the_models_notice_is_not_stored(world, chat):
    chat.fill()
    assert "[Context usage" in world.requests[-1]
    assert "[Context usage" not in str(chat.history) + world.summaries[0]
