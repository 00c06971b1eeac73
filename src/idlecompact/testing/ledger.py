"""What the history checker remembers: all that was said, and what each request made of it."""

from collections.abc import Iterable, Sequence
from typing import Literal

from attrs import Factory, define, frozen

from idlecompact.testing.marks import MARKER
from idlecompact.testing.provider import Message


@frozen(eq=False)
class Said:
    """A prompt, a reply or a tool's result, as it first was."""

    message: Message
    size: int

    @property
    def marker(self) -> str:
        return self.message.text[: self.message.text.index(">>") + 2]

    @property
    def conversation(self) -> str:
        return str(MARKER.findall(self.marker)[0][0])

    @property
    def role(self) -> Literal["system", "user", "assistant", "tool"]:
        return self.message.role


@define(eq=False)
class Summary:
    """One call of the summariser."""

    conversation: str | None  # `None` if it was shown nothing of any
    covers: set[str]  # the marks that it was shown, itself or through earlier summaries
    exchange: tuple[Said, ...]  # the last prompt and its answer, if it began at idle and they must stay
    said_before: int
    text: str | None = None  # `None` while it runs
    flaw: str | None = None
    excused: bool = False  # it need not be used: it was called off, passed on, or its loss was reported
    passed_over: bool = False  # a later request went without it
    left: int | None = None  # the size with it in its first request, less what was said since it began


@frozen
class Request:
    messages: Sequence[Message]
    size: int
    summaries: frozenset[Summary]
    kept: frozenset[Said]  # word for word
    stubs: dict[Said, str]

    @classmethod
    def read(
        cls, messages: Sequence[Message], size: int, said: Iterable[Said], summaries: Iterable[Summary]
    ) -> "Request":
        whole = "\n".join(message.text for message in messages)
        used = frozenset(summary for summary in summaries if summary.text and summary.text in whole)
        holders: dict[str | None, list[tuple[Message, str]]] = {}
        for message in messages:
            text = without(message.text, used)
            keys = [message.answers] if message.role == "tool" else [m[0] for m in MARKER.finditer(text)]
            for key in keys:
                holders.setdefault(key, []).append((message, text))
        kept, stubs = set(), {}
        for each in said:
            was = each.message
            for message, text in holders.get(was.answers or each.marker, ()):
                if message.role == was.role and was.text in text and set(was.images) <= set(message.images):
                    kept.add(each)
                elif was.answers:
                    stubs[each] = text
        return cls(messages, size, used, frozenset(kept), stubs)

    def trims(self, before: "Request") -> bool:
        """Whether it has a new stub. The results of an adapter's own tools may be trimmed too."""
        old = {message.answers: message.text for message in before.messages if message.answers}
        pairs = ((old.get(message.answers or "", ""), message.text) for message in self.messages)
        shorter = any(len(now) < len(was) and not was.startswith(now) for was, now in pairs)
        return shorter or bool(self.stubs.keys() - before.stubs.keys())


@define
class Conversation:
    said: list[Said] = Factory(list)
    waiting: list[Said] = Factory(list)  # prompts that have not reached the provider yet
    last: Request | None = None
    known: int = 0  # how much had been said by then
    answered: Request | None = None  # the last one that got a reply, unless the past has changed since
    size: float = 0  # the most that the next request could fairly be taken for
    changed_at: int = 0  # how much had been said when the past last changed
    may_be_unbound: bool = False

    @property
    def turn(self) -> list[Said]:
        """The latest prompt and all after it."""
        start = max((n for n, each in enumerate(self.said) if each.role == "user"), default=0)
        return self.said[start:]

    @property
    def protected(self) -> list[Said]:
        """The latest prompt, and those before it that got no reply."""
        start = end = len(self.said) - len(self.turn)
        while start and self.said[start - 1].role == "user":
            start -= 1
        return self.said[start : end + 1]

    @property
    def idle(self) -> bool:
        return bool(self.said) and not self.waiting and _is_answer(self.said[-1])

    @property
    def alternates(self) -> bool:
        """Whether each prompt follows an answer. After a failed turn it does not, with us or without."""
        return all(_is_answer(a) for a, b in zip(self.said, self.said[1:], strict=False) if b.role == "user")

    def past_changed(self) -> None:
        self.answered, self.changed_at, self.may_be_unbound = None, len(self.said), True


def _is_answer(said: Said) -> bool:
    return said.role == "assistant" and not said.message.calls


def without(text: str, summaries: Iterable[Summary]) -> str:
    for summary in summaries:
        text = text.replace(summary.text or "", "")
    return text
