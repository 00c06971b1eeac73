"""What the summariser is shown, what the model is sent, and what the thread keeps."""

import subprocess
import sys
from pathlib import Path

import pytest
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    ModelCallLimitMiddleware,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from idlecompact.adapters.langchain._dialect import Messages
from idlecompact.testing import Step, World
from idlecompact.testing.history import tools
from idlecompact.testing.suite import climb
from idlecompact.testing.world import SUMMARY
from tests.langchain.rig import compacted, thread


def test_the_next_run_puts_the_summary_in_the_thread_and_keeps_a_tail(start):
    rig = compacted(compacted(start(), *climb(72)), Step(78, "work"), Step())
    before = rig.messages()
    summary, *tail, _, _ = rig.send()["messages"]
    assert SUMMARY in summary.text
    assert summary.additional_kwargs == {"lc_source": "summarization"}
    assert tail == before[-4:]
    assert "[Context usage" not in str(before)


def test_a_first_prompt_that_is_kept_follows_the_summary_in_the_thread(start):
    rig = compacted(start(), *tools(26, 26, 26))
    before = rig.messages()
    chunks = list(rig.agent.stream(rig.input(), thread(), stream_mode="messages"))
    summary, prompt, *_, answer, _, _ = after = rig.messages()
    assert SUMMARY in summary.text
    assert (prompt.text, answer) == (before[0].text, before[-1])
    assert len({message.id for message in after}) == len(after) < len(before)
    assert [message.type for message, _ in chunks] == ["ai"]


def test_many_compactions_in_a_row_lose_nothing(start):
    rig = start()
    for steps in [climb(80, start=20), climb(98, start=20), tools(*[30] * 8)] * 2:
        compacted(rig, *steps)
    assert len(rig.world.summaries) >= 6
    rig.send()
    assert rig.world.requests[-1].count(SUMMARY) == 1


def test_the_summarisers_own_window_sizes_the_pieces(start):
    rig = start(World(summariser_accepts=12_000))
    play, calls = rig.summariser.play, []
    rig.summariser.play = lambda messages: calls.append(1) or play(messages)
    rig.summariser.profile = {"max_input_tokens": 12_000}
    compacted(rig, *tools(40, 40)).send()
    assert SUMMARY in rig.world.requests[-1]
    assert len(calls) == len(rig.world.summaries) > 6


TEXT = "abc " * 1000 + "THE END"


@pytest.mark.parametrize(
    "block",
    [
        {"type": "text-plain", "mime_type": "text/plain", "text": TEXT},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": TEXT}},
        {"type": "server_tool_result", "tool_call_id": "s", "status": "success", "output": TEXT},
    ],
    ids=lambda block: block["type"],
)
def test_the_summariser_sees_all_of_a_document(start, block):
    rig = start()
    rig.agent.update_state(thread(), {"messages": [HumanMessage([block]), AIMessage("Read.")]})
    compacted(rig)
    assert TEXT in rig.world.summaries[0]


def test_a_summary_prompt_and_the_users_note_reach_the_summariser(start):
    rig = compacted(start(summary_prompt="Sum up {{this}}: {messages}"), *climb(40))
    assert rig.compact.request("a", note="the {ports}")["ok"]
    rig.settle()
    assert rig.world.summaries[0].startswith("Sum up {this}: <user>")
    assert rig.world.summaries[0].endswith("the {ports}")


def test_25_what_other_middleware_clears_is_not_counted_and_is_still_summarised(start):
    clearing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1000, keep=1)])
    rig = start(middleware=[clearing])
    compacted(rig, *tools(*[14] * 7))
    assert (rig.world.summaries, rig.world.notices) == ([], [])
    compacted(rig, *climb(80, start=30)).send()
    assert SUMMARY in rig.world.requests[-1]
    assert "[cleared]" not in rig.world.summaries[0]
    rig.world.faults.clear()  # the checker takes the clearing for ours


def test_leading_system_messages_stay(start):
    rig = start()
    rig.agent.update_state(thread(), {"messages": [SystemMessage("Be brief.")]})
    system, summary, *_ = compacted(rig).send()["messages"]
    assert system.text == "Be brief."
    assert SUMMARY in summary.text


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
    if change == "edit":
        rig.world.faults.pop()  # the checker takes the edit for ours
    assert "CHANGED" in rig.world.requests[-1]
    assert (SUMMARY in rig.world.requests[-1]) == (change == "append")


def test_a_fork_from_an_earlier_checkpoint_gets_no_summary_of_its_future(start):
    rig = compacted(start(), Step(10))
    earlier = rig.agent.get_state(thread()).config
    compacted(rig, *climb(80, start=20))
    rig.world.forget("a")
    assert len(rig.agent.invoke(rig.input(), earlier)["messages"]) == 4
    assert SUMMARY not in rig.world.requests[-1]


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


def test_a_later_run_reads_only_the_messages_that_are_new(start, monkeypatch):
    rig, read, original = compacted(start(), *tools(*[1] * 10)), set(), Messages.read
    old = {message.id for message in rig.messages()[:-1]}
    monkeypatch.setattr(Messages, "read", lambda self, each: read.add(each.id) or original(self, each))
    rig.send()
    assert read
    assert not read & old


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
    assert "This summary replaces" in result.stdout


def test_without_the_extra_it_says_which():
    result = python(
        "-c", "import sys; sys.modules['langchain'] = None; import idlecompact.adapters.langchain"
    )
    assert "install idlecompact[langchain]" in result.stderr
