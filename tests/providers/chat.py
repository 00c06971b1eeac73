"""OpenAI's chat completions, which most gateways and local servers speak too."""

import json
import uuid

from idlecompact.testing import Message
from tests.providers.parts import blocks, event, halves, openai_error, text_of


class Chat:
    stream_type = "text/event-stream"
    error = staticmethod(openai_error)

    def read(self, body):
        return [
            Message(
                "system" if message["role"] == "developer" else message["role"],
                text_of(message.get("content")),
                calls=[call["id"] for call in message.get("tool_calls") or ()],
                answers=message.get("tool_call_id"),
                images=[b["image_url"]["url"] for b in blocks(message.get("content")) if "image_url" in b],
            )
            for message in body["messages"]
        ]

    def reply(self, body, response):
        message = {"role": "assistant", "content": response.text}
        finish = "tool_calls" if response.calls else response.finish
        if response.calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
                }
                for call in response.calls
            ]
        if finish == "refusal":
            message, finish = {"role": "assistant", "content": None, "refusal": response.text}, "stop"
        usage = {
            "prompt_tokens": response.input_tokens,
            "completion_tokens": response.output_tokens,
            "total_tokens": response.input_tokens + response.output_tokens,
            "prompt_tokens_details": {"cached_tokens": response.cached_tokens},
            "completion_tokens_details": {"reasoning_tokens": response.reasoning_tokens},
        }
        return {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion",
            "created": 1_800_000_000,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": usage if response.input_tokens else None,
        }

    def stream(self, body, reply):
        [choice] = reply["choices"]
        message, chunk = choice["message"], reply | {"object": "chat.completion.chunk", "usage": None}
        field = "refusal" if "refusal" in message else "content"
        deltas = [{"role": "assistant"}, *({field: half} for half in halves(message[field]))]
        deltas += [
            {"tool_calls": [call | {"index": n}]} for n, call in enumerate(message.get("tool_calls", ()))
        ]
        for delta in [*deltas, {}]:
            finish = None if delta else choice["finish_reason"]
            yield event(chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
        if reply["usage"] and (body.get("stream_options") or {}).get("include_usage"):
            yield event(chunk | {"choices": [], "usage": reply["usage"]})
        yield "data: [DONE]\n\n"
