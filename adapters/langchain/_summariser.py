"""One call of the model that writes summaries."""

import asyncio
import re
from collections.abc import Callable, Coroutine, Generator
from contextlib import closing
from functools import partial
from typing import Any, TypeVar, cast

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_NOSTREAM

from idlecompact.adapters.driver.callbacks import Aborted, Compaction
from idlecompact.adapters.history.summariser import Piece, Summariser, Written
from idlecompact.adapters.history.tokens import estimate_tokens
from idlecompact.adapters.langchain._dialect import SUMMARY_SOURCE, reply_of, window_of
from idlecompact.adapters.langchain._host import can_stream
from idlecompact.fsm.checks import invalid

T = TypeVar("T")
Loop = asyncio.AbstractEventLoop | None

_CONFIG: RunnableConfig = {"metadata": SUMMARY_SOURCE, "tags": [TAG_NOSTREAM]}
_FINISH = "finish_reason", "stop_reason", "stopReason", "done_reason", "status"  # each provider has its key
_NO_STREAM = re.compile(r"\bstream|generation chunks", re.IGNORECASE)


def blocking(call: Callable[[], T], acall: Callable[[], Coroutine[Any, Any, T]], loop: Loop) -> T:
    """Background work uses sync methods, as they outlive the turn's loop. Some classes have only async."""
    try:
        return call()
    except Exception as error:
        if not (_async_only(error) and loop and loop.is_running()):
            raise
    return asyncio.run_coroutine_threadsafe(acall(), loop).result()


class Writer:
    """The reply is streamed where it can be, because only a stream can be stopped half-way."""

    def __init__(self, model: str | BaseChatModel, prompt: str) -> None:
        self._model = init_chat_model(model) if isinstance(model, str) else model
        self._prompt = prompt
        self._streams = isinstance(self._model, BaseChatModel) and can_stream(self._model)
        try:
            usable = prompt.format(messages="") != prompt.format(messages="some")
        except (KeyError, IndexError, ValueError):
            usable = False
        if not usable:
            raise invalid("summary_prompt", prompt, "a format string whose only field is {messages}")

    def summariser(self, loop: Callable[[], Loop]) -> Summariser:
        """`loop` gives that of the conversation's last run."""
        window, overhead = partial(window_of, self._model), estimate_tokens(self._prompt)
        return Summariser(lambda piece: self._write(piece, loop()), window, overhead, self._streams)

    def _write(self, piece: Piece, loop: Loop) -> Written:
        prompt = f"{self._prompt.format(messages=piece.transcript)}\n\n{piece.note}".rstrip()
        reply = self._stream(prompt, piece.job) if self._streams else None
        if reply is None:
            piece.job.stoppable = False
            calls = (
                partial(self._model.invoke, prompt, _CONFIG),
                partial(self._model.ainvoke, prompt, _CONFIG),
            )
            reply, self._streams = blocking(*calls, loop), False
        return Written(reply.text, _finish(reply), reply_of([reply]).input_tokens, sent=prompt)

    def _stream(self, prompt: str, job: Compaction) -> AIMessage | None:
        """`None` if this model or its server turns out to have no proper streams."""
        chunks: list[AIMessageChunk] = []
        hosted = hasattr(self._model, "stream_usage")  # OpenAI's and Anthropic's protocols
        options: dict[str, Any] = {"stream_usage": True} if hosted else {}
        try:
            stream = cast(
                Generator[AIMessageChunk, None, None], self._model.stream(prompt, _CONFIG, **options)
            )
            with closing(stream):
                for chunk in stream:
                    if job.aborted.is_set():
                        raise Aborted
                    chunks.append(chunk)
        except Exception as error:
            if chunks or not (_async_only(error) or _NO_STREAM.search(str(error))):
                raise
            return None
        reply = add_ai_message_chunks(*chunks)
        return None if hosted and not _finish(reply) else reply  # it may have been cut off


def _finish(reply: AIMessage) -> str | None:
    blocks = (block for block in reply.content if isinstance(block, dict))
    if reply.additional_kwargs.get("refusal") or any(block.get("type") == "refusal" for block in blocks):
        return "refusal"
    return next((str(word) for key in _FINISH if (word := reply.response_metadata.get(key))), None)


def _async_only(error: Exception) -> bool:
    """The second is ChatOpenAI's, when its `api_key` is an async function."""
    return isinstance(error, NotImplementedError) or "Sync client is not available" in str(error)
