"""One test or more for each kind of fault that users of agent harnesses report."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, ClassVar, Protocol

import pytest

from idlecompact.fsm import Policy
from idlecompact.testing.world import PATIENCE, SUMMARY, Step, World


class Host(Protocol):
    """A real harness with the adapter installed, wired to a `World`."""

    def turn(self, conversation: str, prompt: str) -> object:
        """Run a turn and return when its answer does, or raise. It is called from several threads."""

    def settle(self) -> None:
        """Return once no compaction, question or notice is under way."""

    def clear(self, conversation: str) -> None:
        """Empty the history, as the host's users do."""

    def restart(self) -> None:
        """Drop the adapter and all that it holds in memory. Keep only what the host stores."""

    def close(self) -> None: ...


def climb(to: float, start: float = 10, **each: Any) -> list[Step]:
    """A turn that fills the context to a percentage of the window, a tenth at most in each step."""
    return [*(Step(n, "work", **each) for n in (*range(int(start), int(to), 10), to)), Step(**each)]


class Conformance:
    """Subclass this as `Test...` and set `host`. Name in `lacks` what the harness cannot do."""

    host: ClassVar[Callable[[World], Host]]
    lacks: ClassVar[dict[str, str]] = {}  # from a need, as given to `start`, to the reason

    world: World
    running: Host

    @pytest.fixture(autouse=True)
    def _cleanup(self) -> Iterator[None]:
        with ThreadPoolExecutor() as self.threads:
            yield
            if hasattr(self, "running"):
                self.finish()

    def finish(self) -> None:
        self.world.may_finish.set()
        self.world.release()
        self.running.close()
        del self.running
        self.world.checker.finish()
        self.check(self.world)

    def check(self, world: World) -> None:
        """Runs after every test."""
        assert not world.faults, "\n".join(world.faults)

    def start(self, *needs: str, **facts: Any) -> World:
        for need in self.lacks.keys() & needs:
            pytest.skip(self.lacks[need])
        self.world = World(**facts)
        self.running = type(self).host(self.world)
        return self.world

    def send(self, *steps: Step, conversation: str = "a", size: float = 0, images: int = 0) -> None:
        self.running.turn(conversation, self.world.prompt(conversation, steps or [Step()], size, images))

    def turn(self, *steps: Step, conversation: str = "a", size: float = 0, images: int = 0) -> None:
        self.send(*steps, conversation=conversation, size=size, images=images)
        self.running.settle()

    def restart(self) -> None:
        self.running.restart()
        self.world.restarted()

    def compacted(self, conversation: str = "a") -> bool:
        """Run a short turn, and say whether its request held a summary."""
        self.turn(conversation=conversation)
        return SUMMARY in self.world.requests[-1]

    def begin_a_slow_compaction(self) -> None:
        self.world.may_finish.clear()
        self.send(*climb(80))
        self.world.until(lambda: self.world.summaries)

    def test_01_waits_for_the_end_of_the_turn(self) -> None:
        world = self.start()
        self.turn(*climb(78)[:-1], Step(79, "work"), Step(80, "work"), Step())
        assert (len(world.summaries), world.interruptions) == (1, 0)
        assert self.compacted()

    def test_01_a_failed_turn_has_ended(self) -> None:
        world = self.start()
        with suppress(Exception):
            self.send(*climb(80)[:-1], Step(fails=True))
        self.running.settle()
        self.turn()
        assert self.compacted()
        assert world.interruptions == 0

    def test_01_waits_for_the_task_and_then_asks(self) -> None:
        world = self.start(answers=deque([True]))
        self.turn(Step(tool="todos", todos=("write the tests",)), *climb(78))
        assert (world.questions, world.summaries) == ([], [])
        self.turn(Step(tool="todos"), Step())
        assert len(world.questions) == 1
        assert "saving" in world.questions[0]
        assert self.compacted()

    def test_02_a_turn_that_overflows_is_rescued(self) -> None:
        world = self.start("rescue")
        self.turn(*climb(67))
        self.turn(Step(77, "work"), Step(87, "work"), Step(98, "work"), Step(tool="work", result=5), Step())
        assert world.interruptions >= 1
        assert SUMMARY in world.requests[-1]

    def test_03_leaves_room_for_the_output(self) -> None:
        self.start(window=131_072, accepts=131_072, max_output=65_536)
        self.turn(*climb(45.8))
        assert self.compacted()

    def test_04_a_compaction_that_frees_little_is_not_repeated(self) -> None:
        world = self.start()
        self.turn(*climb(80))
        self.turn(Step(tool="work"), Step())
        assert len(world.summaries) == 1
        world.summariser = "verbose"
        self.turn(*climb(80, start=30))
        tried = len(world.summaries)
        assert tried > 1
        self.turn()
        self.turn()
        assert len(world.summaries) == tried
        assert world.requests[-1].count(SUMMARY) == 1

    @pytest.mark.parametrize("fault", ["fails", "empty"])
    def test_05_a_bad_summariser_leaves_the_history_and_is_not_hammered(self, fault: str) -> None:
        world = self.start(summariser=fault)
        self.turn(*climb(80))
        tried = len(world.summaries)
        assert tried >= 1
        assert not self.compacted()
        assert len(world.summaries) == tried

    def test_05_stops_after_three_failures_and_probes_later(self) -> None:
        world = self.start("clock", summariser="fails")
        self.turn(*climb(78))
        for pause in (30, 120):
            world.skip(pause)
            self.turn()
        tried = len(world.summaries)
        world.skip(300)
        self.turn()
        assert len(world.summaries) == tried
        assert sum("keeps failing" in notice for notice in world.notices) == 1
        world.summariser = "works"
        self.turn(*climb(85, start=85))
        assert self.compacted()

    def test_06_the_old_size_is_void_after_a_compaction(self) -> None:
        world = self.start()
        self.turn(*climb(80))
        self.turn(Step(usage="none"))
        self.turn()
        assert len(world.summaries) == 1

    def test_07_counts_the_last_call_only_and_cached_tokens_once(self) -> None:
        world = self.start()
        self.turn(*climb(60, usage="cached"))
        self.turn(*climb(60, usage="cached"), conversation="b")
        assert (world.summaries, world.notices) == ([], [])

    @pytest.mark.parametrize("how", [{"usage": "cached"}, {"usage": "none"}], ids=["cached", "no-usage"])
    def test_08_does_not_undercount(self, how: dict[str, Any]) -> None:
        self.start()
        self.turn(*climb(80, **how))
        assert self.compacted()

    def test_08_does_not_undercount_chinese(self) -> None:
        self.start("chinese")
        self.turn(*climb(76, usage="none", chinese=True))
        assert self.compacted()

    def test_08_counts_a_tool_result_that_came_after_the_last_reading(self) -> None:
        world = self.start("rescue", "tool-result")
        self.turn(*climb(70)[:-1], Step(tool="work", result=28), Step())
        assert SUMMARY in world.requests[-1]

    def test_09_a_smaller_window_is_judged_at_once(self) -> None:
        world = self.start("window", window=1_000_000)
        self.turn(*(Step(n, "work") for n in range(1, 9)), Step())
        assert world.summaries == []
        world.window = 100_000
        self.turn()
        assert self.compacted()

    def test_09_a_refusal_outranks_the_meter(self) -> None:
        world = self.start("rescue", "refusal", accepts=37_000)
        self.turn(*climb(40))
        assert SUMMARY in world.requests[-1]

    def test_09_says_once_that_no_window_is_known(self) -> None:
        world = self.start("window", window=None)
        self.turn(*climb(20))
        self.turn()
        assert len(world.notices) == 1
        assert "threshold_tokens" in world.notices[0]

    def test_09_takes_a_token_threshold_instead(self) -> None:
        self.start("window", window=None, policy=Policy(threshold_tokens=50_000))
        self.turn(*climb(55))
        assert self.compacted()

    @pytest.mark.parametrize("summariser", ["works", "fails"])
    def test_10_messages_sent_while_compacting_arrive_once_and_in_order(self, summariser: str) -> None:
        world = self.start(summariser=summariser)
        self.begin_a_slow_compaction()
        before = len(world.requests)
        prompts, turns = [world.prompt("a", [Step()]) for _ in range(2)], []
        for prompt in prompts:
            turns.append(self.threads.submit(self.running.turn, "a", prompt))
            time.sleep(0.5)  # for it to reach the gate
        assert len(world.requests) == before
        world.may_finish.set()
        for turn in turns:
            turn.result(PATIENCE)
        world.until(lambda: prompts[1] in world.requests[-1])
        last = world.requests[-1]
        assert [last.count(prompt) for prompt in prompts] == [1, 1]
        assert last.index(prompts[0]) < last.index(prompts[1])
        assert (SUMMARY in world.requests[before]) == (summariser == "works")

    def test_10_a_summary_of_cleared_history_is_discarded(self) -> None:
        world = self.start("clear")
        self.begin_a_slow_compaction()
        self.running.clear("a")
        world.forget("a")
        world.may_finish.set()
        self.running.settle()
        assert not self.compacted()

    def test_11_a_stuck_compaction_is_given_up_and_its_late_result_ignored(self) -> None:
        world = self.start(policy=Policy(compaction_timeout=2))
        self.begin_a_slow_compaction()
        self.send()
        world.may_finish.set()
        time.sleep(0.5)  # for the late result to do harm, if it can
        assert not self.compacted()

    def test_12_nothing_is_stuck_after_a_restart_in_mid_compaction(self) -> None:
        world = self.start()
        self.begin_a_slow_compaction()
        self.restart()
        world.may_finish.set()
        self.turn()
        assert self.compacted()

    def test_13_and_17_repeated_requests_make_one_compaction(self) -> None:
        world = self.start()
        self.turn(*climb(40)[:-1], *[Step(tool="compact_now")] * 3, Step())
        assert world.requests[-1].count("already-scheduled") == 2
        assert (len(world.summaries), world.interruptions) == (1, 0)
        assert self.compacted()

    def test_14_a_compaction_at_idle_wakes_nobody(self) -> None:
        world = self.start()
        steps = climb(80)
        self.turn(*steps)
        assert (len(world.summaries), len(world.requests)) == (1, len(steps))

    def test_15_and_16_one_warning_and_no_extra_request(self) -> None:
        world = self.start()
        steps = [*climb(78)[:-1], Step(79, "work"), Step(80, "work"), Step()]
        self.turn(*steps)
        assert sum("The context is at" in notice for notice in world.notices) == 1
        assert max(request.count("[Context usage") for request in world.requests) == 1
        assert len(world.requests) == len(steps)

    def test_18_later_means_quiet_until_growth(self) -> None:
        world = self.start(policy=Policy(confirm="always"), answers=deque([False, True]))
        self.turn(*climb(76))
        assert not self.compacted()
        assert len(world.questions) == 1
        self.turn(*climb(82, start=82))
        assert len(world.questions) == 2
        assert self.compacted()

    def test_18_an_unattended_run_never_waits_on_a_question(self) -> None:
        self.start(policy=Policy(confirm="always"))
        self.turn(*climb(80))
        assert self.compacted()

    def test_conversations_are_kept_apart(self) -> None:
        world = self.start()
        self.begin_a_slow_compaction()
        self.send(conversation="b")
        world.may_finish.set()
        self.running.settle()
        assert self.compacted("a")
        assert not self.compacted("b")
