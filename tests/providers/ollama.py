"""Ollama's chat. It never refuses a long request, and its tool calls need have no ids."""

import json

from idlecompact.testing import Message, ModelError
from idlecompact.testing.marks import MARKER
from tests.providers.parts import halves


class Ollama:
    stream_type = "application/x-ndjson"

    def error(self, message, status, too_long):
        return {"error": message}

    def read(self, body):
        """Results answer calls in order. A call of `work` has the id that the world gave it."""
        messages, waiting = [], []
        for message in body["messages"]:
            calls = [_id(call["function"], n) for n, call in enumerate(message.get("tool_calls") or ())]
            answers = waiting.pop(0) if waiting and message["role"] == "tool" else None
            waiting += calls
            images = [f"data:image/png;base64,{image}" for image in message.get("images") or ()]
            messages.append(Message(message["role"], message.get("content") or "", calls, answers, images))
        return messages

    def reply(self, body, response):
        if response.finish not in ("stop", "length"):
            raise ModelError("an error was encountered while running the model")
        calls = [{"function": {"name": call.name, "arguments": call.arguments}} for call in response.calls]
        message = {"role": "assistant", "content": response.text} | ({"tool_calls": calls} if calls else {})
        usage = {"prompt_eval_count": response.input_tokens, "eval_count": response.output_tokens}
        reply = {"model": body["model"], "created_at": "2027-01-01T00:00:00Z", "message": message}
        return (
            reply | {"done": True, "done_reason": response.finish} | (usage if response.input_tokens else {})
        )

    def stream(self, body, reply):
        first, second = halves(reply["message"]["content"])
        part = {"model": reply["model"], "created_at": reply["created_at"], "done": False}
        for line in (
            part | {"message": {"role": "assistant", "content": first}},
            part | {"message": reply["message"] | {"content": second}},
            reply | {"message": {"role": "assistant", "content": ""}},
        ):
            yield json.dumps(line) + "\n"


def _id(function, position):
    key = MARKER.match(str(function["arguments"].get("key")))
    return f"call_{key[2]}" if key else f"other_{position}"
