"""One call of the model that writes summaries."""

import asyncio
import re
from collections.abc import Callable, Coroutine, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeVar, cast

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_NOSTREAM

from idlecompact.adapters.driver.callbacks import Aborted, Compaction
from idlecompact.adapters.driver.jobs import running_loop
from idlecompact.adapters.history.summariser import Piece, Summariser, Written
from idlecompact.adapters.history.tokens import estimate_tokens
from idlecompact.adapters.langchain._dialect import SUMMARY_SOURCE, reply_of, window_of
from idlecompact.adapters.langchain._host import can_stream
from idlecompact.fsm.checks import invalid

T = TypeVar("T")
Loop = asyncio.AbstractEventLoop | None

_CONFIG: RunnableConfig = {"metadata": SUMMARY_SOURCE, "tags": [TAG_NOSTREAM]}
_FINISH = "finish_reason", "stop_reason", "stopReason", "done_reason"  # each provider has its key
_NO_STREAM = re.compile(r"\bstream|generation chunks", re.IGNORECASE)


def blocking(call: Callable[[], T], acall: Callable[[], Coroutine[Any, Any, T]], loop: Loop) -> T:
    """Background work uses sync methods, as they outlive the turn's loop. Some classes have only async."""
    try:
        return call()
    except Exception as error:
        if not (_async_only(error) and loop and loop.is_running() and loop is not running_loop()):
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
        parts: Sequence[AIMessage] = self._stream(prompt, piece.job) if self._streams else ()
        if not parts:
            piece.job.stoppable, model = False, self._model
            calls = partial(model.invoke, prompt, _CONFIG), partial(model.ainvoke, prompt, _CONFIG)
            parts, self._streams = [blocking(*calls, loop)], False
        read = max(reply_of([part]).input_tokens or 0 for part in parts)
        return Written("".join(part.text for part in parts), _finish(parts), read or None, sent=prompt)

    def _stream(self, prompt: str, job: Compaction) -> list[AIMessageChunk]:
        """No chunks if this model or its server turns out to have no proper streams."""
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
        return [] if hosted and not _finish(chunks) else chunks  # it may have been cut off


def _finish(parts: Sequence[AIMessage]) -> str | None:
    """Chunks are read one by one: added up, the "stop" that some gateways send twice is "stopstop"."""
    found = None
    for part in parts:
        kinds = [block.get("type") for block in part.content if isinstance(block, dict)]
        if part.additional_kwargs.get("refusal") or "refusal" in kinds:
            return "refusal"
        metadata = part.response_metadata
        status = (
            metadata.get("status") if metadata.get("object") == "response" else None
        )  # OpenAI's Responses
        found = next(filter(None, map(metadata.get, _FINISH)), status) or found
    return found and str(found)


def _async_only(error: Exception) -> bool:
    """The second is ChatOpenAI's, when its `api_key` is an async function."""
    return isinstance(error, NotImplementedError) or "Sync client is not available" in str(error)
