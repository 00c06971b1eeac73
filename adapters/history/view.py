"""The request that is sent for a history: with its summary, its stubs and its notices."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Generic, NamedTuple

from idlecompact.adapters import texts
from idlecompact.adapters.history.dialect import ASKING, M, Read
from idlecompact.adapters.history.ledger import PER_MESSAGE, Entry, Ledger, estimate, mark
from idlecompact.adapters.history.memory import Memory, Summary
from idlecompact.adapters.history.tokens import estimate_tokens
from idlecompact.fsm.policy import Language

SMALL = 150  # tokens; a result no larger than this is not worth a stub
READ_TOOL = "read_tool_output"


class Row(NamedTuple):
    """One thing that the model is shown, and its place in the history."""

    place: int
    entry: Entry


class Cover(NamedTuple):
    """A summary that fits the history."""

    summary: Summary
    end: int
    at: int | None  # where the history itself has it


class View(Generic[M]):
    """Lays `memory` over `shown`, which is `history` as other middleware left it. Both may then grow."""

    def __init__(self, history: Ledger[M], shown: Ledger[M], memory: Memory, language: Language) -> None:
        self.history, self.shown, self.memory, self._language = history, shown, memory, language
        self.cover = _cover(history, memory)
        self.trimmed = history.find(memory.trimmed) or 0
        self._made: dict[Entry, M] = {}

    @property
    def end(self) -> int:
        """The place from which the history is sent as it is."""
        return self.cover.end if self.cover else self.history.start

    @property
    def opaque(self) -> bool:
        """Whether files or thinking are sent."""
        return any(place >= self.end - 1 for place in self.history.opaque[-1:])

    @property
    def replaced(self) -> int:
        """How many messages at the start of `shown` lie before `end`, wholly or in part."""
        covered = (row.entry.source for row in self._placed(self.shown) if row.place < self.end)
        return max(covered, default=-1) + 1

    def messages(self) -> list[M]:
        front, count, _ = self._front
        return front + self.shown.messages[count:] if count else self.shown.messages.copy()

    def estimate(self) -> int:
        return self.shown.tokens + self._front[2]

    def compacted(self) -> list[M]:
        """The messages with the summary in place and nothing else changed, for a host to keep."""
        return self._joined([(entry, None) for _, entry in self.rows()])

    def rows(self, shown: Ledger[M] | None = None) -> list[Row]:
        """The summary, and all that it does not stand for."""
        history, rows, cover = self.history, self._placed(shown or self.shown), self.cover
        if not cover:
            return rows
        prompts = (i for i in reversed(range(cover.end)) if history.entries[i].read.role in ASKING)
        kept = {
            next((i for i in prompts if mark(history.entries[i].read) == each), None)
            for each in reversed(cover.summary.prompts)
        }
        return [
            *(row for row in rows if row.place < history.start),
            Row(history.start, self._summary),
            *(
                row
                for row in rows
                if row.place >= history.start
                and row.entry.read.role != "summary"
                and (row.place >= cover.end or row.place in kept or row.entry.read.role == "pinned")
            ),
        ]

    def results(self, before: int) -> Iterator[tuple[str, Row]]:
        """The results that a trim at this place leaves out, each with the name that reads it back."""
        seen: Counter[str] = Counter()
        for row in self.rows():
            if row.place < before and row.entry.read.role == "result" and row.entry.tokens > SMALL:
                seen[name := row.entry.read.answers or "result"] += 1
                # An image could not be read back. Some providers use one id for many calls.
                if not row.entry.read.files:
                    yield name if seen[name] == 1 else f"{name}~{seen[name]}", row

    def stub(self, name: str, entry: Entry) -> str:
        return texts.say(self._language, "stub", id=name, size=len(entry.read.text), tool=READ_TOOL)

    def saving(self, name: str, entry: Entry) -> int:
        return entry.tokens - PER_MESSAGE - estimate_tokens(self.stub(name, entry))

    def _placed(self, shown: Ledger[M]) -> list[Row]:
        places = range(len(shown.entries)) if shown is self.history else _align(self.history, shown)
        return list(map(Row, places, shown.entries))

    @cached_property
    def _summary(self) -> Entry:
        assert self.cover
        history, (summary, _, at) = self.history, self.cover
        read = Read("summary", summary.text) if at is None else history.entries[at].read
        entry = Entry(read, estimate(read), -1, 0)
        self._made[entry] = (
            history.dialect.summary(read.text) if at is None else history.message(history.entries[at])
        )
        return entry

    @cached_property
    def _front(self) -> tuple[list[M], int, int]:
        """What is sent in place of the first so many messages, and how many tokens that adds."""
        history, memory, dialect = self.history, self.memory, self.history.dialect
        changed = history.find(memory.changed) or 0
        notices = sorted((at, text) for name, text in memory.notices.items() if (at := history.find(name)))
        if not (self.cover or self.trimmed or changed or notices):
            return [], 0, 0
        rows = self.rows()
        stubs = {row.place: name for name, row in self.results(self.trimmed)} if self.trimmed else {}
        noted = {sum(row.place < at for row in rows) - 1: text for at, text in notices}
        edited: list[tuple[Entry | None, Sequence[M] | None]] = []
        tokens, said = 0, ""
        for index, (place, entry) in enumerate(rows):
            read, parts = entry.read, None
            tokens += entry.tokens
            if read.role in ("prompt", "pinned") and said in ("summary", "kept"):
                text = texts.say(self._language, "acknowledged")
                if (reply := dialect.reply(text)) is not None:  # some providers insist that roles alternate
                    edited.append((None, [reply]))
                    tokens += PER_MESSAGE + estimate_tokens(text)
            if read.role not in ("system", "other"):
                said = "kept" if read.role in ("prompt", "pinned") and place < self.end else read.role
            if read.role == "reply" and place < changed:
                parts = self._detached(entry)
            elif read.role == "result" and place in stubs:
                parts = [dialect.trim(self._message(entry), self.stub(stubs[place], entry))]
                tokens -= self.saving(stubs[place], entry)
            if index in noted and read.role in ("prompt", "result"):
                parts = list(dialect.annotate(parts[0] if parts else self._message(entry), noted[index]))
                tokens += estimate_tokens(noted[index])
            edited.append((entry, parts))
        return self._joined(edited), len(self.shown.messages), tokens - self.shown.tokens

    def _detached(self, entry: Entry) -> list[M]:
        """A reply without what ties it to the past that it was written after."""
        dialect = self.history.dialect
        message = dialect.unchain(self._message(entry))
        left = dialect.unthink(message) if self.memory.binds and entry.read.thinking else message
        return [] if left is None else [left]

    def _message(self, entry: Entry) -> M:
        return self._made[entry] if entry.source < 0 else self.shown.message(entry)

    def _joined(self, edited: Sequence[tuple[Entry | None, Sequence[M] | None]]) -> list[M]:
        """Entries, or what replaces each, as messages. One that is whole and unchanged is the host's own."""
        shown, messages = self.shown, []
        sizes = Counter(entry.source for entry in shown.entries)
        for source, found in groupby(edited, lambda each: each[0].source if each[0] else -1):
            group = list(found)
            if len(group) == sizes[source] and all(parts is None for _, parts in group):
                messages.append(shown.messages[source])
                continue
            new: list[M] = []
            for entry, parts in group:
                new += [self._message(entry)] if entry and parts is None else parts or ()
            messages += shown.dialect.join(new) if sizes[source] > 1 else new
        return messages


