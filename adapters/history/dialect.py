"""How the layer reads and writes a host's own message type. A message is never changed or converted."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Generic, Literal, NamedTuple, TypeVar

import orjson

M = TypeVar("M")  # a host's message

Role = Literal[
    "system",  # instructions; those that open the history are never summarised
    "prompt",  # the user's words
    "reply",  # the model's; several in a row are one step
    "result",  # one tool's output
    "summary",  # made by `Dialect.summary`, if the host can tell; otherwise it may be read as a prompt
    "pinned",  # stays word for word through every summary
    "other",  # bookkeeping, which may be rewritten or dropped without making it another history
]
ASKING = ("prompt", "system")  # what a turn is asked with: an instruction beside a prompt stays with it


class Read(NamedTuple):
    """What a message says. `role`, `text` and `files` identify it, so they must survive a trip as JSON."""

    role: Role
    text: str  # all of it, with the name and the `canonical` arguments of each call, and without thinking
    calls: tuple[str, ...] = ()  # the ids of the tool calls that it makes
    answers: str | None = None  # the id of the call whose result it is
    files: tuple[str, ...] = ()  # the address, or the data, of each image or other attachment
    thinking: bool = False  # whether it has any
    id: str | None = None  # the host's own, by which it is known after other middleware has edited it


class Dialect(ABC, Generic[M]):
    """Pure functions over one host's messages. Those with a body suit a host that lacks the feature."""

    # Whether what other middleware hides from the model is kept from the summariser too.
    redacts: ClassVar[bool] = False
    # Whether messages are dicts that callers edit in place. A copy of each is then compared at every step.
    edited_in_place: ClassVar[bool] = False

    @abstractmethod
    def read(self, message: M) -> Read: ...

    @abstractmethod
    def summary(self, text: str) -> M:
        """A user's message that says exactly `text`."""

    @abstractmethod
    def reply(self, text: str) -> M | None:
        """A model's message, to keep two of the user's apart. `None` if the host merges those itself."""

    @abstractmethod
    def trim(self, result: M, stub: str) -> M:
        """A copy of a tool's result that says only `stub`."""

    @abstractmethod
    def annotate(self, message: M, notice: str) -> Sequence[M]:
        """A prompt or a result with `notice` after it: one copy, or the message and one more."""

    def unthink(self, reply: M) -> M | None:
        """A copy without its thinking. `None` if nothing else is in it."""
        return reply

    def unchain(self, reply: M) -> M:
        """A copy that no longer refers the provider to a history on its server."""
        return reply

    def split(self, message: M) -> Sequence[M]:
        """A message that holds several results, or results and a prompt, as one message for each."""
        return (message,)

    def join(self, parts: Sequence[M]) -> Sequence[M]:
        """Undo `split`."""
        return parts

    def stamps(self, messages: Sequence[M]) -> list[object]:
        """A value for each message, compared with `==` at each turn to notice an edit. It must be quick."""
        return list(messages)


def canonical(value: object) -> str:
    """JSON, or a string of it, as text that is the same however it was written: 20.0 is 20."""
    try:
        if isinstance(value, str):
            value = orjson.loads(value)
        options = orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS
        return orjson.dumps(_whole(value), default=str, option=options).decode()
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return str(value)


def _whole(value: object) -> object:
    if isinstance(value, dict):
        return {key: _whole(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_whole(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
