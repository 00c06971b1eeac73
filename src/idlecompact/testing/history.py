"""The further tests for an adapter that edits the messages itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from idlecompact.testing.suite import Conformance, climb
from idlecompact.testing.world import PATIENCE, SUMMARY, Step


def tools(*results: float, **each: Any) -> list[Step]:
    """A turn whose tool results have these sizes, as percentages of the window."""
    return [*(Step(tool="work", result=result, **each) for result in results), Step()]


class HistoryConformance(Conformance):
    """Its host gives the world `Message`s, so that the checker can judge all seven promises.

    The host's `turn` also attaches `world.images(prompt)`, and its `stop(conversation)` cancels the
    running turn as the user's Stop does. What a failed turn had finished stays in the history.
    """

    def chat(self, turns: int, each: float) -> None:
        """Earlier turns that only a summary can shrink."""
        for _ in range(turns):
            self.turn(size=each)

    @contextmanager
    def failing(self) -> Iterator[None]:
        with pytest.raises(Exception):  # noqa: B017, PT011 - each host has its own errors
            yield
        self.running.settle()

    def stopped(self, *steps: Step, size: float = 0, images: int = 0) -> None:
        """A turn that the user stops after `steps`, while the model is writing."""
        world = self.world
        turn = self.threads.submit(self.send, *steps, Step(hangs=True), size=size, images=images)
        turn.add_done_callback(lambda _: world.release())
        world.until(lambda: world.hanging or turn.done())
        if turn.done():
            turn.result()
        self.running.stop("a")  # type: ignore[attr-defined]  # only a host that can, has it
        assert turn.exception(PATIENCE) is not None

    def test_19_a_large_prompt_is_sent_whole(self) -> None:
        world = self.start()
        self.chat(4, 5)
        self.turn(size=78)
        assert SUMMARY in world.requests[-1]

    def test_19_a_first_prompt_may_take_the_room_for_output(self) -> None:
        world = self.start(max_output=32_000)
        self.turn(size=70)
        assert len(world.requests) == 1

    def test_19_a_prompt_that_got_no_reply_stays(self) -> None:
        self.start()
        self.chat(4, 10)
        with self.failing():
            self.send(Step(fails=True), size=40)
        assert self.compacted()

    def test_19_a_prompt_whose_reply_was_summarised_may_go(self) -> None:
        self.start()
        with self.failing():
            self.send(Step(tool="work", result=35), Step(fails=True), size=78)
        self.turn(size=78)

    def test_19_the_providers_error_stands_for_a_prompt_over_the_window(self) -> None:
        world = self.start("refusal")
        self.chat(2, 5)
        with self.failing():
            self.send(size=110)
        assert len(world.requests) == 2

    def test_20_a_rescue_keeps_the_prompt(self) -> None:
        world = self.start("images")
        self.turn(*tools(*[15] * 9), size=3, images=1)
        assert SUMMARY in world.requests[-1]

    def test_20_the_last_exchange_stays_at_idle(self) -> None:
        self.start("images")
        self.chat(6, 10)
        self.turn(size=18, images=1)
        assert self.compacted()

    def test_20_the_last_exchange_stays_after_a_failed_turn(self) -> None:
        self.start()
        with self.failing():
            self.send(Step(fails=True), size=25)
        self.turn(Step(to=80))
        assert self.compacted()

    @pytest.mark.parametrize("end", ["length", "refusal", "content_filter", "error", "verbose", "cuts"])
    def test_21_and_22_half_a_summary_is_not_used(self, end: str) -> None:
        world = self.start(summariser=end)
        self.turn(*climb(80))
        assert world.summaries
        assert not self.compacted()

    def test_22_pieces_stop_at_a_summary_that_grows(self) -> None:
        world = self.start("refusal", summariser="verbose", summariser_accepts=30_000)
        self.turn(*climb(80))
        assert len(world.summaries) == 1

    def test_22_a_small_summariser_is_shown_everything_in_pieces(self) -> None:
        world = self.start("refusal", summariser_accepts=20_000)
        self.turn(*tools(30, 30, 18))
        assert len(world.summaries) >= 4
        assert self.compacted()

    @pytest.mark.parametrize("wording", ["The input (N tokens) is longer than {limit}", "Bad request"])
    def test_23_a_refusal_of_unknown_wording_is_worth_a_rescue(self, wording: str) -> None:
        world = self.start("refusal", accepts=85_000, refusal=wording)
        self.chat(7, 10)
        self.turn(size=18)
        assert SUMMARY in world.requests[-1]

    @pytest.mark.parametrize("usage", ["searched", "reasoned"])
    def test_24_usage_that_is_not_the_size(self, usage: Any) -> None:
        world = self.start(usage)
        self.chat(3, 10)
        self.turn(Step(tool="work", usage=usage), Step(usage=usage))
        self.turn()
        assert (world.summaries, world.notices) == ([], [])

    def test_25_text_that_costs_less_than_its_estimate(self) -> None:
        world = self.start(density=0.5)
        self.chat(3, 8)
        self.turn(*tools(42))
        assert (world.summaries, world.notices) == ([], [])

    def test_25_text_that_costs_more_than_its_estimate(self) -> None:
        world = self.start(density=2, accepts=200_000)
        self.chat(6, 10)
        self.turn(*tools(45))
        assert SUMMARY in world.requests[-1]

    def test_25_a_refusal_shows_that_the_estimate_was_low(self) -> None:
        world = self.start("refusal", density=1.6)
        self.turn(*tools(0, 120))
        assert SUMMARY in world.requests[-1]

    @pytest.mark.parametrize("rule", ["signed-thinking", "bound-thinking", "alternate"])
    def test_27_to_29_every_request_is_valid(self, rule: str) -> None:
        facts = {"alternate": True} if rule == "alternate" else {"thinking": rule.split("-")[0]}
        world = self.start(rule, **facts)
        self.chat(6, 10)
        self.turn(*tools(17, 1, 1))  # a notice, and then a compaction at idle
        self.turn(*tools(20, 20, 20))
        self.turn(*tools(20, 20, 1))  # a trim
        self.chat(2, 20)
        self.turn(*tools(*[20] * 7))  # a rescue, and then one that cuts the running turn
        assert world.interruptions >= 2
        assert self.compacted()

    def test_28_room_comes_from_earlier_turns_first(self) -> None:
        world = self.start()
        self.chat(7, 10)
        self.turn(*tools(3, 3, 3, parallel=3))
        assert world.interruptions == 1

    def test_a_result_over_the_window_does_not_end_the_conversation(self) -> None:
        self.start()
        self.turn(*tools(5, 120))
        assert self.compacted()

    def test_a_trim_comes_before_a_rescue_and_loses_nothing(self) -> None:
        world = self.start("trim")
        self.turn(*tools(30, 30))
        fact = "#0003-0010;"  # it stands only in the first result
        assert fact in world.requests[-1]
        before = len(world.requests)
        self.turn(*tools(20, 20, 1)[:-1], Step(tool="read"), Step())
        assert [fact in request for request in world.requests[before:]] == [True, True, False, False, True]
        assert world.interruptions == 0
        assert "#0003-1000;" in world.summaries[0]  # far past the page that was read back
        assert self.compacted()

    def test_a_compaction_gives_way_to_a_prompt_and_follows_that_turn(self) -> None:
        world = self.start("give-way", "clock")
        self.begin_a_slow_compaction()
        world.skip(3)
        self.threads.submit(self.send).result(PATIENCE / 2)
        assert SUMMARY not in world.requests[-1]
        world.may_finish.set()
        self.running.settle()
        assert self.compacted()

    def test_a_stopped_turn_is_not_compacted_until_the_next_has_ended(self) -> None:
        world = self.start("stop")
        self.stopped(*climb(78)[:-1])
        self.running.settle()
        assert world.summaries == []
        assert not self.compacted()
        assert self.compacted()

    def test_the_models_note_reaches_the_summariser(self) -> None:
        world = self.start()
        self.turn(*climb(40)[:-1], Step(tool="compact_now", note="Keep the port numbers."), Step())
        assert "Keep the port numbers." in world.summaries[0]

    def test_generated_conversations(self) -> None:
        pytest.importorskip("hypothesis")
        from idlecompact.testing.generated import explore

        explore(self)
