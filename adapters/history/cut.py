"""Where a history is cut: what goes before the cut is summarised, and what comes after it stays."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from idlecompact.adapters.history.dialect import ASKING
from idlecompact.adapters.history.view import Row
from idlecompact.fsm.marks import Marks

TAIL_SHARE = 8  # by default, up to an eighth of the history stays
SUMMARY_ROOM = 500  # tokens by which a summary is expected to outgrow the one before


class Cut(NamedTuple):
    row: int  # the first that stays
    prompts: Sequence[int] = ()  # rows before it that stay too


class Cutter:
    """`rows` follow the summary, if any; the last turn starts at row `turn`, and no cut is before `floor`.

    `size` turns an estimate of some messages into the size of a request that holds only those.
    """

    def __init__(
        self, rows: Sequence[Row], turn: int, floor: int, marks: Marks, size: Callable[[int], float]
    ) -> None:
        self._rows, self._floor = rows, floor
        self._reads = reads = [row.entry.read for row in rows]
        self._turn, self._marks, self._size = turn, marks, size
        self._after = [*accumulate((row.entry.tokens for row in reversed(rows)), initial=0)][::-1]
        self._cuts = [cut for cut in self._boundaries() if cut >= floor]
        self._steps = [cut for cut in self._cuts if turn < cut < len(rows) and reads[cut].role == "reply"]
        self._earlier = any(read.role != "pinned" for read in reads[:turn]) and turn in self._cuts
        self._finished = bool(reads) and self._last_role() == "reply" and self._cuts[-1:] == [len(rows)]

    def at_idle(self, keep: int | None) -> Cut | None:
        """Whole turns stay, up to `keep` tokens. Of a long last turn, its prompt and its answer do."""
        turn, threshold = self._turn, self._marks.threshold
        budget = self._after[0] // TAIL_SHARE if keep is None else keep
        if self._earlier and self._size(self._after[turn]) <= threshold / 2:
            turns = (cut for cut in self._cuts if cut < turn and self._reads[cut].role == "prompt")
            return self._cut(next((cut for cut in turns if self._after[cut] <= budget), turn))
        fitting = (cut for cut in self._valid_steps() if self._after[cut] <= budget)
        for cut in [*fitting, *self._valid_steps()[-1:]]:
            if self._size(self._left(cut)) <= threshold:
                return self._cut(cut)
        if not self._finished:
            return self._everything()
        prompts = [row for row in range(turn + 1, len(self._reads)) if self._reads[row].role == "prompt"]
        if prompts:  # the turn has several, and they have had their answer
            return Cutter(self._rows, prompts[-1], self._floor, self._marks, self._size).at_idle(keep)
        return Cut(len(self._reads))

    def in_turn(self, summary: int, refused: bool, last_chance: bool) -> Cut | None:
        """Earlier turns go first. The running turn loses steps, oldest first, only if it must."""
        limit, everything = self._marks.limit, self._everything()
        hopeless = not everything or self._size(self._left(everything.row)) > limit
        room = limit - min(SUMMARY_ROOM, self._marks.growth)
        if self._earlier and (hopeless or self._size(self._after[self._turn] + summary) <= room):
            return Cut(self._turn)
        if hopeless and not refused:  # the prompts alone seem not to fit, so let the provider judge
            return None
        if not (refused and last_chance):
            steps = self._valid_steps()
            budget = min(self._after[self._turn] / 4, self._marks.threshold / 4)
            for cut in [*(cut for cut in steps if self._after[cut] <= budget), *steps[-1:]]:
                if self._size(self._left(cut) + summary) <= room and (found := self._cut(cut)):
                    return found
        return everything

    def _everything(self) -> Cut | None:
        """All but the prompts of the last turn, and a call that still waits for its result."""
        return self._cut(self._cuts[-1]) if self._cuts else None

    def _cut(self, row: int) -> Cut | None:
        """A cut that keeps the last turn's prompts, if that leaves anything to summarise."""
        if any(read.role in ("reply", "result") for read in self._reads[self._turn : row]):
            return Cut(row, self._prompts(row))
        row = min(row, self._turn)
        return Cut(row) if row and self._earlier else None

    def _left(self, cut: int) -> int:
        return self._after[cut] + sum(self._rows[row].entry.tokens for row in self._prompts(cut))

    def _prompts(self, cut: int) -> list[int]:
        """Those that opened the turn stay. Later ones stay if small, as a tool's images come as prompts."""
        reads, room = self._reads, self._marks.threshold / TAIL_SHARE
        first = next((row for row in range(self._turn, cut) if reads[row].role == "reply"), cut)
        prompts = [row for row in range(self._turn, cut) if reads[row].role in ASKING]
        later = sorted((self._rows[row].entry.tokens, -row) for row in prompts if row > first)
        totals = accumulate(self._size(tokens) - self._size(0) for tokens, _ in later)
        gone = {-row for (_, row), total in zip(later, totals, strict=True) if total > room}
        return [row for row in prompts if row not in gone]

    def _valid_steps(self) -> list[int]:
        """An open turn that began with thinking must still begin with some."""
        first = next((read for read in self._reads[self._turn :] if read.role == "reply"), None)
        if first and first.thinking and not self._finished:
            return [cut for cut in self._steps if self._reads[cut].thinking]
        return self._steps

    def _last_role(self) -> str:
        said = (read.role for read in reversed(self._reads) if read.role in ("prompt", "reply", "result"))
        return next(said, "")

    def _boundaries(self) -> list[int]:
        """Before a turn, before a step, and at the end; never between a call and its result."""
        reads = self._reads
        cuts: list[int] = []
        made: dict[str, int] = {}
        waiting: set[str] = set()
        said = ""
        for index, read in enumerate(reads):
            if (read.role in ("prompt", "reply") and read.role != said) or index == self._turn:
                cuts.append(index)
                waiting = set()
            if read.answers in made:
                while cuts and cuts[-1] > made[read.answers]:
                    cuts.pop()
                waiting.discard(read.answers)
            made.update(dict.fromkeys(read.calls, index))
            waiting.update(read.calls)
            said = read.role if read.role in ("prompt", "reply", "result") else said
        return cuts if waiting or said == "prompt" else [*cuts, len(reads)]
