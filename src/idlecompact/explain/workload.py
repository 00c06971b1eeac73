"""What a simulation replays: the growth of conversations, from recordings, journals or a seed."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from math import exp, inf, log
from pathlib import Path
from statistics import NormalDist
from typing import Any

from attrs import Factory, define, field

from idlecompact.adapters import journal
from idlecompact.explain import lines
from idlecompact.explain.lines import BadLine, Line
from idlecompact.fsm import Closed, InvalidInput, Restarted, TurnEnded, TurnStarted, Usage, checks


@define
class Turn:
    growth: list[int] = Factory(list)  # in tokens, before each step
    pause: float = inf  # seconds until the next turn
    seconds: list[float] = Factory(list)  # that each step took


@define
class Conversation:
    prompt: int = 0  # the size of the first step
    turns: list[Turn] = Factory(list)
    window: int = 0  # if the source says


def _whole(value: Any) -> Any:
    """A data frame with gaps saves its counts as 1200.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


@define
class _Row:
    """One line of a recording."""

    t: float = field(validator=checks.seconds)
    kind: str = field(validator=checks.one_of("user", "step", "turn_end", "compaction"))
    tokens: int = field(converter=_whole, validator=checks.count)


def load(paths: Iterable[Path], warn: Callable[[BadLine], None]) -> list[Conversation]:
    """Read recordings and journals. A line that a crash cut off goes to `warn`; any other bad one raises."""
    found = [
        conversation
        for parts in _sources(paths)
        for conversation in _read(_good(chain.from_iterable(map(lines.read, parts)), warn))
        if conversation.prompt
    ]
    if not found:
        raise InvalidInput("the files hold no turn with a measured step, so there is nothing to simulate")
    return found


def _sources(paths: Iterable[Path]) -> list[list[Path]]:
    """Each file once, however often it is named, and a journal's rotated part with its journal."""
    files: dict[Path, list[Path]] = {}
    for path in paths:
        inside = sorted(path.glob("*.jsonl")) if path.is_dir() else [path]
        if not inside:
            raise InvalidInput(f"{path} holds no .jsonl file")
        files |= {file.resolve(): lines.parts(file) for file in inside}
    rotated = {part.resolve() for parts in files.values() for part in parts[:-1]}
    return [parts for file, parts in files.items() if file not in rotated]


def _good(source: Iterable[Line | BadLine], warn: Callable[[BadLine], None]) -> Iterator[Line]:
    """A journal may go on after a crash. A recording has one writer, so only its last line can be cut off."""
    cut = None
    for line in source:
        if isinstance(line, Line):
            if cut and journal.KEY not in line.data:
                raise InvalidInput(f"{cut.path}:{cut.number}: the line is cut off, but is not the last")
            yield line
        elif line.cut_off:
            cut = cut or line
            warn(line)
        else:
            raise InvalidInput(str(line))


def _read(source: Iterator[Line]) -> list[Conversation]:
    if (first := next(source, None)) is None:
        return []
    take = _take_journal if journal.KEY in first.data else _take_recording
    builders: defaultdict[str, _Builder] = defaultdict(_Builder)
    for line in chain([first], source):
        try:
            take(line, builders)
        except InvalidInput as error:
            raise InvalidInput(str(line.bad(error))) from None
    return [conversation for builder in builders.values() for conversation in builder.finish()]


@define
class _Builder:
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


def _take_recording(line: Line, builders: defaultdict[str, _Builder]) -> None:
    data, builder = line.data, builders[""]
    fields: Any = data.get("t"), data.get("kind"), data.get("tokens") if data.get("kind") == "step" else 0
    row = _Row(*fields)
    builder.now = row.t
    match row.kind:
        case "step":
            builder.step(row.tokens)
        case "user":
            builder.start(row.t)
        case "turn_end":
            builder.end(row.t)
        case _:
            builder.compact()


def _take_journal(line: Line, builders: defaultdict[str, _Builder]) -> None:
    event, before = lines.event(line), line.data["before"]
    after = before | line.data["changed"]
    builder = builders[line.data["conversation"]]
    builder.now = event.at
    builder.reopened |= "now" not in before  # a snapshot that has seen no event
    live = after.get("reading", "live") == "live"
    match event:
        case TurnStarted() if before.get("turn", "idle") == "idle":
            builder.start(event.at)
        case TurnEnded() | Restarted() | Closed():
            builder.end(event.at)
        case Usage(tokens=tokens) if tokens and live:
            turns = builder.current.turns
            if after.get("turn", "idle") != "idle":
                builder.read(tokens, event.projected)
            elif turns and not turns[-1].growth:  # this host measures only once the turn has ended
                builder.step(tokens)
        case _ if not live and before.get("reading", "live") == "live":
            builder.compact()
    if (window := after.get("window")) and window != builder.current.window:
        builder.current.window = Usage(0, 0, window).window or 0  # refuses one that is no size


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
