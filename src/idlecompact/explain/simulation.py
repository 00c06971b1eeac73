"""Replays a conversation's growth under a policy, and counts what the user would have met.

`_Host` is a model of a harness. With a policy it sends the real machine its events and does as it is told.
It may have a fixed trigger of its own, as the peers do.
"""

import sys
from collections.abc import Callable, Iterable
from math import inf
from typing import Any

from attrs import Factory, define, frozen

from idlecompact import fsm
from idlecompact.explain.workload import Conversation, Turn
from idlecompact.fsm.quiet import quiet_readings

WINDOW = 200_000
COMPACTION_SECONDS = 60
THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)
MAX_PROMPT = 40_000  # tokens that no compaction removes, and at most a fifth of the window
MAX_GROWTH = 0.4  # of the window, in one step
SUMMARY = 0.16  # of the window

Trigger = Callable[[int], float]  # from the window, the size over which a host compacts


def _never(window: int) -> float:
    return inf


def _dsh_0_1(window: int) -> float:
    return window * 8 // 10


def _dsh_0_2(window: int) -> float:
    """As shipped it fires at 678,464 of 1,000,000 tokens; this is that share of any window."""
    return window * 678_464 // 1_000_000


@frozen
class Contender:
    key: str
    label: str
    policy: fsm.Policy | None = None
    before_step: Trigger = _never
    after_turn: Trigger = _never


PEERS = (
    Contender("dsh-0.1", "DSH 0.1: 80% before each step", before_step=_dsh_0_1),
    Contender("dsh-0.2", "DSH 0.2: 67.8% before each step", before_step=_dsh_0_2),
    Contender("codex", "Codex: 90% before each step", before_step=lambda window: window * 9 // 10),
    Contender("pi", "pi: window less 16,384 after a turn", None, lambda w: w, lambda w: w - 16_384),
)
DEFAULT = Contender("default", "idlecompact at 75% (default)", fsm.Policy())
HOSTED = (
    Contender("under-dsh-0.1", "idlecompact under DSH 0.1 (64%)", fsm.Policy(rescue=False), _dsh_0_1),
    Contender("under-dsh-0.2", "idlecompact under DSH 0.2 (54%)", fsm.Policy(rescue=False), _dsh_0_2),
)


def contenders(thresholds: Iterable[float] = THRESHOLDS) -> list[Contender]:
    ours = {0.75: DEFAULT}
    for ratio in thresholds:
        policy = fsm.Policy(threshold_ratio=ratio)
        if (marks := fsm.Snapshot(policy, window=WINDOW).marks).ignored:
            ceiling = marks.ceiling / WINDOW
            raise fsm.InvalidInput(
                f"a threshold must lie under the ceiling, {ceiling:g}, and {ratio:g} does not"
            )
        ours.setdefault(ratio, Contender(f"at-{ratio:g}", f"idlecompact at {ratio * 100:g}%", policy))
    return [*PEERS, *(ours[ratio] for ratio in sorted(ours)), *HOSTED]


@define
class Totals:
    compactions: int = 0
    interruptions: int = 0  # compactions between two steps of a turn
    wait_seconds: float = 0
    tokens_sent: int = 0  # each step's prompt, and each history sent to be summarised


def simulate(
    conversations: Iterable[Conversation],
    contenders: Iterable[Contender],
    window: int | None = None,
    seconds: float = COMPACTION_SECONDS,
) -> dict[Contender, Totals]:
    """`window` overrides a conversation's own. `seconds` is how long a compaction takes."""
    results = {contender: Totals() for contender in contenders}
    for conversation in conversations:
        size = window or conversation.window or WINDOW
        prompt = min(conversation.prompt, MAX_PROMPT, size // 5)
        for contender, totals in results.items():
            host = _Host(contender, totals, size, seconds, prompt, prompt + int(SUMMARY * size))
            for turn in conversation.turns:
                host.run(turn)
    return results


@define
class _Host:
    contender: Contender
    totals: Totals
    window: int
    seconds: float
    size: int
    compacted_size: int
    now: float = 0
    snapshot: fsm.Snapshot = Factory(lambda self: fsm.Snapshot(self.contender.policy or fsm.Policy()), True)
    quiet: range = range(0)  # sizes that the machine need not hear of

    def run(self, turn: Turn) -> None:
        trigger, most = self.contender.before_step(self.window), int(MAX_GROWTH * self.window)
        self._send(fsm.TurnStarted)
        for number, growth in enumerate(turn.growth):
            growth = min(growth, most)
            self.size += growth
            order = None if self.size in self.quiet else self._measure()
            if order or self.size > trigger:
                self._compact(order, self.seconds, kept=growth)
                self.totals.interruptions += number > 0
                self._measure()
            self.totals.tokens_sent += self.size
        order = self._send(fsm.TurnEnded)
        if order or self.size > self.contender.after_turn(self.window):
            self._compact(order, max(self.seconds - turn.pause, 0))
        self.now += min(turn.pause, 3600)  # longer than any timer of the machine's

    def _measure(self) -> fsm.Compact | None:
        trigger = self.contender.before_step(self.window)
        return self._send(fsm.Usage, self.size, self.window, None, int(trigger) if trigger < inf else None)

    def _compact(self, order: fsm.Compact | None, wait: float, kept: int = 0) -> None:
        self.totals.compactions += 1
        self.totals.wait_seconds += wait
        self.totals.tokens_sent += self.size - kept
        self.size = self.compacted_size + kept
        self.now += wait
        if order:
            self._send(fsm.Finished, order.ticket, "compacted", self.size)
        else:
            self._send(fsm.CompactedElsewhere)

    def _send(self, kind: Callable[..., fsm.Event], *fields: Any) -> fsm.Compact | None:
        """Tell the machine, stop if it says to pause, and give its order to compact, if any."""
        if self.contender.policy is None:
            self.quiet = range(sys.maxsize)
            return None
        self.snapshot, actions = fsm.step(self.snapshot, kind(self.now, *fields))
        self.quiet = quiet_readings(self.snapshot)
        for action in actions:
            if isinstance(action, fsm.Pause):
                return self._send(fsm.Paused)
            if isinstance(action, fsm.Compact):
                return action
        return None
