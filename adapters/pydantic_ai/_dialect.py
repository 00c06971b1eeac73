"""Reads and writes Pydantic AI's messages for the history layer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import orjson
from pydantic_ai import messages as m
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai_harness.compaction import estimate_context_tokens, is_pinned

from idlecompact.adapters.history.dialect import Dialect, Read, Role, canonical
from idlecompact.adapters.history.tokens import estimate_tokens

Message = m.ModelMessage

NAME = "idlecompact"  # marks our notices, and names us in the host's records and events


class Messages(Dialect[Message]):
    """The host merges adjacent requests, so each part of a request is read as a message of its own."""

    redacts = True

    def read(self, message: Message) -> Read:
        parts = message.parts
        text = "\n".join(filter(None, map(_text, parts)))
        if isinstance(message, m.ModelResponse) and parts:  # a run that is stopped early leaves an empty one
            calls = tuple(part.tool_call_id for part in parts if isinstance(part, m.ToolCallPart))
            return Read("reply", text, calls, thinking=any(isinstance(p, m.ThinkingPart) for p in parts))
        match message.parts if isinstance(message, m.ModelRequest) else ():
            case [m.ToolReturnPart() as result]:
                return Read("result", text, answers=result.tool_call_id, files=_files(result))
            case [part]:
                return Read(_role(part), text, files=_files(part))
        return Read("other", text)

    def summary(self, text: str) -> Message:
        return m.ModelRequest([m.CompactionPart(text)])

    def reply(self, text: str) -> None:
        return None

    def trim(self, result: Message, stub: str) -> Message:
        assert isinstance(result, m.ModelRequest)
        part: Any = result.parts[0]
        plain = not part.tool_kind  # the host parses the results of its own tools
        return replace(result, parts=[replace(part, content=stub)]) if plain else result

    def annotate(self, message: Message, notice: str) -> Sequence[Message]:
        """Inside the part if it can be: some providers refuse a user's message after another, or a result."""
        assert isinstance(message, m.ModelRequest)
        part: Any = message.parts[0]
        marked = m.TextContent(notice, metadata=NAME)
        if isinstance(part, m.UserPromptPart):
            content = [part.content] if isinstance(part.content, str) else part.content
            parts = [replace(part, content=[*content, marked])]
        elif isinstance(part, m.ToolReturnPart) and not part.tool_kind:
            text = f"{part.model_response_str(wrap_if_error=False)}\n\n{notice}"
            parts = [replace(cast(Any, part), content=[text, *part.files] if part.files else text)]
        else:
            parts = [part, m.UserPromptPart([marked])]
        return [replace(message, parts=parts)]

    def unthink(self, reply: Message) -> Message:
        assert isinstance(reply, m.ModelResponse)
        return replace(reply, parts=[part for part in reply.parts if not isinstance(part, m.ThinkingPart)])

    def split(self, message: Message) -> Sequence[Message]:
        if isinstance(message, m.ModelResponse) or len(message.parts) < 2:
            return (message,)
        return [replace(message, parts=[part]) for part in message.parts]

    def join(self, parts: Sequence[Message]) -> Sequence[Message]:
        requests = [message for message in parts if isinstance(message, m.ModelRequest)]  # as all are
        return [replace(first, parts=[p for each in requests for p in each.parts]) for first in requests[:1]]


def overhead(parameters: ModelRequestParameters) -> int:
    """The tokens of a request's instructions and tools."""
    tools = (*parameters.function_tools, *parameters.output_tools)
    schemas = [(t.name, t.description, t.parameters_json_schema) for t in tools if not t.defer_loading]
    instructions = "".join([part.content for part in parameters.instruction_parts or ()])
    return estimate_tokens(instructions + orjson.dumps(schemas, default=str).decode())


def input_tokens(response: m.ModelResponse) -> int | None:
    """What one pass read. With the provider's own tools, usage is a sum, unless the host has corrected it."""
    usage = response.usage
    if response.metadata and usage.input_tokens:
        corrected = estimate_context_tokens([response]) - usage.output_tokens
        if corrected != usage.input_tokens:
            return corrected
    return None if any(isinstance(p, m.NativeToolCallPart) for p in response.parts) else usage.input_tokens


def _role(part: m.ModelRequestPart) -> Role:
    if isinstance(part, m.CompactionPart):
        return "summary"
    if isinstance(part, m.SystemPromptPart):
        return "other" if part.scope == "request" or part.dynamic_ref else "system"
    if is_pinned(part) and not getattr(part, "compaction_survival", None):  # the host restores those itself
        return "pinned"
    return "prompt" if isinstance(part, m.UserPromptPart | m.SpeechPart) else "other"


def _text(part: m.ModelRequestPart | m.ModelResponsePart) -> str:
    match part:
        case m.BaseToolReturnPart():
            text = (
                part.content
                if isinstance(part.content, str)
                else part.model_response_str(wrap_if_error=False)
            )
            # A front end may parse JSON and write it anew. Text that has lines is read back as it was.
            return canonical(text) if text[:1] in "{[0123456789-" and "\n" not in text else text
        case m.BaseToolCallPart():
            return f"{part.tool_name} {canonical(part.args or {})}"
        case m.UserPromptPart() if not isinstance(part.content, str):
            items = (item.content if isinstance(item, m.TextContent) else item for item in part.content)
            return "\n".join(item for item in items if isinstance(item, str))
        case m.ThinkingPart() | m.FilePart():
            return ""
        case m.SpeechPart():
            return part.transcript or ""
    return str(getattr(part, "content", None) or "")


def _files(part: object) -> tuple[str, ...]:
    content = getattr(part, "content", "")
    if isinstance(content, str):
        return ()
    items = content if isinstance(content, list | tuple) else [content]
    return tuple(item.identifier for item in items if m.is_multi_modal_content(item))
