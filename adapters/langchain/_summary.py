"""A summary, and how it finds the messages that it stands for.

A summary names them by a digest of their content, so it can only ever replace exactly what the summariser
was shown. That is why it is safe to store one without a lock, and to use it later or in another process.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from attrs import frozen
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import AnyMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage

_MARK = "idlecompact"  # on a summary's message: the digests of what it stands for and of its own text


def first_turn(messages: Sequence[AnyMessage]) -> int:
    """The index after the leading system messages, which are never summarised."""
    return next((i for i, m in enumerate(messages) if not isinstance(m, SystemMessage)), len(messages))


def is_summary(message: AnyMessage) -> bool:
    return _MARK in message.additional_kwargs


def summary_message(text: str) -> HumanMessage:
    return SummarizationMiddleware._build_new_messages(text)[0]


@frozen
class Summary:
    text: str
    digest: str

    @classmethod
    def of(cls, messages: Sequence[AnyMessage], text: str) -> "Summary":
        *_, digest = _digests(messages)
        return cls(text, digest)

    def find(self, history: Sequence[AnyMessage]) -> "Cover | None":
        """The start of `history` that this stands for, unless that has been changed or cleared."""
        start = first_turn(history)
        for end, digest in enumerate(_digests(islice(history, start, None)), start + 1):
            if digest == self.digest:
                message = summary_message(self.text)
                message.id = history[start].id
                message.additional_kwargs[_MARK] = [digest, _hash(message.content)]
                if end == start + 1 and is_summary(history[start]):  # it is in its place already
                    return Cover(message, frozenset())
                return Cover(message, frozenset(m.id for m in history[start:end] if m.id))
        return None


@frozen
class Cover:
    """A summary's message and the ids of those that it replaces. It has the id of the first."""

    message: HumanMessage
    ids: frozenset[str]

    def update(self) -> list[HumanMessage | RemoveMessage]:
        """The change to the graph's `messages`. It goes by id, so any other message stays."""
        return [self.message, *(RemoveMessage(id) for id in self.ids if id != self.message.id)]

    def over(self, messages: list[AnyMessage]) -> list[AnyMessage]:
        """`messages` as they would be after the update."""
        if not self.ids:
            return messages
        view: list[AnyMessage] = []
        placed = covered = False
        for message in messages:
            covered = message.id in self.ids or (covered and isinstance(message, ToolMessage))
            if not covered:
                view.append(message)
            elif not placed:
                view.append(self.message)
                placed = True
        return view


def _digests(messages: Iterable[AnyMessage]) -> Iterator[str]:
    """The digest of each prefix. A summary counts as the messages that it stands for."""
    digest = ""
    for message in messages:
        mark = None if digest else message.additional_kwargs.get(_MARK)
        if mark and mark[1] == _hash(message.content):
            digest = mark[0]
        else:
            calls = [(call["name"], call["args"]) for call in getattr(message, "tool_calls", ())]
            digest = _hash([digest, message.type, message.content, calls])
        yield digest


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]
