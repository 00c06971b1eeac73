"""What the providers' APIs have in common. Any value here may be a dict or one of an SDK's own objects."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from attrs import Factory, define

from idlecompact.adapters.history.dialect import Dialect

Arguments = Mapping[str, Any]  # of one call of the SDK


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: Any  # JSON, or a string of it


@define
class Heard:
    """What a response has said so far, whole or event by event."""

    messages: Sequence[Any] = ()
    texts: list[str] = Factory(list)
    finish: str | None = None
    input_tokens: int | None = None
    summed: bool = False  # the provider ran tools of its own, and added up the input of its passes
    failure: str | None = None  # an error that came in place of an answer, with a status of 200


class Shape(Dialect[Any]):
    """A dialect, and the requests and responses that carry its messages."""

    edited_in_place = True
    history: ClassVar[str] = "messages"  # the argument that holds them
    preamble: ClassVar[tuple[str, ...]] = ()  # the types of stream event that come even before a failure

    @abstractmethod
    def hear(self, response: Any, heard: Heard) -> None:
        """Take in a response, or one event of a stream."""

    @abstractmethod
    def tool(self, name: str, description: str, parameters: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    def call(self, call: Any) -> ToolCall: ...

    @abstractmethod
    def result(self, call: ToolCall, text: str) -> dict[str, Any]: ...

    def sizes(self, arguments: Arguments) -> tuple[Any, Any]:
        """The window and the output cap that a call sets."""
        caps = map(arguments.get, ("max_tokens", "max_completion_tokens", "max_output_tokens"))
        return None, next(filter(None, caps), None)

    def summary_arguments(self, arguments: Arguments, room: int) -> Arguments:
        """What a request for a summary needs besides its model and its message."""
        return {}

    def summary(self, text: str) -> Any:
        return {"role": "user", "content": text}

    def reply(self, text: str) -> Any:
        return {"role": "assistant", "content": text}

    def trim(self, result: Any, stub: str) -> Any:
        return {**as_dict(result), "content": stub}

    def annotate(self, message: Any, notice: str) -> Sequence[Any]:
        return [extended(message, "content", notice, "text")]


def get(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)


def as_dict(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, Mapping) else dict(value.model_dump(exclude_none=True))


def plain(value: Any) -> Any:
    """For orjson, which knows no SDK's objects. Ollama takes a function as a tool."""
    return as_dict(value) if hasattr(value, "model_dump") else getattr(value, "__doc__", None)


def extended(message: Any, field: str, text: str, block_type: str) -> dict[str, Any]:
    """A copy with `text` after what a field holds, be that a string or a list of blocks."""
    old = get(message, field) or ""
    new = f"{old}\n\n{text}" if isinstance(old, str) else [*old, {"type": block_type, "text": text}]
    return {**as_dict(message), field: new}


def said(content: Any) -> tuple[list[str], list[str]]:
    """The texts and the attachments in OpenAI's content, which is a string or a list of parts."""
    if not isinstance(content, list | tuple):
        return [str(content)] if content else [], []
    texts, files = [], []
    for part in content:
        if isinstance(text := get(part, "text") or get(part, "refusal"), str):
            texts.append(text)
        elif get(part, "type") not in ("text", "input_text", "output_text", "thinking"):
            files.append(str(sorted(as_dict(part).items())))
    return texts, files
