"""A threshold that the user sets above DSH's own trigger."""

import pytest

from idlecompact.adapters.wire.cap import make_room
from idlecompact.fsm import Policy, Usage
from tests.dsh.model import Reply
from tests.dsh.rig import FILLER, MAX_OUTPUT, SMALL, STEP, SUMMARISE, WINDOW, Dsh, work


def caps(chat):
    return [request.body["max_tokens"] for request in chat.requests if request.kind == STEP]


def test_75_percent_is_obeyed_at_the_shipped_sizes(program, tmp_path, request):
    lowered = {"0.2.1": 134_464, "0.1.5": 200_000}[request.node.callspec.params["program"]]
    with Dsh(tmp_path, program=program, row={"thresholdRatio": 0.75}) as dsh:
        chat = dsh.chat()
        chat.turn("one" + FILLER * 280, Reply(300_000, text=FILLER * 280))  # enough for DSH to compact
        assert "Threshold: 750,000 of 1,000,000 tokens (75%), as you set it." in chat.status
        chat.turn("two", work(550_000), work(700_000), Reply(745_000))
        assert chat.kinds == [STEP] * 4
        chat.turn("three", work(795_000), Reply(795_000))
        assert (chat.kinds[4:], chat.interruptions) == ([STEP, STEP, SUMMARISE], 0)
        chat.turn("four", work(SMALL), Reply(SMALL))
        assert caps(chat) == [MAX_OUTPUT] * 2 + [lowered] * 4 + [MAX_OUTPUT] * 2


def test_a_threshold_out_of_reach_is_told_once_and_costs_no_output(tmp_path):
    with Dsh(tmp_path, row={"thresholdRatio": 0.85}) as dsh:
        chat = dsh.chat()
        chat.turn("one", work(500_000), Reply(500_000))
        chat.turn("two", Reply(500_000))
        [row] = chat.rows
        assert row.startswith("Your threshold of 850,000 is not used")
        assert caps(chat) == [MAX_OUTPUT] * 3


@pytest.mark.parametrize(
    ("ratio", "trigger", "cap"),
    [(None, 678_464, None), (0.6, 678_464, None), (0.65, 700_000, 234_464), (0.79, 800_000, 134_464)],
)
def test_the_trigger_moves_to_a_growth_above_the_threshold_if_it_can(ratio, trigger, cap):
    reading = Usage(0, SMALL, WINDOW, MAX_OUTPUT, 678_464)
    usage, lowered = make_room(Policy(threshold_ratio=ratio), reading, 800_000)
    assert (usage.host_limit, lowered and lowered["tokens"]) == (trigger, cap)
