"""A scripted provider's rules: it refuses the requests that real ones refuse."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from attrs import Factory, define, field, frozen

IMAGE = 1000  # tokens


class ModelError(Exception):
    """Raise it in the host as its provider's server error."""


class TooLong(Exception):
    """Raise it in the host as its provider's refusal of a request that does not fit."""


class Invalid(Exception):
    """Raise it in the host as its provider's refusal of a malformed request, a 400."""


class Unbound(Invalid):
    """A thinking block came back behind a past that has changed."""


@frozen
class Message:
    """A message as the provider receives it. Tool definitions are the text of a system message."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: tuple[str, ...] = field(default=(), converter=tuple[str, ...])  # their ids
    answers: str | None = None  # the id of the call whose result this is
    images: tuple[str, ...] = field(default=(), converter=tuple[str, ...])  # data: URLs
    # Signatures. They are checked on their own, so they do not make two messages differ.
    thinking: tuple[str, ...] = field(default=(), converter=tuple[str, ...], eq=False)


def tokens(text: str) -> int:
    """The usual count: a token for each Chinese character, or four others."""
    chinese = text.count("文")
    return chinese + (len(text) - chinese) // 4


@define
class Provider:
    window: int | None = 100_000  # what the host's model says of itself; read it anew for each turn
    max_output: int | None = None
    accepts: int = 100_000  # the largest request that it takes
    refusal: str = "This model's maximum context length is {limit} tokens"
    density: float = 1  # its count, over the usual one
    alternate: bool = False  # a user's message must follow the assistant's, as in Mistral's templates
    # "signed": an open tool loop must begin with its thinking. "bound": a block is valid only behind
    # the very messages that it was written after.
    thinking: Literal["signed", "bound"] | None = None

    _signed: dict[str, tuple[int, str | None]] = field(default=Factory(dict), init=False)

    def size(self, messages: Sequence[Message]) -> int:
        images = sum(len(message.images) for message in messages)
        return self.count("\n".join(message.text for message in messages)) + IMAGE * images

    def count(self, text: str) -> int:
        return int(tokens(text) * self.density)

    def sign(self, messages: Sequence[Message]) -> str:
        """The signature of a thinking block written in answer to `messages`."""
        signature = f"signature-{len(self._signed)}"
        earlier = [each for message in messages for each in message.thinking]
        self._signed[signature] = hash(tuple(messages)), earlier[-1] if earlier else None
        return signature

    def validate(
        self, messages: Sequence[Message], *, alternate: bool = False, drop_unbound: bool = False
    ) -> None:
        """Raise `Invalid` for a request that is malformed."""
        _check_calls(messages)
        if (alternate or self.thinking == "bound") and messages[-1].role == "assistant":
            raise Invalid("the conversation must end with a user's message or a tool's result")
        if alternate:
            _check_roles(messages)
        if self.thinking == "signed":
            _check_open_turn(messages)
        previous = None
        for index, message in enumerate(messages):
            for signature in message.thinking:
                error = f"messages.{index}.content.0: Invalid `signature` in `thinking` block."
                if signature not in self._signed:
                    raise Invalid(error)
                past, after = self._signed[signature]
                moved = past != hash(tuple(messages[:index])) or previous not in (None, after)
                if moved and self.thinking == "bound" and not drop_unbound:
                    raise Unbound(
                        f"{error} The block is bound to a different conversation. Remove the block, or set "
                        '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
                    )
                previous = signature


def _check_calls(messages: Sequence[Message]) -> None:
    waiting: set[str] = set()
    for message in (*messages, Message("user")):
        if message.role == "tool":
            if message.answers not in waiting:
                raise Invalid(f"the tool result {message.answers} does not follow its call")
            waiting.remove(message.answers)
        elif waiting:
            raise Invalid(f"the tool call {min(waiting)} is not followed by its result")
        else:
            waiting = set(message.calls)


def _check_roles(messages: Sequence[Message]) -> None:
    follows = {"system": "system", "user": "system assistant", "assistant": "user tool"}
    for before, role in pairwise(["system", *(message.role for message in messages)]):
        if before not in follows.get(role, before):
            raise Invalid(f"conversation roles must alternate, but '{role}' follows '{before}'")


def _check_open_turn(messages: Sequence[Message]) -> None:
    """Words that share a message with tool results, as a notice may, do not end the tool loop."""
    first = None
    for before, message in pairwise(messages):
        if message.role == "user" and before.role != "tool":
            first = None
        elif message.role == "assistant":
            first = first or message
    if first and not first.thinking:
        raise Invalid("a final `assistant` turn must start with a `thinking` block")
