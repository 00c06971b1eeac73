"""The kinds of fault that depend on a provider, through its real client. The conformance suite has more."""

import threading

import pytest
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.utils.function_calling import convert_to_openai_tool

from idlecompact.testing import Invalid, Step, World
from idlecompact.testing.history import tools
from idlecompact.testing.suite import climb
from idlecompact.testing.world import PATIENCE, SUMMARY
from tests.langchain.rig import Streamed, WireRig, compacted, summarised, thread

PROTOCOLS = ["chat", "responses", "ollama"]
CHAINED = {"use_previous_response_id": True}


@pytest.fixture
def connect(start):
    return lambda protocol, client=None, **facts: start(
        World(**facts), WireRig, protocol=protocol, client=client
    )


def chat(rig, turns, each):
    for _ in range(turns):
        rig.send(size=each)
        rig.settle()


@pytest.mark.parametrize(
    ("protocol", "client", "facts"),
    [
        ("chat", {}, {"alternate": True}),
        ("chat", {"output_version": "v1"}, {}),
        ("responses", {}, {"thinking": "signed"}),
        ("responses", CHAINED, {"thinking": "signed"}),
        ("ollama", {}, {"alternate": True}),
    ],
    ids=str,
)
def test_19_20_and_27_to_30_every_request_is_valid_and_every_saving_real(connect, protocol, client, facts):
    rig = connect(protocol, client, **facts)
    chat(rig, 2, 30)
    compacted(rig, *tools(17, 1, 1))  # a notice, and then a compaction at idle
    compacted(rig, *tools(25, 25))
    compacted(rig, *tools(25, 25, 1))
    assert any("characters left out" in request for request in rig.world.requests)
    chat(rig, 1, 20)
    rig.send(size=78, images=1)
    compacted(rig, *tools(*[20] * 7))  # a rescue that cuts the running turn
    assert rig.world.interruptions
    assert summarised(rig)


@pytest.mark.parametrize(
    ("protocol", "end"),
    [
        *(("chat", end) for end in ("length", "refusal", "content_filter", "error", "cuts")),
        *(("responses", end) for end in ("length", "refusal", "content_filter", "error")),
        *(("ollama", end) for end in ("length", "cuts")),
    ],
)
def test_21_and_22_half_a_summary_is_not_used(connect, protocol, end):
    rig = compacted(connect(protocol, summariser=end))
    assert rig.world.summaries
    assert not summarised(rig)


def test_22_ollama_is_given_pieces_that_fit_its_num_ctx(connect):
    rig = connect("ollama", {"num_ctx": 8192}, window=None, accepts=8192, summariser_accepts=8192)
    compacted(rig, *tools(30, 30, 150))
    assert len(rig.world.summaries) >= 3
    assert summarised(rig)


@pytest.mark.parametrize("protocol", ["chat", "responses"])
def test_23_a_refusal_of_unknown_wording_is_worth_a_rescue(connect, protocol):
    rig = connect(protocol, accepts=85_000, refusal="Bad request")
    chat(rig, 2, 35)
    rig.send(size=18)
    assert SUMMARY in rig.world.requests[-1]


@pytest.mark.parametrize(("protocol", "usage"), [("responses", "searched"), ("chat", "reasoned")])
def test_24_usage_that_is_not_the_size(connect, protocol, usage):
    rig = connect(protocol)
    chat(rig, 1, 18)
    compacted(rig, Step(tool="work", usage=usage), Step(usage=usage))
    assert (rig.world.summaries, rig.world.notices) == ([], [])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_25_the_estimate_is_scaled_by_what_is_reported(connect, protocol):
    rig = connect(protocol, density=0.5)
    chat(rig, 3, 8)
    compacted(rig, *tools(42))
    assert (rig.world.summaries, rig.world.notices) == ([], [])


def test_26_the_limit_that_a_refusal_shows_is_remembered(connect):
    rig = connect("chat", accepts=60_000)
    chat(rig, 4, 17)
    assert rig.world.interruptions + len(rig.world.summaries) >= 1
    rig.restart()
    compacted(rig, Step())
    assert rig.compact.status_data("a")["threshold"] < 60_000


def test_30_the_chain_is_broken_once_and_then_goes_on(connect):
    rig = compacted(connect("responses", CHAINED))
    rig.send(Step(tool="work"), Step())
    rig.restart()
    rig.send()
    assert ["previous_response_id" in body for body in rig.server.bodies[-3:]] == [False, True, True]
    assert SUMMARY in rig.world.requests[-1]


def test_30_a_conversation_on_the_server_is_said_once_to_be_out_of_reach(start):
    rig = start(host=WireRig, protocol="responses", saver=None)
    rig.model.model_kwargs["conversation"] = "conv_1"
    for size in 40, 40, 5:
        rig.send(size=size)
        rig.settle()
    assert rig.world.summaries == []
    assert len([notice for notice in rig.world.notices if "cannot" in notice]) == 1


def test_a_summary_is_streamed_with_its_usage_unless_streaming_is_disabled(connect):
    streamed, plain = compacted(connect("chat")), compacted(connect("chat", {"disable_streaming": True}))
    assert streamed.server.bodies[-1]["stream_options"] == {"include_usage": True}
    assert not plain.server.bodies[-1]["stream"]
    assert summarised(plain)


@pytest.mark.parametrize("fault", ["refuses", "ignores", "cuts"])
def test_a_server_without_proper_streams_is_asked_plainly(connect, fault):
    rig = connect("chat")
    protocol = rig.server.protocols["/v1/chat/completions"]
    stream, play = protocol.stream, rig.server.play

    def refusing(protocol, body):
        if body.get("stream"):
            raise Invalid("Your organization must be verified to stream this model.")
        return play(protocol, body)

    if fault == "refuses":
        rig.server.play = refusing
    else:
        protocol.stream = lambda *given: list(stream(*given))[: 2 * (fault == "cuts")]
    compacted(rig)
    assert not rig.server.bodies[-1]["stream"]
    assert summarised(rig)
    rig.world.faults[:] = [each for each in rig.world.faults if "promise 6" not in each]  # the broken stream


def test_a_gateway_that_sends_the_finish_reason_twice(start):
    class Twice(Streamed):
        def _stream(self, *given, **_):
            yield from super()._stream(*given)
            yield ChatGenerationChunk(message=AIMessageChunk("", response_metadata={"finish_reason": "stop"}))

    rig = start()
    rig.summariser = Twice(play=rig.summariser.play)
    rig.restart()
    assert summarised(compacted(rig))


def test_our_tools_suit_openais_strict_mode(start):
    schemas = [convert_to_openai_tool(tool, strict=True)["function"] for tool in start().compact.tools]
    assert [each["parameters"]["required"] for each in schemas] == [["note"], ["id", "page"]]
    assert "'default'" not in str(schemas)


def test_a_summary_that_gives_way_stops_reading_its_stream(start):
    class Endless(Streamed):
        def _stream(self, *_, **__):
            try:
                while not closed.wait(0.01):
                    started.set()
                    yield ChatGenerationChunk(message=AIMessageChunk("more "))
            finally:
                closed.set()

    rig, started, closed = start(), threading.Event(), threading.Event()
    rig.summariser = Endless(play=None)
    rig.restart()
    rig.send(*climb(80))
    assert started.wait(PATIENCE)
    rig.world.skip(3)
    rig.run(rig.input(), thread() | {"metadata": {"idlecompact_last_turn": True}})
    assert closed.wait(PATIENCE)
    assert SUMMARY not in rig.world.requests[-1]
