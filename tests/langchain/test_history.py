"""What the summariser is shown, what the model is sent, and what the thread keeps."""

import subprocess
import sys
from collections import deque
from pathlib import Path

import pytest
from langchain.agents.middleware import ModelCallLimitMiddleware, wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

from idlecompact import Policy, testing
from idlecompact.adapters.history.pool import Pool
from idlecompact.adapters.langchain import _meter
from idlecompact.adapters.langchain._summariser import evicted
from idlecompact.testing import Step, World
from idlecompact.testing.suite import climb
from idlecompact.testing.world import SUMMARY, tokens
from tests.langchain.rig import call, parted, thread


def compacted(rig, *steps):
    rig.send(*(steps or climb(80)))
    rig.settle()
    return rig


def test_the_next_run_puts_the_summary_in_the_thread_and_keeps_a_tail(start):
    rig = compacted(start(), *climb(78)[:-1], Step(80, "work"), Step())
    before = rig.messages()
    summary, *tail, _, _ = rig.send()["messages"]
    assert summary.text.startswith("Here is a summary")
    assert 3 <= len(tail) < len(before) // 2
    assert tail == before[-len(tail) :]
    assert "[Context usage" not in str(before)


def test_many_compactions_in_a_row_lose_nothing(start):
    rig = start()
    for steps in [
        climb(80, start=20),
        climb(98, start=20),
        [Step(tool="work", result=30)] * 8 + [Step()],
    ] * 2:
        compacted(rig, *steps)
    assert len(rig.world.summaries) >= 6
    rig.send()
    assert rig.world.requests[-1].count(SUMMARY) == 1


@pytest.mark.parametrize("known", [True, False], ids=["window-known", "learnt-by-refusal"])
def test_a_summariser_with_a_small_window_sees_every_word(start, known):
    def summarise(messages):
        if tokens(messages[0].text) > 12_000:
            raise testing.TooLong
        return play(messages)

    rig = start()
    play, rig.summariser.play = rig.summariser.play, summarise
    rig.summariser.profile = {"max_input_tokens": 12_000} if known else None
    compacted(rig, Step(40, "work"), Step(tool="work", result=40), Step())
    before, after = rig.messages(), rig.send()["messages"]
    gone = "".join(message.text for message in before if message not in after)
    assert len(rig.world.summaries) > 6
    assert gone.count("b") > 70_000
    assert "".join(rig.world.summaries).count("b") >= gone.count("b")


def test_the_summariser_sees_all_of_a_document(start):
    rig = start()
    document = {"type": "text-plain", "mime_type": "text/plain", "text": "abc " * 1000 + "THE END"}
    rig.agent.update_state(thread(), {"messages": [HumanMessage([document])]})
    compacted(rig)
    assert "THE END" in rig.world.summaries[0]


def test_leading_system_messages_stay(start):
    rig = start()
    rig.agent.update_state(thread(), {"messages": [SystemMessage("Be brief.")]})
    system, summary, *_ = compacted(rig).send()["messages"]
    assert system.text == "Be brief."
    assert SUMMARY in summary.text


@pytest.mark.parametrize("newest", [0, 10**6])
@pytest.mark.parametrize("length", range(1, 9))
def test_a_call_is_never_parted_from_its_result_even_one_still_to_come(length, newest):
    messages = [HumanMessage("go"), AIMessage("hello"), HumanMessage("more")]
    for calls in [call("a"), call("b")], [call("c")]:
        messages.append(AIMessage("abc " * 100, tool_calls=calls))
        messages += [ToolMessage("abc", tool_call_id=each["id"]) for each in calls]
    old = evicted(messages[:length], newest)
    assert not parted(old)
    assert not parted(messages[len(old) :])


def test_a_tool_result_larger_than_the_window_does_not_lose_the_turn(start):
    rig = start()
    rig.summariser.profile = {"max_input_tokens": 100_000}
    compacted(rig, Step(30, "work"), Step(tool="work", result=250), Step())
    assert SUMMARY in rig.world.requests[-1]


def test_a_rescue_keeps_the_prompt_that_did_not_fit(start):
    rig = compacted(start(), *climb(50))
    prompt = rig.world.prompt("a", [Step()]) + " xyz" * 55_000
    rig.turn("a", prompt)
    assert SUMMARY in rig.world.requests[-1]
    assert prompt in rig.world.requests[-1]


def test_a_rescue_is_not_a_model_call_to_the_hosts_limit(start):
    steps = climb(98)
    rig = start(middleware=[ModelCallLimitMiddleware(run_limit=len(steps), exit_behavior="error")])
    compacted(rig, *steps)
    assert (rig.world.interruptions, len(rig.world.requests)) == (1, len(steps))


@pytest.mark.parametrize("change", ["edit", "append"])
def test_update_state_during_a_compaction_is_kept(start, change):
    rig = start()
    rig.world.may_finish.clear()
    rig.send(*climb(80))
    rig.world.until(lambda: rig.world.summaries)
    first = rig.messages()[0]
    message = (
        HumanMessage(f"{first.text} CHANGED", id=first.id) if change == "edit" else HumanMessage("CHANGED")
    )
    rig.agent.update_state(thread(), {"messages": [message]})
    rig.world.may_finish.set()
    rig.send()
    assert "CHANGED" in rig.world.requests[-1]
    assert (SUMMARY in rig.world.requests[-1]) == (change == "append")


