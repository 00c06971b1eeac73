"""Anthropic's Messages, with signed thinking."""

import json
import uuid
from itertools import groupby

from idlecompact.testing import Invalid, Message, ModelError
from tests.providers.parts import blocks, event, halves, only, text_of


class Anthropic:
    stream_type = "text/event-stream"

    def error(self, message, status, too_long):
        kind = "api_error" if status == 500 else "invalid_request_error"
        message = "prompt is too long" if too_long else message
        return {"type": "error", "error": {"type": kind, "message": message}}

    def read(self, body):
        """Neighbours of one role are one message, as they are to Anthropic."""
        messages = [Message("system", text_of(body["system"]))] if body.get("system") else []
        for message in body["messages"]:
            only(message, "role content")
            if not message["content"] or any(b.get("text") == "" for b in blocks(message["content"])):
                raise Invalid("messages: content must be non-empty")
        for role, group in groupby(body["messages"], lambda message: message["role"]):
            content = [block for message in group for block in blocks(message["content"])]
            while content and content[0]["type"] == "tool_result":
                result = content.pop(0)
                messages.append(
                    Message("tool", text_of(result.get("content")), answers=result["tool_use_id"])
                )
            if any(block["type"] == "tool_result" for block in content):
                raise Invalid("`tool_result` blocks must come first in their message")
            if content:
                images = [block["source"] for block in content if block["type"] == "image"]
                messages.append(
                    Message(
                        role,
                        text_of(content),
                        calls=[block["id"] for block in content if block["type"] == "tool_use"],
                        images=[i.get("url") or f"data:{i['media_type']};base64,{i['data']}" for i in images],
                        thinking=[block["signature"] for block in content if block["type"] == "thinking"],
                    )
                )
        return messages

    def reply(self, body, response):
        if response.finish == "error":
            raise ModelError("Overloaded")
        content = [{"type": "text", "text": response.text}] if response.text else []
        if response.thinking:
            content.insert(0, {"type": "thinking", "thinking": "Let me see.", "signature": response.thinking})
        content += [
            {"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in response.calls
        ]
        stop = {"stop": "tool_use" if response.calls else "end_turn", "length": "max_tokens"}
        usage = {
            "input_tokens": response.input_tokens - response.cached_tokens,
            "cache_read_input_tokens": response.cached_tokens,
            "cache_creation_input_tokens": 0,
            "output_tokens": response.output_tokens,
        }
        if response.searches:
            usage["server_tool_use"] = {"web_search_requests": response.searches, "web_fetch_requests": 0}
        return {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": stop.get(response.finish, "refusal"),
            "stop_sequence": None,
            "usage": usage,
        }

    def stream(self, body, reply):
        blank = {"content": [], "stop_reason": None, "usage": reply["usage"] | {"output_tokens": 0}}
        yield event({"type": "message_start", "message": reply | blank})
        for index, block in enumerate(reply["content"]):
            empty, deltas = _in_parts(block)
            yield event({"type": "content_block_start", "index": index, "content_block": block | empty})
            for delta in deltas:
                yield event({"type": "content_block_delta", "index": index, "delta": delta})
            yield event({"type": "content_block_stop", "index": index})
        end = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        yield event({"type": "message_delta", "delta": end, "usage": reply["usage"]})
        yield event({"type": "message_stop"})


def _in_parts(block):
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": half} for half in halves(block["text"])]
    if block["type"] == "tool_use":
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    names = "thinking", "signature"
    return dict.fromkeys(names, ""), [{"type": f"{name}_delta", name: block[name]} for name in names]
