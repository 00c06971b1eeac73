"""Reads Pydantic AI's messages: what they say, how large they are, and where a history begins."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from pydantic_ai import messages as m

from idlecompact.adapters.history.tokens import estimate_tokens

History = Sequence[m.ModelMessage]
Part = m.ModelRequestPart | m.ModelResponsePart

NAME = "idlecompact"  # in the metadata of our summaries, and in the host's `CompactionRecord`
FILE_TOKENS = 1000  # a guess for an image or a document, until the provider has counted it

# What was said. The other parts are bookkeeping, which a run or a front end may rewrite or drop.
_SAID = {"user-prompt", "text", "tool-call", "tool-return", "compaction"}


def text(message: m.ModelMessage) -> str:
    return "\n".join(map(_text, message.parts))


def size(message: m.ModelMessage) -> int:
    tokens = 0
    for part in message.parts:
        content = getattr(part, "content", None)
        if isinstance(content, str):  # the usual case, at every step
            tokens += estimate_tokens(content)
        else:
            tokens += estimate_tokens(_text(part)) + FILE_TOKENS * len(_files(part))
    return tokens


def keys(message: m.ModelMessage) -> list[int]:
    """A hash of each thing said. It survives JSON and the merging of adjacent requests."""
    return [
        hash((part.part_kind, _text(part), *(file.identifier for file in _files(part))))
        for part in message.parts
        if part.part_kind in _SAID
    ]


def has(message: m.ModelMessage, kind: type[Part]) -> bool:
    return any(isinstance(part, kind) for part in message.parts)


def window_start(history: History) -> int:
    """Where our latest summary is. A full log, such as a `Conversation`, also holds all that it covers."""
    for index in reversed(range(len(history))):
        if any(isinstance(p, m.CompactionPart) and NAME in (p.metadata or ()) for p in history[index].parts):
            while index and isinstance(history[index - 1], m.ModelRequest):
                index -= 1
            return index
    return 0


def standing_prompt(history: History) -> list[m.ModelMessage]:
    """The system prompt that the history opens with, which must stay ahead of a summary."""
    parts: Iterator[Part] = (part for message in history for part in message.parts)
    leading = takewhile(lambda part: isinstance(part, m.SystemPromptPart) and part.scope != "request", parts)
    prompts = [part for part in leading if isinstance(part, m.SystemPromptPart)]
    return [m.ModelRequest(prompts)] if prompts else []


def _text(part: Part) -> str:
    content = getattr(part, "content", None)
    if isinstance(content, str):
        return content
    if isinstance(part, m.BaseToolCallPart):
        return part.tool_name + part.args_as_json_str()
    if isinstance(part, m.BaseToolReturnPart):
        return part.model_response_str()
    if isinstance(part, m.UserPromptPart):
        items = (item.content if isinstance(item, m.TextContent) else item for item in part.content)
        return "\n".join(item for item in items if isinstance(item, str))
    return "" if content is None or isinstance(part, m.FilePart) else str(content)


def _files(part: Part) -> Sequence[m.MultiModalContent]:
    if isinstance(getattr(part, "content", ""), str):
        return ()
    if isinstance(part, m.UserPromptPart):
        return [item for item in part.content if m.is_multi_modal_content(item)]
    return part.files if isinstance(part, m.BaseToolReturnPart) else ()
