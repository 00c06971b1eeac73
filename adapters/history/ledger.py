"""A history as it was last read. Only messages that are new or changed are read again."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, takewhile
from typing import Generic, Literal, NamedTuple

from idlecompact.adapters.history.dialect import Dialect, M, Read
from idlecompact.adapters.history.memory import Summary, digest
from idlecompact.adapters.history.tokens import estimate_tokens

PER_MESSAGE = 4
PER_FILE = 1000  # its bytes say little about its tokens, and the next reply brings the true figure

# How hard to look for an edit: at the messages as objects, at their stamps, or by reading each again.
Look = Literal["quick", "stamps", "afresh"]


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
        self.opening = 0  # the place after a summary that it starts from, and the prompts that it kept
        self.summaries: list[int] = []  # the places of summaries, which a full log has in its middle
        self.opaque: list[int] = []  # the places of files and thinking
        self._stamps: list[object] = []
        self._base = 0  # the place after a summary that the history starts from
        self._owed: list[str] = []  # the marks of prompts that the opening summary kept, still to come
        self.update(messages)

    def update(self, messages: Sequence[M], look: Look = "stamps") -> bool:
        """Take the history as it is now. Returns true if it is certain that it has only grown."""
        dialect, new, same = self.dialect, list(messages), len(self._stamps)
        known = same
        unmoved = look == "quick" and not dialect.edited_in_place and alike(new[:known], self.messages)
        if not unmoved:
            stamps = dialect.stamps(new[:known])
            same = _shared(stamps, self._stamps)
            same = self._unedited(new, same) if look == "afresh" else same
            if not dialect.edited_in_place:
                self._stamps[:same] = stamps[:same]  # so that the old objects are freed
        if same < known:
            self._rewind(same)
        self.messages = new
        for source, stamp in enumerate(dialect.stamps(new[len(self._stamps) :]), len(self._stamps)):
            reads = [dialect.read(part) for part in dialect.split(new[source])]
            self._stamps.append(_frozen(stamp) if dialect.edited_in_place else stamp)
            for part, read in enumerate(reads):
                self.entries.append(entry := Entry(read, estimate(read), source, part))
                self.tokens += entry.tokens
        for place in range(len(self.digests) - 1, len(self.entries)):
            self._link(place)
        return unmoved or (same == known and dialect.edited_in_place)

    def find(self, name: str) -> int | None:
        """The place that has this digest."""
        with suppress(ValueError):
            return max(self.digests.index(name, self._base), self.opening) if name else None
        return None

    def message(self, entry: Entry) -> M:
        return self.dialect.split(self.messages[entry.source])[entry.part]

    def prompts_before(self, place: int) -> int:
        """Where the last run of prompts before a place begins."""
        found = None
        for index in reversed(range(self.start, place)):
            role = self.entries[index].read.role
            if found == self.opening or (role == "summary" and index < self.opening):
                break  # a prompt that a summary kept has had its reply
            if role == "prompt" or (role == "system" and found is not None):
                found = index
            elif found is not None and role in ("reply", "result"):
                break
        return self.opening if found is None else found

    def _unedited(self, messages: Sequence[M], count: int) -> int:
        """How many of the first messages still say what they said."""
        dialect = self.dialect
        now = ((i, dialect.read(part)) for i in range(count) for part in dialect.split(messages[i]))
        for (source, read), entry in zip(now, self.entries, strict=False):
            if read[1:] != entry.read[1:] or entry.read.role not in (read.role, "summary"):
                return min(source, entry.source)
        return count

    def _link(self, place: int) -> None:
        """Work out the digest after an entry."""
        entry, name = self.entries[place], self.digests[-1]
        read = entry.read
        if read.role == "prompt" and not name and Summary.parse(read.text):
            self.entries[place] = entry._replace(read=(read := read._replace(role="summary")))
        if read.role == "summary":
            self.summaries.append(place)
            summary = Summary.parse(read.text)
            if not (name and summary and self._holds(summary.end, place)):  # it is all that is left of that
                name, self._owed = (summary.end, summary.prompts) if summary else (_after("", read), [])
                self._base = self.opening = place + 1
        elif self._owed and self._owed[0] == mark(read):
            self._owed, self.opening = self._owed[1:], place + 1
        elif read.role in ("system", "other") and place == self.start:
            self.start = self.opening = place + 1
        else:
            name = _after(name, read)
            if name != self.digests[-1]:
                self._owed = []  # a kept prompt was edited or removed
        if read.files or read.thinking:
            self.opaque.append(place)
        self.digests.append(name)

    def _holds(self, end: str, place: int) -> bool:
        """Whether a log has the messages that the summary in its middle stands for, before or around it."""
        ahead = takewhile(lambda read: read.role != "summary", (e.read for e in self.entries[place + 1 :]))
        return end in self.digests or end in accumulate(ahead, _after, initial=self.digests[-1])

    def _rewind(self, source: int) -> None:
        """Forget a message and all after it."""
        settled = len(self.entries) if self.summaries[-1:] > [self.start] else self.opening
        if settled >= len(self.entries) or source <= self.entries[settled].source:
            source = self.start = self.opening = self._base = 0
            self._owed = []
        while self.entries and self.entries[-1].source >= source:
            self.tokens -= self.entries.pop().tokens
        del self.digests[len(self.entries) + 1 :], self._stamps[source:]
        for places in self.summaries, self.opaque:
            del places[bisect_left(places, len(self.entries)) :]


def mark(read: Read) -> str:
    """A short name for a prompt, by which a summary keeps it."""
    return _after("", read)[:8]


def _after(name: str, read: Read) -> str:
    """Bookkeeping and bare thinking are no part of what makes a history the one that it is."""
    if read.role in ("pinned", "other") or (read.thinking and not read.text):
        return name
    return digest("\0".join((name, read.role, read.text.strip(), *read.files)))


def alike(one: Sequence[object], other: Sequence[object]) -> bool:
    try:
        return one == other
    except ValueError:  # a message carries an array, which has no plain answer to `==`
        return False


def _frozen(value: object) -> object:
    """A copy that shares its strings, so that it is small and quick to compare."""
    if isinstance(value, dict):
        return {key: each if type(each) is str else _frozen(each) for key, each in value.items()}
    return list(map(_frozen, value)) if isinstance(value, list) else value


def _shared(new: list[object], old: list[object]) -> int:
    """How many stamps the two lists begin with alike."""
    if alike(new, old):
        return len(old)
    return next(
        (i for i, pair in enumerate(zip(new, old, strict=False)) if not alike(pair[:1], pair[1:])), len(new)
    )
