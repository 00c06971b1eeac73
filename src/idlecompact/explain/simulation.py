"""Replays a conversation's growth under a policy, and counts what the user would have met and paid.

`_Host` is a model of a harness. With a policy it sends the real machine its events and does as it is told.
It may have triggers of its own, as the peers do. docs/simulate.md gives the reasons for the figures.
"""

from collections.abc import Callable, Iterable
from itertools import zip_longest
from math import ceil, inf
from typing import Any

from attrs import Factory, define, frozen

from idlecompact import fsm
from idlecompact.explain.workload import Conversation, Turn

WINDOW = 200_000
COMPACTION_SECONDS = 60
MAX_PROMPT = 40_000  # tokens that no compaction removes, and at most a fifth of the window
MAX_GROWTH = 0.4  # of the window, in one step
SUMMARY = 0.16  # of the window: the summary and the messages kept with it
TOOL_OUTPUT = 0.6  # of the growth between two steps of a turn

CACHE_READ, CACHE_WRITE, OUTPUT = 0.1, 1.25, 5  # prices, where an input token costs 1
CACHE_SECONDS = 300
WRITTEN = 0.025  # of the window: what the summariser writes

Trigger = Callable[[int], float]  # from the window, the size over which a host acts


def _never(window: int) -> float:
    return inf


@frozen
class Contender:
    key: str
    label: str
    policy: fsm.Policy | None = None
    trigger: Trigger = _never  # the turn waits for a summary
    background: Trigger = _never  # a summary starts beside the turn
    trims: bool = True  # the host can leave tool output out


@define
class Totals:
    compactions: int = 0
    interruptions: int = 0  # compactions between two steps of a turn
    trims: int = 0
    called_off: int = 0
    wait_seconds: float = 0
    tokens_sent: int = 0  # each step's prompt, and each history sent to be summarised
    cost: float = 0  # in input tokens at the list price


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
            host = _Host(contender, totals, size, seconds, prompt)
            for turn in conversation.turns:
                host.totals = Totals() if turn.repeated else totals
                host.run(turn)
    return results


@frozen
class _Summary:
    """One that is being written."""

    covers: int  # the size of the history that it replaces
    began: float
    seconds: float

    @property
    def ready_at(self) -> float:
        return self.began + self.seconds


@define
class _Host:
    contender: Contender
    totals: Totals
    window: int
    seconds: float
    prompt: int
    snapshot: fsm.Snapshot = Factory(lambda self: fsm.Snapshot(self.contender.policy or fsm.Policy()), True)
    now: float = 0

    size: int = Factory(lambda self: self.prompt, True)  # of what is sent
    trimmable: int = 0  # the tool output in it from earlier turns
    hidden: int = 0  # by trims
    cached: int = 0  # how much of it the provider has cached
    cached_at: float = 0
    summary: _Summary | None = None

    def run(self, turn: Turn) -> None:
        self._send(fsm.TurnStarted)
        output = 0
        for number, (rise, seconds) in enumerate(zip_longest(turn.growth, turn.seconds, fillvalue=0)):
            growth = min(int(rise), int(MAX_GROWTH * self.window))
            self.size += growth
            if self._make_room(growth):
                self.totals.interruptions += number > 0
                output = 0
            output += int(TOOL_OUTPUT * growth) if number else 0
            self._request(self.size)
            self.now += seconds
        self.trimmable += output
        self._rest(min(turn.pause, 86_400))  # longer than any summary, cache or timer

    def _make_room(self, growth: int) -> bool:
        """Before a step: whether a summary replaced the history. It keeps the step's own growth."""
        must_wait = self._measure() or self.size > self.contender.trigger(self.window)
        if must_wait or self.size > self.contender.background(self.window):
            self.summary = self.summary or self._summarise(self.size - growth)
        if not self.summary or not (must_wait or self.now >= self.summary.ready_at):
            return False
        self._finish(self.summary)
        self._measure()
        return True

    def _measure(self) -> bool:
        """Report the size, trim if told to, and say whether the machine orders a rescue."""
        trigger = self.contender.trigger(self.window)
        told = self._send(fsm.Usage, self.size, self.window, None, int(trigger) if trigger < inf else None)
        if fsm.Pause in told:
            told = self._send(fsm.Paused, False, self.trimmable if self.contender.trims else 0)
        if fsm.Trim in told:
            self.totals.trims += 1
            self.size, self.hidden = self.size - self.trimmable, self.hidden + self.trimmable
            self.trimmable, self.cached = 0, self.prompt
        return fsm.Compact in told

    def _rest(self, pause: float) -> None:
        """From the end of a turn until the next may start."""
        back_at = self.now + pause
        if fsm.Compact not in self._send(fsm.TurnEnded):
            self.now = back_at
            return
        summary = self._summarise(self.size)
        self.now = min(back_at, summary.ready_at)
        if self.now < summary.ready_at and fsm.Abort in self._send(fsm.Prompted):
            self.totals.called_off += 1
            self._pay_for_writing(pause / summary.seconds)
        else:
            self._finish(summary)
        self.now = max(self.now, back_at)

    def _summarise(self, covers: int) -> _Summary:
        """Trimmed originals are in no cache, and may make the history too long to read in one piece."""
        if self.hidden:
            self.totals.tokens_sent += covers + self.hidden
            self.totals.cost += covers + self.hidden
        else:
            self._request(covers, rest=1)
        return _Summary(covers, self.now, self.seconds * max(ceil((covers + self.hidden) / self.window), 1))

    def _finish(self, summary: _Summary) -> None:
        """Wait for the summary if need be, and put it in the place of what it covers."""
        self.totals.compactions += 1
        self.totals.wait_seconds += max(summary.ready_at - self.now, 0)
        self._pay_for_writing(1)
        self.now = max(self.now, summary.ready_at)
        self.size += self.prompt + int(SUMMARY * self.window) - summary.covers
        self.summary, self.trimmable, self.hidden, self.cached = None, 0, 0, self.prompt
        if self.snapshot.state == "compacting":
            self._send(fsm.Finished, self.snapshot.ticket, "compacted", self.size)
        else:
            self._send(fsm.CompactedElsewhere)

    def _request(self, tokens: int, rest: float = CACHE_WRITE) -> None:
        """Pay for a prompt: little for the part that is still cached, and `rest` for each other token."""
        read = min(self.cached, tokens) if self.now - self.cached_at <= CACHE_SECONDS else 0
        self.totals.tokens_sent += tokens
        self.totals.cost += read * CACHE_READ + (tokens - read) * rest
        self.cached, self.cached_at = tokens if rest == CACHE_WRITE else read, self.now

    def _pay_for_writing(self, share: float) -> None:
        self.totals.cost += share * WRITTEN * self.window * OUTPUT

    def _send(self, kind: Callable[..., fsm.Event], *fields: Any) -> list[type[fsm.Action]]:
        """Tell the machine, if there is one, and give the kinds of its actions."""
        if self.contender.policy is None:
            return []
        self.snapshot, actions = fsm.step(self.snapshot, kind(self.now, *fields))
        return [type(action) for action in actions]