def _cover(history: Ledger[M], memory: Memory) -> Cover | None:
    """Of the summaries in the history and in memory, the newest of those that reach furthest."""
    covers = []
    for at in history.summaries:
        text = history.entries[at].read.text
        summary = Summary.parse(text) or Summary(text, history.digests[at + 1])
        if end := history.find(summary.end):
            covers.append(Cover(summary, end, at))
    held = {cover.summary.text: cover.at for cover in covers}
    for summary in memory.summaries:
        if end := history.find(summary.end):
            covers.append(Cover(summary, end, held.get(summary.text)))
    return max(reversed(covers), key=lambda cover: cover.end, default=None)


def _align(history: Ledger[M], shown: Ledger[M]) -> list[int]:
    """The place in the history of each entry that is shown. One that was added takes the next one's."""
    known: defaultdict[object, list[int]] = defaultdict(list)
    for place, entry in enumerate(history.entries):
        known[_identity(entry)].append(place)
    present = set(map(_identity, shown.entries))
    places, place = [], len(history.entries)
    for entry in reversed(shown.entries):
        found = known[_identity(entry)]
        while found and found[-1] >= place:
            found.pop()
        if found:
            place = found.pop()
        elif place:
            before = history.entries[place - 1]
            place -= before.read.role == entry.read.role and _identity(before) not in present  # it was edited
        places.append(place)
    places.reverse()
    for index in range(len(places) - 1):  # what was put before the first message stays before a summary
        if places[index] == places[index + 1] == history.start:
            places[index] = -1
    return places


def _identity(entry: Entry) -> object:
    return entry.read.role, entry.read.answers, entry.read.id or entry.read.text
