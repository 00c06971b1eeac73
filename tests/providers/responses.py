"""OpenAI's Responses, with the history that the server keeps for a chain or a conversation."""

import json
import uuid

from attrs import evolve

from idlecompact.testing import Invalid, Message
from tests.providers.parts import blocks, event, halves, openai_error, text_of


class Responses:
    stream_type = "text/event-stream"
    error = staticmethod(openai_error)

    def __init__(self):
        self.held = {}  # the items behind a response's id, or a conversation's

    def items(self, body):
        given = body.get("input", [])
        given = [{"role": "user", "content": given}] if isinstance(given, str) else given
        previous = body.get("previous_response_id")
        if previous and previous not in self.held:
            raise Invalid(f"Previous response with id '{previous}' not found.")
        return [*self.held.get(previous or _conversation(body), ()), *given]

    def read(self, body):
        """A reply's reasoning, text and calls are separate items. They become one message."""
        messages = [Message("system", body["instructions"])] if body.get("instructions") else []
        items = self.items(body)
        ids = [item["id"] for item in items if item.get("id")]
        if len(set(ids)) < len(ids):
            raise Invalid("Duplicate item found. Remove duplicate items from your input and try again.")
        for item, following in zip(items, [*items[1:], {}], strict=True):
            kind, role = item.get("type", "message"), item.get("role", "assistant")
            if kind == "function_call_output":
                messages.append(Message("tool", text_of(item["output"]), answers=item["call_id"]))
            elif role != "assistant":
                images = [block["image_url"] for block in blocks(item["content"]) if "image_url" in block]
                role = "system" if role == "developer" else role
                messages.append(Message(role, text_of(item["content"]), images=images))
            else:
                if kind == "reasoning" and "assistant" not in following.get("role", "") + _called(following):
                    raise Invalid(f"Item '{item['id']}' was provided without its required following item.")
                joins = messages and messages[-1].role == "assistant"
                messages.append(_joined(messages.pop() if joins else Message("assistant"), kind, item))
        return messages

    def reply(self, body, response):
        id = uuid.uuid4().hex
        part = {"type": "output_text", "text": response.text, "annotations": [], "logprobs": []}
        part = {"type": "refusal", "refusal": response.text} if response.finish == "refusal" else part
        done = {"status": "completed"}
        output = [done | {"type": "message", "id": f"msg_{id}", "role": "assistant", "content": [part]}]
        if signature := response.thinking:
            reasoning = {"type": "reasoning", "id": f"rs_{signature}", "summary": []}
            output.insert(0, reasoning | {"encrypted_content": signature})
        if response.searches:
            search = {"type": "web_search_call", "id": f"ws_{id}", "action": {"type": "search", "query": "q"}}
            output.insert(0, done | search)
        for call in response.calls:
            named = {"name": call.name, "arguments": json.dumps(call.arguments)}
            output.append(done | named | {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id})
        if body.get("store", True):
            self.held[_conversation(body) or f"resp_{id}"] = self.items(body) + output
        cut = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(response.finish)
        failed = response.finish == "error"
        usage = {
            "input_tokens": response.input_tokens,
            "output_tokens": response.output_tokens,
            "total_tokens": response.input_tokens + response.output_tokens,
            "input_tokens_details": {"cached_tokens": response.cached_tokens, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": response.reasoning_tokens},
        }
        return {
            "id": f"resp_{id}",
            "object": "response",
            "created_at": 1_800_000_000,
            "model": body["model"],
            "status": "failed" if failed else "incomplete" if cut else "completed",
            "incomplete_details": cut and {"reason": cut},
            "error": {"code": "server_error", "message": "The model failed."} if failed else None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "previous_response_id": body.get("previous_response_id"),
            "conversation": _conversation(body) and {"id": _conversation(body)},
            "usage": usage if response.input_tokens else None,
        }

    def stream(self, body, reply):
        for number, (kind, data) in enumerate(_events(reply)):
            yield event({"type": f"response.{kind}", "sequence_number": number} | data)


def _conversation(body):
    given = body.get("conversation")
    return given["id"] if isinstance(given, dict) else given


def _called(item):
    return "assistant" if item.get("type") == "function_call" else ""


def _joined(message, kind, item):
    if kind == "reasoning":
        return evolve(message, thinking=[*message.thinking, item["id"].removeprefix("rs_")])
    if kind == "function_call":
        return evolve(message, calls=[*message.calls, item["call_id"]])
    return evolve(message, text="\n".join(filter(None, [message.text, text_of(item.get("content"))])))


def _events(reply):
    blank = {"status": "in_progress", "output": [], "usage": None, "error": None, "incomplete_details": None}
    yield "created", {"response": reply | blank}
    for index, item in enumerate(reply["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        yield "output_item.added", {"output_index": index, "item": item | empty}
        if item["type"] == "function_call":
            yield "function_call_arguments.delta", at | {"delta": item["arguments"]}
            yield "function_call_arguments.done", at | {"arguments": item["arguments"], "name": item["name"]}
        for part in item.get("content", ()):
            at |= {"content_index": 0}
            field = "text" if "text" in part else "refusal"
            yield "content_part.added", at | {"part": part | {field: ""}}
            for half in halves(part[field]):
                yield f"{part['type']}.delta", at | {"delta": half, "logprobs": []}
            yield f"{part['type']}.done", at | {field: part[field], "logprobs": []}
            yield "content_part.done", at | {"part": part}
        yield "output_item.done", {"output_index": index, "item": item}
    yield reply["status"], {"response": reply}
