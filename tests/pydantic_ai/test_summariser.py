"""What the summariser is shown, and what happens when it goes wrong."""

import asyncio
import threading
import time

import pytest
from pydantic_ai import messages as m
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai_harness.compaction import SummarizingCompaction, pin

from idlecompact import Policy
from idlecompact.adapters.pydantic_ai._dialect import Messages
from idlecompact.testing import Step, TooLong
from idlecompact.testing.world import SUMMARY, tokens
from tests.pydantic_ai.scripted import Scripted, summarizer, texts


@pytest.mark.parametrize("window", [4000, None], ids=["known", "found by refusals"])
def test_every_word_reaches_a_summariser_with_a_small_window(world, start, window):
    async def reply(messages):
        if tokens("".join(texts(messages))) > 4000:
            raise TooLong("maximum context length")
        return m.ModelResponse([m.TextPart(world.summarise(texts(messages)))])

    chat = start(using=SummarizingCompaction(Scripted(reply, lambda: window)))
    chat.history = [m.ModelRequest.user_text_prompt("§" * 30_000), m.ModelResponse([m.TextPart("¶" * 9000)])]
    chat.say(Step(tool="work", result=40), Step())
    chat.say(Step(tool="work", result=28), Step())
    chat.say()
    assert chat.saw_summary
    shown = "".join(world.summaries)
    assert (shown.count("§"), shown.count("¶")) == (30_000, 9000)


def test_a_tool_result_larger_than_the_window_is_rescued(world, chat):
    chat.say(Step(tool="work", result=130), Step())
    assert chat.saw_summary


def test_a_prompt_larger_than_the_window_is_not_summarised_away(world, chat):
    chat.say(Step(20))
    with pytest.raises(Exception, match="maximum context length"):
        chat.agent.run_sync(world.prompt("a", [Step()]) + "§" * 500_000, message_history=chat.history)
    assert "§" not in world.summaries[0]


def test_a_first_prompt_that_fills_the_window_does_not_lose_its_turn(world, chat):
    prompt = world.prompt("a", [Step(tool="work", result=11), Step()])
    chat.agent.run_sync(prompt + " abc" * 90_000)
    assert chat.saw_summary


def test_a_refusal_that_the_host_does_not_recognise_is_rescued(world, chat):
    model, reply = chat.agent.model, chat.agent.model.reply

    async def refuse(messages):
        model.reply = reply
        raise RuntimeError("prompt is too long")

    chat.say(Step(30))
    model.reply = refuse
    chat.say()
    assert chat.saw_summary


def test_the_summarisers_own_settings_hold(world, start):
    chat = start(using=summarizer(world, keep_tokens=40_000, summary_prompt="Shorten: {messages}"))
    chat.history = [m.ModelRequest([pin("Never deploy.")]), m.ModelResponse([m.TextPart("noted")])]
    chat.fill()
    chat.say()
    assert "Shorten: " in world.summaries[0]
    assert "Never deploy." in world.requests[-1]
    assert 35_000 < tokens(world.requests[-1]) < 41_000


def test_a_providers_encrypted_summary_is_never_replaced(world, chat):
    opaque = m.CompactionPart(encrypted_content="sealed", provider_name="openai")
    chat.history = [m.ModelRequest.user_text_prompt("hello"), m.ModelResponse([opaque, m.TextPart("hi")])]
    chat.fill()
    assert world.summaries == []
    assert "cannot be compacted" in world.notices[-1]


def test_a_failed_rescue_lets_a_request_through_that_still_fits(world, chat):
    world.summariser = "fails"
    chat.say(Step(60, "work"), Step(96, "work"), Step())
    assert world.interruptions == 1


def test_a_summariser_that_hangs_is_cancelled_at_the_deadline(world, start):
    cancelled = threading.Event()

    async def hang(messages):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    world.policy = Policy(compaction_timeout=2)
    chat = start(using=SummarizingCompaction(Scripted(hang)))
    chat.say(Step(72))
    before = chat.send(Step(77)).all_messages()
    assert chat.send().all_messages()[:-2] == before
    assert cancelled.wait(60)


def test_many_conversations_are_summarised_at_once_on_one_thread(world, start):
    world.window = world.accepts = 4000
    threads, everyone = [], asyncio.Barrier(40)

    async def reply(messages):
        threads.append(threading.current_thread())
        await everyone.wait()
        return m.ModelResponse([m.TextPart(world.summarise(texts(messages)))])

    chat = start(using=SummarizingCompaction(Scripted(reply, lambda: 100_000)))

    async def turn(name, history, *steps):
        return (await chat.agent.run(world.prompt(name, steps), message_history=history)).all_messages()

    async def app():
        names = [f"c{number}" for number in range(40)]
        histories = await asyncio.gather(*(turn(name, [], Step(72, "work"), Step(77)) for name in names))
        await chat.idle.asettle()
        await asyncio.gather(*(turn(*each, Step()) for each in zip(names, histories, strict=True)))

    asyncio.run(app())
    assert all(SUMMARY in request for request in world.requests[-40:])
    assert (len(threads), len(set(threads)), chat.idle._runs) == (40, 1, {})


def test_old_messages_are_not_read_again(world, chat, monkeypatch):
    for _ in range(5):
        chat.say(Step(tool="work"), Step())
    seen, read = [], Messages.read
    monkeypatch.setattr(Messages, "read", lambda self, message: seen.append(message) or read(self, message))
    new = chat.say(Step(tool="work"), Step()).all_messages()[-5:]  # with the last turn's answer
    assert seen
    assert all(message in new for message in seen)


def tied_to_the_loop(world):
    """A model of a kind that the adapter cannot copy."""
    return SummarizingCompaction(WrapperModel(summarizer(world).model))


def test_a_summary_whose_loop_was_closed_is_written_on_the_next(world, start):
    chat = start(using=tied_to_the_loop(world))
    for size in (72, 77, 0):
        run = chat.agent.run(world.prompt("a", [Step(size)]), message_history=chat.history)
        chat.history = asyncio.run(run).all_messages()
    assert chat.saw_summary


def test_waiting_for_a_stopped_loop_is_not_a_failure(world, start):
    world.policy = Policy(compaction_timeout=4)
    chat = start(using=tied_to_the_loop(world))
    chat.send(Step(72))
    chat.send(Step(77))
    while not (ends := [event for _, event, *_ in world.steps if event.type == "finished"]):
        time.sleep(0.05)
    assert ends[0].outcome == "busy"
