"""What is kept in users' checkpoints must open whole in every later version. Never edit `FORMAT_1`."""

import json
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage

from idlecompact import InvalidInput
from idlecompact.adapters.langchain import IdleCompact
from idlecompact.adapters.langchain._meter import Meter
from idlecompact.adapters.langchain._store import Record
from tests.langchain.rig import Played, call

FORMAT_1 = Path(__file__).with_name("format-1.json")
HISTORY = [HumanMessage("你好", id="1"), AIMessage("hello", id="2", tool_calls=[call("work", key="a")])]


def test_a_stored_record_opens_whole_and_its_summary_still_finds_its_messages():
    record = Record.from_json(FORMAT_1.read_text(encoding="utf-8"))
    assert (record.snapshot.state, record.snapshot.tokens) == ("scheduled", 80)
    assert record.settings == {"warn": False}
    assert record.meter == Meter(tokens=80, first="1", count=1, reply="2", overhead=7)
    assert record.summary.text == "A greeting."
    assert record.summary.find([*HISTORY, HumanMessage("more", id="3")]).ids == {"1", "2"}


def test_a_record_from_a_later_version_is_refused_by_name():
    with pytest.raises(InvalidInput, match="format must be 1, not 2"):
        Record.from_json(json.dumps({"format": 2}))


def test_an_absurd_figure_from_the_provider_does_not_fail_the_turn(caplog):
    usage = {"input_tokens": 10**15, "output_tokens": 1, "total_tokens": 10**15 + 1}
    model = Played(play=lambda _: AIMessage("fine", usage_metadata=usage))
    compact = IdleCompact(model, window=1000)
    agent, history = compact.attach(create_agent(model, middleware=[compact])), []
    for _ in range(2):
        history = agent.invoke({"messages": [*history, "hi"]})["messages"]
    assert [message.text for message in history] == ["hi", "fine"] * 2
    assert "tokens must be a whole number" in caplog.text
