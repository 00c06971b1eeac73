"""The size of a request: the provider's figure for the last call, plus what has been added since."""

from collections.abc import Sequence
from typing import Any

from attrs import define
from langchain.agents.middleware import ModelRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from idlecompact.adapters.history.tokens import estimate_tokens

PER_MESSAGE = 4
PER_ATTACHMENT = 1000  # its bytes say little about its tokens, and the next reply brings the true figure
_ATTACHMENTS = {"image", "image_url", "audio", "input_audio", "video", "file", "document", "media"}


@define
class Meter:
    tokens: int = 0  # of the last call, with its reply
    first: str | None = None  # the id of that call's first message
    count: int = 0  # of its messages
    reply: str | None = None  # the id of its reply
    overhead: int = 0  # the system prompt and the tools

    def before(self, request: ModelRequest[Any]) -> int:
        """Only a history that is new here, or has been rewritten, is counted from its start."""
        messages = request.messages
        follows = self.reply and len(messages) >= self.count > 0 and messages[0].id == self.first
        added = 0
        for message in reversed(messages):
            if follows and message.id == self.reply:
                return self.tokens + added
            added += size(message)
        tools = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools]
        self.overhead = estimate_tokens(f"{request.system_prompt or ''}{tools}")
        return self.overhead + added

    def after(self, messages: Sequence[BaseMessage], before: int, result: Sequence[BaseMessage]) -> int:
        """LangChain's `input_tokens` includes the cached ones."""
        reply = result[0]
        usage = reply.usage_metadata if isinstance(reply, AIMessage) else None
        if usage and usage["input_tokens"] > 0:
            self.tokens = usage["input_tokens"] + usage["output_tokens"]
        else:
            self.tokens = before + size(reply)
        self.first, self.count, self.reply = messages[0].id if messages else None, len(messages), reply.id
        return self.tokens


def size(message: BaseMessage) -> int:
    content = message.content
    tokens = estimate_tokens(content) if isinstance(content, str) else sum(map(_block_size, content))
    if isinstance(message, AIMessage):
        tokens += sum(estimate_tokens(f"{call['name']}{call['args']}") for call in message.tool_calls)
    return PER_MESSAGE + tokens


def _block_size(block: str | dict[str, Any]) -> int:
    if isinstance(block, str):
        return estimate_tokens(block)
    if block.get("type") in ("tool_use", "tool_call", "function_call"):  # these are in `tool_calls` too
        return 0
    if block.get("type") in _ATTACHMENTS:
        return PER_ATTACHMENT
    return estimate_tokens(str(block.get("text") or block.get("thinking") or block.get("reasoning") or block))


def window_of(model: BaseChatModel) -> int | None:
    return _positive((getattr(model, "profile", None) or {}).get("max_input_tokens"))


def output_cap(request: ModelRequest[Any]) -> int:
    """The cap that this call sets. The profile's is only the largest that it could set."""
    return _positive(request.model_settings.get("max_tokens") or vars(request.model).get("max_tokens")) or 0


def _positive(value: object) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
