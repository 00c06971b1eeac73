"""OpenAI's chat completions, which most other providers also speak, and Ollama's own variant."""

from typing import Any

from idlecompact.adapters.history.dialect import Read, Role, canonical
from idlecompact.adapters.messages._shape import Arguments, Heard, Shape, ToolCall, as_dict, get, said

ROLES: dict[str, Role] = {"user": "prompt", "assistant": "reply", "tool": "result", "function": "result"}
_THINKING = ("reasoning_details", "thinking_blocks", "reasoning_content", "reasoning", "thinking")


class Chat(Shape):
    def read(self, message: Any) -> Read:
        role = ROLES.get(get(message, "role"), "system")
        texts, files = said(get(message, "content") or get(message, "refusal"))
        files += (str(get(image, "value") or image) for image in get(message, "images") or ())
        if role != "reply":
            return Read(role, "\n".join(texts), answers=get(message, "tool_call_id"), files=tuple(files))
        calls = list(map(self.call, get(message, "tool_calls") or ()))
        texts += (f"{call.name} {canonical(call.arguments)}" for call in calls)
        thinking = any(get(message, field) for field in _THINKING)
        ids = tuple(call.id for call in calls if call.id)
        return Read(role, "\n".join(texts), ids, files=tuple(files), thinking=thinking)

    def unthink(self, reply: Any) -> Any:
        return {key: value for key, value in as_dict(reply).items() if key not in _THINKING}

    def hear(self, response: Any, heard: Heard) -> None:
        if error := get(response, "error"):  # gateways send some with a status of 200
            heard.failure = str(error)
        heard.input_tokens = get(get(response, "usage"), "prompt_tokens") or heard.input_tokens
        for choice in (get(response, "choices") or ())[:1]:
            message = get(choice, "message")
            heard.messages = [message] if message else ()
            body = message or get(choice, "delta")
            heard.texts += said(get(body, "content"))[0]
            heard.finish = "refusal" if get(body, "refusal") else get(choice, "finish_reason") or heard.finish

    def tool(self, name: str, description: str, parameters: dict[str, Any]) -> dict[str, Any]:
        function = {"name": name, "description": description, "parameters": parameters}
        return {"type": "function", "function": function}

    def call(self, call: Any) -> ToolCall:
        function = get(call, "function") or get(call, "custom")
        arguments = get(function, "arguments") or get(function, "input") or {}
        return ToolCall(get(call, "id"), get(function, "name"), arguments)

    def result(self, call: ToolCall, text: str) -> dict[str, Any]:
        return {"role": "tool", "tool_call_id": call.id, "content": text}


class Ollama(Chat):
    def hear(self, response: Any, heard: Heard) -> None:
        message = get(response, "message")
        heard.messages = () if heard.texts else [message]  # a stream's later events make it a fragment
        heard.texts.append(get(message, "content") or "")
        heard.finish, heard.input_tokens = get(response, "done_reason"), get(response, "prompt_eval_count")

    def result(self, call: ToolCall, text: str) -> dict[str, Any]:
        return {"role": "tool", "tool_name": call.name, "content": text}

    def sizes(self, arguments: Arguments) -> tuple[Any, Any]:
        options = arguments.get("options")
        return get(options, "num_ctx"), get(options, "num_predict")

    def summary_arguments(self, arguments: Arguments, room: int) -> Arguments:
        """Without the same `num_ctx` the server would reload the model with a smaller window."""
        window, _ = self.sizes(arguments)
        return {"options": {"num_ctx": window}} if window else {}
