"""OpenAI's Responses API, whose history is a list of items."""

from collections.abc import Sequence
from typing import Any

from idlecompact.adapters.history.dialect import Read, canonical
from idlecompact.adapters.messages._chat import ROLES
from idlecompact.adapters.messages._shape import Heard, Shape, ToolCall, as_dict, extended, get, said

_TEXT_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_SERVER_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "mcp_call")


class Responses(Shape):
    history = "input"
    preamble = ("response.created", "response.queued", "response.in_progress")

    def read(self, message: Any) -> Read:
        kind, call_id = get(message, "type") or "", get(message, "call_id")
        if role := get(message, "role"):
            texts, files = said(get(message, "content"))
            return Read(ROLES.get(role, "system"), "\n".join(texts), files=tuple(files))
        if kind in _TEXT_OUTPUTS:
            texts, files = said(get(message, "output"))
            return Read("result", "\n".join(texts), answers=call_id, files=tuple(files))
        if kind in ("function_call", "custom_tool_call"):
            call = self.call(message)
            return Read("reply", f"{call.name} {canonical(call.arguments)}", (call_id,))
        if kind == "reasoning":
            return Read("reply", "", thinking=True)
        if kind in ("compaction", "item_reference"):  # only the provider can read what these hold
            return Read("pinned", "")
        fields = {k: v for k, v in as_dict(message).items() if v is not None and k not in ("id", "status")}
        if kind.endswith(("_output", "_response")):  # as an attachment, it is never made a stub
            text = "" if kind == "computer_call_output" else canonical(fields)
            return Read("result", text, answers=call_id, files=(kind,))
        image = fields.pop("result", "") if kind == "image_generation_call" else ""
        return Read("reply", canonical(fields), files=(image,) if image else ())

    def trim(self, result: Any, stub: str) -> Any:
        return {**as_dict(result), "output": stub}

    def annotate(self, message: Any, notice: str) -> Sequence[Any]:
        if get(message, "type") in _TEXT_OUTPUTS:
            return [extended(message, "output", notice, "input_text")]
        if get(message, "role"):
            return [extended(message, "content", notice, "input_text")]
        return [message, self.summary(notice)]

    def hear(self, response: Any, heard: Heard) -> None:
        if get(response, "type") == "error":
            heard.failure = f"{get(response, 'code')}: {get(response, 'message')}"
        response = get(response, "response") or response
        if error := get(response, "error"):
            heard.failure = f"{get(error, 'code')}: {get(error, 'message')}"
        if (output := get(response, "output")) is None:
            return
        parts = [part for item in output if get(item, "role") for part in get(item, "content")]
        heard.messages, heard.texts = output, said(parts)[0]
        heard.finish = "refusal" if any(get(part, "refusal") for part in parts) else get(response, "status")
        heard.input_tokens = get(get(response, "usage"), "input_tokens")
        heard.summed = any(get(item, "type") in _SERVER_CALLS for item in output)

    def tool(self, name: str, description: str, parameters: dict[str, Any]) -> dict[str, Any]:
        tool = {"name": name, "description": description, "parameters": parameters}
        return {"type": "function", **tool, "strict": False}

    def call(self, call: Any) -> ToolCall:
        return ToolCall(get(call, "call_id"), get(call, "name"), get(call, "arguments") or get(call, "input"))

    def result(self, call: ToolCall, text: str) -> dict[str, Any]:
        return {"type": "function_call_output", "call_id": call.id, "output": text}