def test_a_fork_from_an_earlier_checkpoint_gets_no_summary_of_its_future(start):
    rig = compacted(start(), Step(10))
    earlier = rig.agent.get_state(thread()).config
    compacted(rig, *climb(80, start=20))
    rig.world.forget("a")
    assert len(rig.agent.invoke(rig.input(), earlier)["messages"]) == 4
    assert SUMMARY not in rig.world.requests[-1]


def test_a_thread_that_is_deleted_in_mid_compaction_stays_deleted(start):
    rig = start()
    rig.world.may_finish.clear()
    rig.send(*climb(80))
    rig.saver.delete_thread("a")
    rig.world.may_finish.set()
    rig.settle()
    assert list(rig.saver.list(None)) == []
    rig.world.forget("a")
    assert len(rig.send()["messages"]) == 2


def test_a_caller_that_sends_the_whole_transcript_each_time(start):
    rig, transcript = start(saver=None), []
    for _ in range(12):
        transcript += rig.input(Step(tool="work", result=20), Step())["messages"]
        new = rig.agent.invoke({"messages": transcript}, thread())["messages"][-3:]
        transcript += [message.model_dump(exclude={"id"}) for message in new]
        rig.settle()
    assert (len(rig.world.summaries), rig.world.interruptions) == (3, 0)


def test_a_history_that_cannot_be_recognised_again_is_rescued_and_no_more(start):
    rig = start(saver=None)
    for size, summaries in (80, 0), (98, 1):
        rig.world.forget("a")
        rig.agent.invoke(
            {"messages": [("user", "hi"), ("ai", "hello"), *rig.input(*climb(size))["messages"]]}
        )
        rig.settle()
        assert len(rig.world.summaries) == summaries
    assert len(rig.compact._pool) == 0


def test_later_and_settings_outlast_a_restart(start):
    rig = compacted(start(World(policy=Policy(confirm="always"), answers=deque([False]))), *climb(76))
    rig.compact.configure("a", warn_cooldown=7)
    rig.compact.configure("b", enabled=False)
    rig.settle()
    rig.restart()
    compacted(rig, Step())
    assert rig.compact._pool.peek("a").driver.snapshot.policy == Policy(confirm="always", warn_cooldown=7)
    rig.send(*climb(80), conversation="b")
    rig.settle()
    assert (len(rig.world.questions), rig.world.summaries) == (1, [])


def test_a_released_conversation_carries_on_from_its_checkpoint(start):
    rig = start()
    rig.compact._pool = Pool(rig.compact._make, size=1)
    compacted(rig).send(conversation="b")
    assert rig.compact._pool.peek("a") is None
    rig.send()
    assert SUMMARY in rig.world.requests[-1]


def test_an_idle_thread_holds_no_history_in_memory(start):
    for steps in climb(30), climb(80):
        assert compacted(start(), *steps).compact._pool.peek("a")._history is None


@pytest.mark.parametrize("fault", ["put", "get_tuple", "garbage"])
def test_a_record_that_cannot_be_stored_or_read_fails_no_turn(start, caplog, fault):
    class Faulty(InMemorySaver):
        def put(self, config, checkpoint, *rest):
            if config["configurable"]["checkpoint_ns"]:
                if fault == "put":
                    raise OSError("disk full")
                checkpoint["channel_values"]["idlecompact"] = "{}"
            return super().put(config, checkpoint, *rest)

        def get_tuple(self, config):
            if config["configurable"].get("checkpoint_ns") and fault == "get_tuple":
                raise OSError("disk full")
            return super().get_tuple(config)

    rig = compacted(start(saver=Faulty()), Step())
    rig.restart()
    compacted(rig).send()
    assert SUMMARY in rig.world.requests[-1]
    assert "the compaction state could not be" in caplog.text


@pytest.mark.parametrize("usage", ["plain", "none"])
def test_a_step_measures_only_what_is_new(start, monkeypatch, usage):
    @wrap_model_call
    def remind(request, handler):
        return handler(request.override(messages=[*request.messages, HumanMessage("Remember.")]))

    rig = compacted(start(middleware=[remind]), *[Step(tool="work", usage=usage)] * 10, Step(usage=usage))
    rig.restart()
    measured, size = [], _meter.size
    monkeypatch.setattr(_meter, "size", lambda message: measured.append(message) or size(message))
    rig.send(Step(usage=usage))
    assert len(measured) == (2 if usage == "plain" else 3)


def test_the_window_can_be_overridden_and_the_output_cap_is_the_calls(start):
    @wrap_model_call
    def cap(request, handler):
        return handler(request.override(model_settings={"max_tokens": 9000}))

    rig = compacted(start(window=50_000, middleware=[cap]), Step())
    snapshot = rig.compact._pool.peek("a").driver.snapshot
    assert (snapshot.window, snapshot.max_output) == (50_000, 9000)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)


def test_the_example():
    result = python(Path(__file__).parents[2] / "examples/langchain_agent.py")
    assert (result.returncode, result.stderr) == (0, "")
    assert "The context is at" in result.stdout
    assert "Here is a summary" in result.stdout


def test_without_the_extra_it_says_which():
    result = python(
        "-c", "import sys; sys.modules['langchain'] = None; import idlecompact.adapters.langchain"
    )
    assert "install idlecompact[langchain]" in result.stderr
