"""Turns Pydantic AI's hooks into calls of the history layer."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from math import inf
from typing import Any, Unpack

from attrs import define
from pydantic_ai import AgentRunResult, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import AbstractCapability, CompactionRequest, CompactionResult, WrapRunHandler
from pydantic_ai.exceptions import RetryModelRequest, RunCancelled
from pydantic_ai.messages import ModelRequest, ModelResponse
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.toolsets import AbstractToolset
from pydantic_ai.ui import NativeEvent
from pydantic_ai_harness.compaction import SummarizingCompaction
from pydantic_ai_harness.planning import Planning, PlanStore

from idlecompact.adapters.history import tools
from idlecompact.adapters.history.conversation import Conversation, Reply, Request
from idlecompact.adapters.history.conversations import Conversations, contained
from idlecompact.adapters.history.store.driver import Options
from idlecompact.adapters.history.view import READ_TOOL
from idlecompact.adapters.pydantic_ai import _one_message
from idlecompact.adapters.pydantic_ai._delivery import Delivery
from idlecompact.adapters.pydantic_ai._dialect import NAME, Message, Messages, input_tokens, overhead
from idlecompact.adapters.pydantic_ai._loops import POLL, own_loop
from idlecompact.adapters.pydantic_ai._stream import announce
from idlecompact.adapters.pydantic_ai._tools import Tools
from idlecompact.adapters.pydantic_ai._writer import Writer
from idlecompact.fsm.checks import invalid
from idlecompact.fsm.policy import Policy

LAST_TURN = "idlecompact_last_turn"  # in a run's metadata


class Chat(Conversation[Message]):
    """A conversation with its own summariser call, which follows the model of its runs."""

    def __init__(self, name: str, summarizer: SummarizingCompaction[Any] | None, options: Options) -> None:
        self.writer = Writer(name, summarizer)
        keep = summarizer.keep_tokens if summarizer else None
        super().__init__(name, Messages(), self.writer.summariser, options, keep=keep)


@define
class Run:
    conversation: Conversation[Message]  # the chat, or a branch of it
    writer: Writer
    given: list[Message]  # the earlier exchanges as the caller passed them, until the first reply
    plan: PlanStore | None = None  # if the agent has `Planning`
    history: list[Message] | None = None  # the run's own list, once it has made a request
    delivery: Delivery | None = None
    measured: Sequence[Message] = ()  # the history of the last request, if that had a delivery
    replied: bool = False  # to the last request

    def unprocessed(self, history: list[Message]) -> list[Message]:
        """A history processor may just have changed what a waiting summary replaces. It still applies."""
        given = self.given
        if history[: len(given)] != given and self.conversation.compacted(given) != given:
            return given + history[_answered(history) :]
        return history

    def final(self, history: list[Message]) -> list[Message]:
        """The history in the form that was last measured, though the host has put the summary in since."""
        if not self.delivery:
            return history
        return [*self.measured, *(history[_answered(history) - 1 :] if self.replied else ())]

    async def report_plan(self) -> None:
        if self.plan:
            with contained:
                items = await self.plan.get_items()
                done = ("completed", "cancelled")
                self.conversation.driver.tasks(item.content for item in items if item.status not in done)


class IdleCompact(AbstractCapability[Any], Conversations[Chat]):
    """Summarises a conversation after its answer has been returned, and gives the summary to its next run.

    `summarizer` says how to summarise; by default, with the run's model. `tool=False` withholds our
    tools from the model. `store` shares conversations between processes. The other keywords are `Driver`'s.
    """

    def __init__(
        self,
        summarizer: SummarizingCompaction[Any] | None = None,
        *,
        tool: bool = True,
        **options: Unpack[Options],
    ) -> None:
        if not isinstance(summarizer, SummarizingCompaction | None):
            raise invalid("summarizer", summarizer, "a SummarizingCompaction")
        Conversations.__init__(self, lambda name: Chat(name, summarizer, options), options)
        self._runs: dict[tuple[str | None, str | None], Run] = {}
        language = (options.get("policy") or Policy()).language
        self._toolset = Tools(self._use_tool, language) if tool else None

    def compacted(self, history: Sequence[Message], conversation: str | None = None) -> list[Message]:
        """`history` with its finished summary in place, to keep for another process. Settle first."""
        ids = (message.conversation_id for message in reversed(history))
        return self._pool.get(conversation or next(filter(None, ids), "")).compacted(history)

    def announce(self, events: AsyncIterator[NativeEvent], conversation: str) -> AsyncIterator[NativeEvent]:
        """A run's `events`, with an `IdleCompactEvent` for each notice and question, and the final status."""
        return announce(self, events, conversation)

    def settle(self, conversation: str | None = None, timeout: float | None = None) -> bool:
        """Wait until no compaction or callback runs. False if time ran out, or one needs a stopped loop."""
        deadline = time.monotonic() + (inf if timeout is None else timeout)
        while not super().settle(conversation, min(POLL, deadline - time.monotonic())):
            if time.monotonic() >= deadline or any(each.writer.stalled for each in self._held(conversation)):
                return False
        return True

    @classmethod
    def get_serialization_name(cls) -> None:
        return None  # it holds callbacks, which an agent spec cannot

    def durable_unsupported_reason(self, spec: object) -> str:
        return "it writes summaries between runs, which a workflow could not replay"

    def get_toolset(self) -> AbstractToolset[Any] | None:
        return self._toolset

    def get_wrapper_model(self, model: Model) -> Model | None:
        return _one_message.wrap(model)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        if ctx.realtime:
            return await handler()
        chat, key = self._pool.get(str(ctx.conversation_id)), (ctx.conversation_id, ctx.run_id)
        # The host lets runs with one id overlap. To queue behind a parent or an unclosed stream would hang.
        run = Run(
            chat.branch() if chat.driver.in_turn else chat,
            chat.writer,
            ctx.messages[: _answered(ctx.messages)],
        )
        driver = run.conversation.driver
        driver.compact_loop, run.writer.loop = own_loop(os.getpid()), asyncio.get_running_loop()
        run.writer.patience = driver.snapshot.policy.compaction_timeout / 2
        if not ctx.messages and driver.snapshot.size:  # it was cleared, so it need not wait for a summary
            driver.compacted_elsewhere()
        async with run.conversation.turn() as turn:
            self._runs[key] = run
            try:
                with contained:
                    plans = (each for each in ctx.capabilities.values() if isinstance(each, Planning))
                    run.plan = next((planning.resolve_store(ctx) for planning in plans), None)
                result = await handler()
                await run.report_plan()
                if result.compactions and result.compactions[-1].handler != NAME:
                    driver.compacted_elsewhere()
            except RunCancelled:
                turn.stopped = True
                raise
            finally:
                del self._runs[key]
                overlapped = any(name == ctx.conversation_id for name, _ in list(self._runs))
                turn.last = overlapped or bool(ctx.metadata and ctx.metadata.get(LAST_TURN))
                if run.history:
                    turn.stopped |= run.history[-1].state == "interrupted"
                    run.conversation.ended(run.final(run.history))
            if isinstance(result.output, DeferredToolRequests):
                turn.suspend()  # it stopped between a tool call and its result
            return result

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        run, request, shown = self._of(ctx), request_context, request_context.messages
        if not run or not isinstance(shown[-1], ModelRequest):
            return request  # a suspended response is resumed as it is
        await run.report_plan()
        conversation, writer = run.conversation, run.writer
        run.history, run.delivery, run.replied = ctx.messages, None, False
        writer.model, writer.settings = request.model, request.model_settings
        writer.messages, writer.usage = shown, ctx.usage
        with contained:
            history = run.unprocessed(ctx.messages)
            sent = await conversation.aprepare(_request(history, request))
            if summary := conversation.summary:
                run.measured, replaced = list(history), shown[: conversation.replaced]
                cut = len(sent) - (len(shown) - len(replaced))
                run.delivery, sent = Delivery(summary, replaced, sent[:cut]), replaced + sent[cut:]
                ctx.request_compaction(reason=_REASONS.get(summary.reason, "threshold"), capability=self)
            request.messages = sent
        return request

    async def compact_history(
        self, ctx: RunContext[Any], request: CompactionRequest
    ) -> CompactionResult | None:
        """Deliver a finished summary. Nothing is summarised here, because a turn is running."""
        if not (run := self._of(ctx)):
            return None
        with contained:
            if request.reason == "manual" and request.capabilities is None and not run.delivery:
                run.conversation.driver.request(note=request.focus)  # `compact=` or `agent.compact_history`
            own_recovery = request.reason == "context_overflow" and not request.capabilities
            if run.delivery and not own_recovery:
                return run.delivery.result(ctx, request.messages)
        return None

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if (run := self._of(ctx)) and run.history:
            run.given, run.replied = [], True
            with contained:
                run.conversation.answered(Reply([response], input_tokens(response)))
        return response

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        if (run := self._of(ctx)) and await run.conversation.arecover(error):
            raise RetryModelRequest
        raise error

    async def _use_tool(self, ctx: RunContext[Any], /, **arguments: object) -> str:
        if not (run := self._of(ctx)):
            return "A realtime session is not compacted."
        reads = ctx.tool_name == READ_TOOL  # a branch has its own stubs, but no idle moment of its own
        conversation = run.conversation if reads else self._pool.get(str(ctx.conversation_id))
        return tools.use(conversation, str(ctx.tool_name), arguments)

    def _of(self, ctx: RunContext[Any]) -> Run | None:
        return self._runs.get((ctx.conversation_id, ctx.run_id))


_REASONS = {"rescue": "context_overflow", "user": "manual", "model": "model_requested"}


def _answered(history: list[Message]) -> int:
    """How many messages there are up to and including the last response."""
    return next((i + 1 for i in reversed(range(len(history))) if history[i].kind == "response"), 0)


def _request(history: list[Message], request: ModelRequestContext) -> Request[Message]:
    model, parameters = request.model, request.model_request_parameters
    settings: dict[str, Any] = {**(model.settings or {}), **(request.model_settings or {})}
    remote = settings.get("openai_conversation_id")
    if remote == "auto":  # only once a response has named one
        last = next((each for each in reversed(history) if isinstance(each, ModelResponse)), None)
        remote = last and (last.provider_details or {}).get("conversation_id")
    binds = False
    with suppress(NotImplementedError):  # a `FallbackModel` has no profile
        binds = bool(model.profile.get("anthropic_binds_thinking_blocks"))
    return Request(
        history,
        request.messages,
        overhead=overhead(parameters),
        model=model.model_name,
        window=model.context_window,
        max_output=settings.get("max_tokens") or 0,
        can_read_back=any(tool.name == READ_TOOL for tool in parameters.function_tools),
        remote=bool(remote),
        binds=binds,
    )
