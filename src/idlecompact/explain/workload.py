"""What a simulation replays: the growth of conversations, recorded or from a seed."""

import random
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import exp, inf, log
from statistics import NormalDist

from attrs import Factory, define


@define
class Turn:
    growth: list[int] = Factory(list)  # in tokens, before each step
    pause: float = inf  # seconds until the next turn
    seconds: list[float] = Factory(list)  # that each step took
    repeated: bool = False  # another log has it too, so it is replayed but not counted


@define
class Conversation:
    prompt: int = 0  # the size of the first step
    turns: list[Turn] = Factory(list)
    window: int = 0  # if the source says
    host: str | None = None  # whose log it is; the rest is what really happened there
    compactions: int = 0
    interruptions: int = 0
    wait_seconds: float = 0


@define
class Builder:
    """Turns sizes into growth: the rise from one step to the next, none for a fall or across a compaction."""

    current: Conversation = Factory(Conversation)
    earlier: list[Conversation] = Factory(list)  # that had the same name
    last: int = 0  # the size of the last step, or 0 after a compaction
    projected: int = 0  # a size that no measurement has yet replaced
    measured: bool = False  # this turn has had a measurement
    now: float = 0  # the time of the line being read
    stepped: float = 0  # when the last step ended, or the turn began
    ended: float | None = None  # when the last turn ended; None while it runs
    reopened: bool = False  # the host has begun again, with the same history or a new one

    def start(self, at: float) -> None:
        self.end(at)
        if self.current.turns:
            self.current.turns[-1].pause = max(at - (self.ended or 0), 0)
        self.current.turns.append(Turn())
        self.ended, self.measured, self.stepped = None, False, at

    def end(self, at: float) -> None:
        self.step(0 if self.measured else self.projected)  # else it is the size that the turn leaves
        if self.ended is None:
            self.ended = at

    def step(self, tokens: int) -> None:
        self.projected = 0
        if not tokens:
            return
        if self.reopened and tokens < self.last:
            self.earlier.append(self.current)
            self.current = Conversation(window=self.current.window)
            if not self.earlier[-1].turns[-1].growth:
                self.earlier[-1].turns.pop()
            self.earlier[-1].turns[-1].pause = inf
        current = self.current
        current.prompt, current.turns = current.prompt or tokens, current.turns or [Turn()]
        current.turns[-1].growth.append(max(tokens - self.last, 0) if self.last else 0)
        current.turns[-1].seconds.append(max(self.now - self.stepped, 0))
        self.last, self.reopened, self.stepped = tokens, False, self.now

    def read(self, tokens: int, projected: bool) -> None:
        """A size ahead of a step stands for that step, unless a measurement follows."""
        self.step(self.projected if projected else tokens)
        self.projected = tokens if projected else 0
        self.measured |= not projected

    def compact(self) -> None:
        self.step(self.projected)
        self.last = 0

    def finish(self) -> list[Conversation]:
        self.step(self.projected)
        return [*self.earlier, self.current]


# The median, 90th and 99th percentile in real coding conversations.
GROWTH = (582, 2_355, 12_492)  # tokens a step
STEPS = (4, 23, 62)  # a turn
PAUSE = (115, 822, 13_933)  # seconds between turns
STEP_SECONDS = (12, 68, 609)
PROMPT = 30_000
TURNS = 30  # for each 200,000 tokens of window, so that a conversation fills any window
_SCORES = (0, NormalDist().inv_cdf(0.9), NormalDist().inv_cdf(0.99))


def synthetic(count: int, seed: int, window: int) -> list[Conversation]:
    length = max(round(TURNS * window / 200_000), 5)
    source = random.Random(seed)
    growth, steps, pause, seconds = (_sampler(source, each) for each in (GROWTH, STEPS, PAUSE, STEP_SECONDS))

    def turn(last: bool) -> Turn:
        sizes = [round(growth()) for _ in range(max(round(steps()), 1))]
        return Turn(sizes, inf if last else pause(), [seconds() for _ in sizes])

    return [Conversation(PROMPT, [turn(n == length - 1) for n in range(length)]) for _ in range(count)]


def end_to_end(conversations: Sequence[Conversation]) -> Conversation:
    """All their turns as one conversation, which is long enough to fill a large window."""
    return Conversation(conversations[0].prompt, [turn for each in conversations for turn in each.turns])


def _sampler(source: random.Random, percentiles: Sequence[int]) -> Callable[[], float]:
    """Two log-normal pieces that meet at the 90th percentile, and so pass through all three."""
    logs = [log(value) for value in percentiles]
    body, tail = ((b - a) / (y - x) for (a, x), (b, y) in pairwise(zip(logs, _SCORES, strict=True)))
    normal = NormalDist()

    def sample() -> float:
        score = normal.inv_cdf(source.uniform(0.001, 0.999)) - _SCORES[1]
        return exp(logs[1] + score * (tail if score > 0 else body))

    return sample
