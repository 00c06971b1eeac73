"""LangChain's messages and models, as the history layer reads them."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from idlecompact.adapters.history.conversation import Reply, Request
from idlecompact.adapters.history.dialect import Dialect, Read, Role, canonical
from idlecompact.adapters.history.tokens import estimate_tokens
from idlecompact.adapters.history.view import READ_TOOL

SUMMARY_SOURCE = {"lc_source": "summarization"}  # LangChain's tag, by which user interfaces hide a summary
FORMAT_1_MARK = "idlecompact"  # on a summary that format 1 put in a thread

_THINKING = {"thinking", "redacted_thinking", "reasoning", "reasoning_content"}
_CALLS = {"tool_use", "tool_call", "function_call", "invalid_tool_call"}  # the message lists these again
_FILES = {
    *("image", "image_url", "input_image", "image_generation_call", "audio", "input_audio", "video"),
    *("file", "input_file", "document", "media", "text-plain"),
}
_OUTPUT_CAPS = "max_completion_tokens", "max_output_tokens", "max_tokens", "num_predict"
_fields = attrgetter("__dict__")


class Messages(Dialect[BaseMessage]):
    def read(self, message: BaseMessage) -> Read:
        said, files, thinking = [], [], False
        for block in _blocks(message):
            if (kind := block.get("type")) in _THINKING:
                thinking = True
            elif (text := _text(block)) is not None:
                said.append(text)
            elif kind in _FILES:
                files.append(canonical(block))
            elif kind not in _CALLS:
                said.append(canonical(block))
        calls: list[Any] = []
        if isinstance(message, AIMessage):
            calls = [*message.tool_calls, *message.invalid_tool_calls]
            said += [f"{call['name']}({canonical(call['args'])})" for call in calls]
        ids = tuple(call["id"] or "" for call in calls)
        answers = message.tool_call_id if isinstance(message, ToolMessage) else None
        text = "\n".join(filter(None, said))
        return Read(_role(message), text, ids, answers, tuple(files), thinking, message.id)

    def summary(self, text: str) -> BaseMessage:
        return HumanMessage(text, additional_kwargs=SUMMARY_SOURCE)

    def reply(self, text: str) -> BaseMessage:
        return AIMessage(text)

    def trim(self, result: BaseMessage, stub: str) -> BaseMessage:
        return result.model_copy(update={"content": stub})

    def annotate(self, message: BaseMessage, notice: str) -> Sequence[BaseMessage]:
        old = message.content
        new = f"{old}\n\n{notice}" if isinstance(old, str) else [*old, {"type": "text", "text": notice}]
        return [message.model_copy(update={"content": new})]

    def unthink(self, reply: BaseMessage) -> BaseMessage | None:
        left = [block for block in _blocks(reply) if block.get("type") not in _THINKING]
        reply = reply.model_copy(update={"content": left})
        return reply if self.read(reply).text else None

    def unchain(self, reply: BaseMessage) -> BaseMessage:
        """With `use_previous_response_id`, only what follows the last reply with an id is sent."""
        metadata = dict(reply.response_metadata)
        if not str(metadata.pop("id", "")).startswith("resp_"):
            return reply
        return reply.model_copy(update={"response_metadata": metadata})

    def stamps(self, messages: Sequence[BaseMessage]) -> list[object]:
        """Each run loads new objects, and their fields compare many times faster than they do."""
        return list(map(_fields, messages))


def _role(message: BaseMessage) -> Role:
    if isinstance(message, AIMessage):
        return "reply"
    if isinstance(message, ToolMessage):
        return "result"
    if isinstance(message, SystemMessage):
        return "system"
    if FORMAT_1_MARK in message.additional_kwargs:
        return "summary"
    roles: dict[str, Role] = {"system": "system", "developer": "system", "assistant": "reply"}
    return roles.get(vars(message).get("role", ""), "prompt")  # a ChatMessage names its own


def _blocks(message: BaseMessage) -> list[dict[str, Any]]:
    blocks = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]


def _text(block: dict[str, Any]) -> str | None:
    """Of a text block, or of a document in plain text."""
    source = block.get("source")
    text = (
        source.get("data") if isinstance(source, dict) and source.get("type") == "text" else block.get("text")
    )
    return text if isinstance(text, str) else None


def request_to(
    model: object,
    settings: dict[str, Any],
    tools: str,
    history: Sequence[BaseMessage],
    shown: Sequence[BaseMessage] | None = None,
    system: str = "",
) -> Request[BaseMessage]:
    """The output cap is the one that this call sets. The profile's is only the largest that it could set."""
    fields = vars(model)
    setting = (fields | (fields.get("model_kwargs") or {}) | settings).get
    return Request(
        history,
        shown,
        overhead=estimate_tokens(system) + estimate_tokens(tools),
        model=str(setting("model_name") or setting("model") or setting("model_id") or ""),
        window=window_of(model),
        max_output=_positive(*map(setting, _OUTPUT_CAPS)) or 0,
        can_read_back=READ_TOOL in tools,
        remote=bool(setting("conversation") or setting("previous_response_id")),
    )


def reply_of(messages: Sequence[BaseMessage]) -> Reply[BaseMessage]:
    """A provider that ran tools of its own reports the sum of its passes, which is not a size."""
    first = messages[0] if messages else None
    if not (isinstance(first, AIMessage) and first.usage_metadata):
        return Reply(messages)
    plain = isinstance(first.content, str) and not first.response_metadata.get("grounding_metadata")
    summed = not plain and any(block["type"] == "server_tool_call" for block in first.content_blocks)
    return Reply(messages, None if summed else first.usage_metadata["input_tokens"])


def window_of(model: object) -> int | None:
    """Ollama's `num_ctx` is the window that the server really has."""
    profile = getattr(model, "profile", None) or {}
    return _positive(vars(model).get("num_ctx"), profile.get("max_input_tokens"))


def _positive(*values: object) -> int | None:
    return next((value for value in values if isinstance(value, int) and value > 0), None)
