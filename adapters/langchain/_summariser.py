"""LangChain's own summariser, made to see every message."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any, TypeVar

from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage, get_buffer_string

from idlecompact.adapters.driver.callbacks import Aborted, Compaction
from idlecompact.adapters.history.summaries import Pieces, tail_start, too_long
from idlecompact.adapters.langchain._meter import size, window_of
from idlecompact.adapters.langchain._summary import summary_message

T = TypeVar("T")
Loop = asyncio.AbstractEventLoop | None


def refused(error: Exception) -> bool:
    """Whether a request was too long. Not every integration raises the error that LangChain has for it."""
    return isinstance(error, ContextOverflowError) or too_long(error)


def blocking(call: Callable[[], T], acall: Callable[[], Coroutine[Any, Any, T]], loop: Loop) -> T:
    """Background work uses sync methods, as they outlive the turn's loop. Some classes have only async."""
    try:
        return call()
    except (NotImplementedError, ValueError) as error:  # the latter from ChatOpenAI with an async `api_key`
        async_only = isinstance(error, NotImplementedError) or "Sync client is not available" in str(error)
        if not (async_only and loop and loop.is_running()):
            raise
    return asyncio.run_coroutine_threadsafe(acall(), loop).result()


def evicted(messages: Sequence[AnyMessage], newest: float) -> Sequence[AnyMessage]:
    """What to summarise. The last eighth stays, or else the last step if it is within `newest` tokens."""
    cut = tail_start(messages, size, _is_result, sum(map(size, messages)) / 8)
    last = next((i for i in reversed(range(len(messages))) if not _is_result(messages[i])), 0)
    step = messages[last:]
    unanswered = step and isinstance(step[0], AIMessage) and len(step[0].tool_calls) >= len(step)
    return messages[: min(cut, last) if unanswered or sum(map(size, step)) <= newest else cut]


class Summariser(SummarizationMiddleware[Any, Any]):
    def __init__(self, model: str | BaseChatModel, prompt: str) -> None:
        super().__init__(model, summary_prompt=prompt, trim_tokens_to_summarize=None)

    def summarise(self, messages: Sequence[AnyMessage], job: Compaction, loop: Loop) -> str:
        pieces = Pieces[AnyMessage](map(_in_full, messages), _text, HumanMessage, window_of(self.model))
        while piece := pieces.next():
            if job.aborted.is_set():
                raise Aborted
            if pieces.summary:
                piece.insert(0, summary_message(pieces.summary))
            try:
                calls = partial(self._create_summary, piece), partial(self._acreate_summary, piece)
                pieces.done(blocking(*calls, loop))
            except Exception as error:
                if not (refused(error) and pieces.halve()):
                    raise
        return pieces.summary

    def _overflow_retry_prompt(self, messages: list[AnyMessage]) -> None:
        """The base class would try again with the middle of the history cut out."""


def _is_result(message: AnyMessage) -> bool:
    return isinstance(message, ToolMessage)


def _text(message: AnyMessage) -> str:
    return get_buffer_string([message], format="xml")


def _in_full(message: AnyMessage) -> AnyMessage:
    """LangChain's prompt shows only the start of a text document or of a server tool's result."""
    if isinstance(message.content, str):
        return message
    blocks = [
        {"type": "text", "text": str(block.get("text") or block.get("output") or "")}
        if isinstance(block, dict) and block.get("type") in ("text-plain", "server_tool_result")
        else block
        for block in message.content
    ]
    return message.model_copy(update={"content": blocks})
