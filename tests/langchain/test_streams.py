"""Streams that are dropped, left open or slow, and what the adapter puts in the custom stream."""

import asyncio
import contextvars
import json
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from idlecompact import Policy
from idlecompact.adapters.langchain import _streams
from idlecompact.testing import Step, World
from idlecompact.testing.suite import climb
from idlecompact.testing.world import PATIENCE
from tests.conformance.loop import Loop
from tests.langchain.rig import gather, summarised, thread


def test_a_stream_that_is_dropped_is_a_stopped_turn(start):
    rig = start()
    next(
        state
        for state in rig.agent.stream(rig.input(*climb(90)), thread(), stream_mode="values")
        if state["messages"][-1].type == "tool" and rig.state() == "scheduled"
    )
    assert not rig.compact.status_data("a")["busy"]
    assert not summarised(rig)
    assert summarised(rig)


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_a_stream_that_is_left_open_is_closed_when_its_reader_starts_another_run(start, durability):
    rig = start()
    stream = rig.agent.stream(rig.input(), thread(), durability=durability)
    next(stream)
    result = rig.send()
    assert list(stream) == []
    assert rig.messages() == result["messages"]
    assert [message.type for message in result["messages"]] == ["human", "human", "ai"]


@pytest.mark.parametrize("reference", ["kept", "dropped"])
@pytest.mark.parametrize("then", ["plain", "async"])
def test_so_is_an_async_stream(start, reference, then):
    async def main():
        stream = rig.agent.astream(rig.input(), thread())
        await anext(stream)
        if reference == "dropped":
            del stream
        return rig.send() if then == "plain" else await rig.agent.ainvoke(rig.input(), thread())

    rig = start()
    assert asyncio.run(main())["messages"][-1].type == "ai"


def test_33_a_slow_reader_keeps_its_turn_even_if_its_thread_serves_the_next_request(start):
    rig = start()
    stream, later = rig.agent.stream(rig.input(Step(tool="work"), Step()), thread()), rig.input()
    with ThreadPoolExecutor(1) as pool:  # as Starlette reads a plain stream
        pool.submit(contextvars.Context().run, next, stream).result()
        second = pool.submit(contextvars.Context().run, rig.run, later, thread())
        assert not wait([second], 0.3).done
        assert len(list(stream)) >= 3
        second.result(PATIENCE)
    assert [message.type for message in rig.messages()] == ["human", "ai", "tool", "ai", "human", "ai"]


@pytest.mark.parametrize("way", ["plain", "async"])
def test_33_a_stream_that_keeps_another_run_waiting_too_long_is_closed_and_says_so(start, monkeypatch, way):
    monkeypatch.setattr(_streams, "UNREAD", 0.2)
    rig, loop = start(), Loop()
    stream = (rig.agent.stream if way == "plain" else rig.agent.astream)(rig.input(), thread())
    read = stream.__next__ if way == "plain" else lambda: loop.run("a", anext(stream))
    read()
    with ThreadPoolExecutor() as threads:
        result = threads.submit(rig.send).result(PATIENCE)
    with pytest.raises(RuntimeError, match="nobody read it"):
        read()
    loop.close()
    assert rig.messages() == result["messages"]


def test_a_stream_may_be_read_from_a_new_thread_each_time(start):
    rig = start()
    stream = rig.agent.stream(rig.input(*climb(80)), thread())
    while True:
        with ThreadPoolExecutor() as threads:
            if threads.submit(next, stream, None).result() is None:
                break
    assert summarised(rig)


SHAPES = {
    "one-mode": ({"stream_mode": "custom"}, lambda data: data),
    "modes": ({"stream_mode": ["custom"]}, lambda data: ("custom", data)),
    "subgraphs": ({"stream_mode": "custom", "subgraphs": True}, lambda data: ((), data)),
    "both": ({"stream_mode": ["custom"], "subgraphs": True}, lambda data: ((), "custom", data)),
    "v2": (
        {"stream_mode": "custom", "version": "v2"},
        lambda data: {"type": "custom", "ns": (), "data": data},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("way", ["plain", "async"])
def test_the_warning_and_the_question_ride_in_the_custom_stream(start, way, shape):
    rig, heard = start(World(policy=Policy(confirm="always")), confirm="deferred", stream_notices=True), []
    (options, shaped), given = SHAPES[shape], (rig.input(*climb(80)), thread())
    with rig.compact.listen("a", lambda each: heard.append(each.to_dict())):
        plain = way == "plain"
        chunks = (rig.agent.stream if plain else rig.agent.astream)(*given, **options)
        chunks = list(chunks) if plain else asyncio.run(gather(chunks))
    assert chunks == [shaped({"idlecompact": each}) for each in heard]
    warning, question = json.loads(json.dumps(heard))
    assert (warning["type"], question["type"]) == ("warning", "question")
    assert rig.compact.answer("a", question["ticket"], True)
    assert summarised(rig)


def test_the_warning_comes_when_it_arises(start):
    rig = start(stream_notices=True)
    chunks = rig.agent.stream(rig.input(*climb(85)), thread(), stream_mode=["custom", "updates"])
    modes = [mode for mode, _ in chunks]
    assert "updates" in modes[modes.index("custom") :]


@pytest.mark.parametrize(("asked", "mode"), [(False, "custom"), (True, "values")])
def test_no_other_stream_gets_a_chunk_of_ours(start, asked, mode):
    rig = start(World(policy=Policy(confirm="always")), confirm="deferred", stream_notices=asked)
    chunks = list(rig.agent.stream(rig.input(*climb(80)), thread(), stream_mode=mode))
    assert rig.compact.status_data("a")["question"]
    assert all("idlecompact" not in chunk for chunk in chunks)
