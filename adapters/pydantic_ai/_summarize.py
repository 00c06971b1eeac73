"""Has the host's `SummarizingCompaction` write a summary, outside any run."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai import messages as m
from pydantic_ai.capabilities import CompactionModelRequest, CompactionRequest
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.usage import RequestUsage, RunUsage
from pydantic_ai_harness.compaction import SummarizingCompaction

from idlecompact.adapters.history.summaries import Pieces, tail_start, too_long
from idlecompact.adapters.history.tokens import estimate_tokens
from idlecompact.adapters.pydantic_ai._messages import History, has, size, text

REPLY_TOKENS = 8192  # the room that the host leaves for a summary, at most a quarter of the window
TAIL_SHARE = 8  # unless `keep_tokens` is set, an eighth of the history stays word for word


def refused(error: BaseException) -> bool:
    """Whether the provider said that the request is too long."""
    if isinstance(error, ExceptionGroup):  # from a FallbackModel
        return any(map(refused, error.exceptions))
    return isinstance(error, ModelContextWindowExceededError) or too_long(error)


def choose_tail(history: History, summarizer: SummarizingCompaction[Any], room: float) -> int:
    """Where the messages that stay start. The last exchange stays, unless it alone takes all the `room`."""
    budget = summarizer.keep_tokens
    if budget is None:
        budget = sum(map(size, history)) // TAIL_SHARE
    cuts = [index for index, message in enumerate(history) if not _is_result(message)] or [0]
    last = cuts[-1]
    start = min(tail_start(history, size, _is_result, budget), last)
    if not (has(history[-1], m.UserPromptPart) or _calls_open(history[last:])):  # nothing awaits an answer
        cuts.append(len(history))
        if sum(map(size, history[last:])) > room:
            start = len(history)
    # A summary finds its place by the last response that it replaces, so one must go.
    first = next(
        (i for i, message in enumerate(history) if isinstance(message, m.ModelResponse)), len(history)
    )
    return next((cut for cut in cuts if cut >= start and cut > first), 0) if start else 0


async def summarize(
    history: History,
    summarizer: SummarizingCompaction[Any],
    request: CompactionModelRequest,
    window: int | None,
    conversation: str,
) -> tuple[list[m.ModelMessage], RequestUsage]:
    """Show the summariser all of `history`, in pieces that fit its `window`. Returns what replaces it.

    The host cuts short a message that is too large and gives up on a refusal, so the pieces are ours.
    """
    summarizer = copy(summarizer)
    summarizer.keep_tokens, summarizer.incremental = 1, True  # keeps `end` alone
    summarizer.tokenizer = summarizer.tokenizer or estimate_tokens
    end = m.ModelRequest.user_text_prompt("Continue.")
    context = partial(
        RunContext,
        deps=None,
        model=request.model,
        model_settings=request.settings,
        conversation_id=conversation,
    )
    room = window and window - min(REPLY_TOKENS, window // 4)
    pieces = Pieces(map(_without_workspace, history), text, _excerpt, room)
    head: list[m.ModelMessage] = []
    usage = RequestUsage()
    while piece := pieces.next():
        given = CompactionRequest(
            reason="manual", messages=[*head, *piece, end], conversation_request=request
        )
        try:
            result = await summarizer.compact_history(context(usage=RunUsage()), given)
        except Exception as error:
            if refused(error) and pieces.halve():
                continue
            raise
        head = (result or given).messages[:-1]
        if result:
            usage.incr(result.usage)
        pieces.done("".join(map(text, head)) or ".")
    return head, usage


def _is_result(message: m.ModelMessage) -> bool:
    return has(message, m.ToolReturnPart)


def _calls_open(exchange: History) -> bool:
    """Whether a tool call still waits for its result, as a deferred one does between turns."""
    parts = [part for message in exchange for part in message.parts]
    answered = {part.tool_call_id for part in parts if isinstance(part, m.ToolReturnPart)}
    return any(isinstance(part, m.ToolCallPart) and part.tool_call_id not in answered for part in parts)


def _excerpt(content: str) -> m.ModelMessage:
    """A part of an oversized message. As a tool's result, it cannot pass for the user's instructions."""
    return m.ModelRequest([m.ToolReturnPart("excerpt_of_a_long_message", content)])


def _without_workspace(message: m.ModelMessage) -> m.ModelMessage:
    """The host would hold back a response that names a workspace; the run's own history still names it."""
    if isinstance(message, m.ModelResponse) and message.workspace_ref:
        return replace(message, workspace_ref=None)
    return message
