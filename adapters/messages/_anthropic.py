"""Anthropic's Messages API, where a user's message holds the tools' results as blocks."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import orjson

from idlecompact.adapters.history.dialect import Read, canonical
from idlecompact.adapters.messages._chat import ROLES
from idlecompact.adapters.messages._shape import Arguments, Heard, Shape, ToolCall, as_dict, get, plain

_THINKING = ("thinking", "redacted_thinking")
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
LEAST_OUTPUT_CAP = 4096  # every model allows this much


class Anthropic(Shape):
    def read(self, message: Any) -> Read:
        blocks, texts, files = _blocks(message), list[str](), list[str]()
        _gather(blocks, texts, files)
        kinds = [get(block, "type") for block in blocks]
        answers = get(blocks[0], "tool_use_id") if kinds[:1] == ["tool_result"] else None
        return Read(
            "result" if answers else ROLES.get(get(message, "role"), "system"),
            "\n".join(texts),
            tuple(get(block, "id") for block in blocks if get(block, "type") == "tool_use"),
            answers,
            tuple(files),
            thinking=any(kind in _THINKING for kind in kinds),
        )

    def split(self, message: Any) -> Sequence[Any]:
        blocks = _blocks(message)
        if len(blocks) < 2 or get(blocks[0], "type") != "tool_result":
            return (message,)
        groups = groupby(blocks, lambda block: get(block, "tool_use_id"))
        return [{**message, "content": list(group)} for _, group in groups]

    def join(self, parts: Sequence[Any]) -> Sequence[Any]:
        return [{**parts[0], "content": [block for part in parts for block in _blocks(part)]}]

    def trim(self, result: Any, stub: str) -> Any:
        return {**result, "content": [{**as_dict(_blocks(result)[0]), "content": stub}]}

    def annotate(self, message: Any, notice: str) -> Sequence[Any]:
        """It goes inside a result, since text after one would end the model's open turn."""
        blocks = _blocks(message)
        if blocks and get(blocks[0], "type") == "tool_result":
            return [{**message, "content": list(super().annotate(blocks[0], notice))}]
        return super().annotate(message, notice)

    def unthink(self, reply: Any) -> Any:
        blocks = [block for block in _blocks(reply) if get(block, "type") not in _THINKING]
        return {"role": "assistant", "content": blocks} if blocks else None

    def hear(self, response: Any, heard: Heard) -> None:
        message, delta = get(response, "message") or response, get(response, "delta")
        blocks = get(message, "content") or []
        heard.messages = [{"role": "assistant", "content": blocks}] if blocks else ()
        heard.texts += filter(None, (get(each, "text") for each in (*blocks, delta)))
        heard.finish = get(message, "stop_reason") or get(delta, "stop_reason") or heard.finish
        if not heard.input_tokens:  # a stream's first figure is that of its first pass
            heard.input_tokens = sum(get(get(message, "usage"), name) or 0 for name in _INPUT)
        heard.summed |= any(get(block, "type") in _SERVER_CALLS for block in blocks)

    def tool(self, name: str, description: str, parameters: dict[str, Any]) -> dict[str, Any]:
        return {"name": name, "description": description, "input_schema": parameters}

    def call(self, call: Any) -> ToolCall:
        return ToolCall(get(call, "id"), get(call, "name"), get(call, "input"))

    def result(self, call: ToolCall, text: str) -> dict[str, Any]:
        return {"type": "tool_result", "tool_use_id": call.id, "content": text}

    def summary_arguments(self, arguments: Arguments, room: int) -> Arguments:
        return {"max_tokens": min(room, max(arguments.get("max_tokens") or 0, LEAST_OUTPUT_CAP))}


def _blocks(holder: Any) -> list[Any]:
    content = get(holder, "content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _gather(blocks: list[Any], texts: list[str], files: list[str]) -> None:
    for block in blocks:
        kind, source = get(block, "type"), get(block, "source")
        if kind == "text":
            texts.append(get(block, "text"))
        elif kind == "tool_use" or kind in _SERVER_CALLS:
            texts.append(f"{get(block, 'name')} {canonical(get(block, 'input'))}")
        elif kind in ("tool_result", "search_result") or get(source, "type") == "content":
            _gather(_blocks(source if kind == "document" else block), texts, files)
        elif get(source, "type") == "text":
            texts.append(get(source, "data"))
        elif source:
            files.append(str(get(source, "data") or get(source, "url") or get(source, "file_id")))
        elif kind not in _THINKING:  # the result of one of the provider's own tools
            texts.append(canonical(_legible(orjson.loads(orjson.dumps(block, default=plain)))))


def _legible(value: Any) -> Any:
    """Without what only the provider can read, and what differs between a dict and the SDK's object."""
    if isinstance(value, list):
        return list(map(_legible, value))
    if isinstance(value, dict):
        skipped = ("encrypted_content", "cache_control")
        return {key: _legible(each) for key, each in value.items() if each is not None and key not in skipped}
    return value
