"""A history as it was last read. Only messages that are new or changed are read again."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Generic, NamedTuple

from idlecompact.adapters.history.dialect import Dialect, M, Read
from idlecompact.adapters.history.memory import Summary, digest
from idlecompact.adapters.history.tokens import estimate_tokens

PER_MESSAGE = 4
PER_FILE = 1000  # its bytes say little about its tokens, and the next reply brings the true figure


class Entry(NamedTuple):
    """A message, or one part of a message that the dialect splits."""

    read: Read
    tokens: int
    source: int  # the message's index
    part: int


def estimate(read: Read) -> int:
    """Thinking is left out: many providers drop it, and the others' next figure includes it."""
    return PER_MESSAGE + estimate_tokens(read.text) + PER_FILE * len(read.files)


class Ledger(Generic[M]):
    """A *place* is an index into `entries`, or their end. Each has a digest of what was said before it."""

    def __init__(self, dialect: Dialect[M], messages: Sequence[M] = ()) -> None:
        self.dialect = dialect
        self.messages: list[M] = []
        self.entries: list[Entry] = []
        self.digests = [""]
        self.tokens = 0
        self.start = 0  # the place after the system messages that open the history
        self.opening = 0  # the place after a summary that comes next, and the prompts that it kept
        self.summaries: list[int] = []  # the places of summaries, which a full log has in its middle
        self._stamps: list[object] = []
        self._owed = 0  # prompts that the opening summary kept, and that are yet to be read
        self.update(messages)

    def update(self, messages: Sequence[M], afresh: bool = False) -> bool:
        """Take the history as it is now. Returns whether it has only grown."""
        stamps, known = self.dialect.stamps(messages), len(self._stamps)
        same = 0 if afresh else _shared(stamps, self._stamps)
        if same < known:
            self._rewind(same)
        self.messages = list(messages)
        for source in range(len(self._stamps), len(stamps)):
            reads = [self.dialect.read(part) for part in self.dialect.split(self.messages[source])]
            self._stamps.append(self.dialect.freeze(stamps[source]))
            for part, read in enumerate(reads):
                self._add(read, source, part)
        return same == known

    def find(self, name: str) -> int | None:
        """The place that has this digest."""
        with suppress(ValueError):
            return max(self.digests.index(name), self.opening) if name else None
        return None

    def message(self, entry: Entry) -> M:
        return self.dialect.split(self.messages[entry.source])[entry.part]

    def prompts_before(self, place: int) -> int:
        """Where the last run of prompts before a place begins."""
        found = None
        for index in reversed(range(self.start, place)):
            role = self.entries[index].read.role
            if role == "prompt":
                found = index
            elif found is not None and role in ("reply", "result"):
                break
        return self.opening if found is None else found

    def _add(self, read: Read, source: int, part: int) -> None:
        place, name, role = len(self.entries), self.digests[-1], read.role
        if role in ("summary", "prompt") and not name and (summary := Summary.parse(read.text)):
            read, name, self._owed = read._replace(role="summary"), summary.end, summary.prompts
        elif role == "prompt" and self._owed:
            self._owed, self.opening = self._owed - 1, place + 1
        elif role in ("system", "other") and place == self.start:
            self.start = self.opening = place + 1
        elif _counts(read) and not (role == "summary" and name):
            name, self._owed = digest("\0".join((name, role, read.text.strip(), *read.files))), 0
        if read.role == "summary":
            self.summaries.append(place)
            if not self.digests[-1]:
                self.opening = place + 1
        self.entries.append(entry := Entry(read, estimate(read), source, part))
        self.digests.append(name)
        self.tokens += entry.tokens

    def _rewind(self, source: int) -> None:
        """Forget a message and all after it."""
        if not self.entries or source <= self.entries[min(self.opening, len(self.entries) - 1)].source:
            source = self.start = self.opening = self._owed = 0
        while self.entries and self.entries[-1].source >= source:
            self.tokens -= self.entries.pop().tokens
        del self.digests[len(self.entries) + 1 :], self._stamps[source:]
        self.summaries = [place for place in self.summaries if place < len(self.entries)]


def _counts(read: Read) -> bool:
    """Whether it is part of what makes this history the one that it is."""
    return read.role not in ("pinned", "other") and not (read.thinking and not read.text)


def _shared(new: list[object], old: list[object]) -> int:
    """How many stamps the two lists begin with alike."""
    try:
        if new[: len(old)] == old:
            return len(old)
        pairs = enumerate(zip(new, old, strict=False))
        return next((index for index, (a, b) in pairs if a is not b and a != b), len(new))
    except ValueError:  # a message carries an array, which has no plain answer to `==`
        return 0
