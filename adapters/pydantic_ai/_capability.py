"""Turns Pydantic AI's hooks into calls of the driver."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, Unpack

from pydantic_ai import AgentRunResult, DeferredToolRequests, FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability, CompactionRequest, CompactionResult, WrapRunHandler
from pydantic_ai.exceptions import RetryModelRequest
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, UserPromptPart
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.toolsets import ToolsetTool
from pydantic_ai_harness.compaction import SummarizingCompaction
from pydantic_ai_harness.planning import Planning, PlanStore

from idlecompact.adapters.driver.driver import Driver, Options
from idlecompact.adapters.history.conversations import Conversations, contained
from idlecompact.adapters.pydantic_ai._conversation import Conversation
from idlecompact.adapters.pydantic_ai._loops import POLL
from idlecompact.adapters.pydantic_ai._messages import NAME
from idlecompact.adapters.pydantic_ai._summarize import refused
from idlecompact.adapters.pydantic_ai._summary import fitting
from idlecompact.fsm.checks import invalid

Run = tuple[str | None, str | None]  # a conversation's id and a run's


class IdleCompact(AbstractCapability[Any], Conversations[Conversation]):
    """Summarises a conversation after its answer has been returned, and gives the summary to its next run.

    `summarizer` says how to summarise; by default, with the run's model. `tool=False` withholds
    `compact_now` from the model. The other keywords are those of `Driver`.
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
        make = partial(Conversation, summarizer=summarizer or SummarizingCompaction(), options=options)
        Conversations.__init__(self, make, options)
        self._running: dict[Run, Conversation] = {}
        compact_now = Tool(
            self._compact_now, takes_ctx=True, name="compact_now", description=self._tool_description
        )
        self._toolset = _FixedToolset([compact_now], id=NAME) if tool else None

    def compacted(
        self, history: Sequence[ModelMessage], conversation: str | None = None
    ) -> list[ModelMessage]:
        """`history` with its finished summary in place, to store for another process. Settle first."""
        ids = (message.conversation_id for message in reversed(history))
        held = self._pool.peek(conversation or next(filter(None, ids), ""))
        return list(fitting(held.summaries if held else (), history)[1])

    def settle(self, conversation: str | None = None, timeout: float | None = None) -> bool:
        """Wait until no compaction or callback runs. False if time ran out, or one needs a stopped loop."""
        deadline = time.monotonic() + (inf if timeout is None else timeout)
        while not super().settle(conversation, min(POLL, deadline - time.monotonic())):
            if time.monotonic() >= deadline or any(each.stalled for each in self._held(conversation)):
                return False
        return True

    @classmethod
    def get_serialization_name(cls) -> None:
        return None  # it holds callbacks, which an agent spec cannot

    def durable_unsupported_reason(self, spec: object) -> str:
        return "it keeps summaries in this process's memory and writes them between runs"

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return self._toolset

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        if ctx.realtime:
            return await handler()
        conversation, run = self._pool.get(str(ctx.conversation_id)), (ctx.conversation_id, ctx.run_id)
        # The host lets runs with one id overlap. To queue behind a parent or an unclosed stream would hang.
        if conversation.in_turn:
            conversation = conversation.branch()
        conversation.arrive(ctx.messages)
        turn, waiting = conversation.driver.turn(), False
        async with turn:
            self._running[run] = conversation
            try:
                with contained:
                    conversation.begin(ctx.messages)
                    conversation.plan = _plan_store(ctx)
                result = await handler()
                waiting = isinstance(result.output, DeferredToolRequests)
                if conversation.plan:
                    await _report_plan(conversation.plan, conversation.driver)
                if result.compactions and result.compactions[-1].handler != NAME:
                    conversation.driver.compacted_elsewhere()
                return result
            finally:
                self._running.pop(run, None)
                with contained:
                    conversation.end()
                if waiting:
                    turn.suspend()  # it stopped between a tool call and its result

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        conversation, request = self._of(ctx), request_context
        if not conversation or not isinstance(last := request.messages[-1], ModelRequest):
            return request  # a suspended response is resumed as it is
        driver = conversation.driver
        if conversation.plan:
            await _report_plan(conversation.plan, driver)
        with contained:
            driver.usage(
                conversation.measure(ctx, request),
                window=request.model.context_window,
                max_output=(request.model_settings or {}).get("max_tokens") or 0,
                projected=True,
            )
            while await driver.amake_room():
                driver.usage(conversation.measure(ctx, request), projected=True)
            if conversation.swap:
                ctx.request_compaction(reason=conversation.swap.summary.reason, capability=self)
            elif conversation.skipped:
                request.messages = list(conversation.shown)
            if notice := driver.take_notice():  # for this request only
                noticed = replace(last, parts=[*last.parts, UserPromptPart(notice)])
                request.messages = [*request.messages[:-1], noticed]
        return request

    async def compact_history(
        self, ctx: RunContext[Any], request: CompactionRequest
    ) -> CompactionResult | None:
        """Deliver a finished summary. Nothing is summarised here, because a turn is running."""
        if not (conversation := self._of(ctx)):
            return None
        with contained:
            if request.reason == "manual" and request.capabilities is None and not conversation.swap:
                conversation.driver.request()  # `compact=True` or `agent.compact_history`
            if request.reason != "context_overflow" or request.capabilities:  # not the host's own recovery
                return conversation.deliver(ctx, request)
        return None

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        conversation = self._of(ctx)
        if conversation and refused(error) and await conversation.driver.amake_room(refused=True):
            raise RetryModelRequest
        raise error

    async def _compact_now(self, ctx: RunContext[Any]) -> dict[str, object]:
        if not self._of(ctx):  # a realtime session
            return {"ok": False, "reason": "no-compaction-service"}
        return self._pool.get(str(ctx.conversation_id)).driver.compact_now()

    def _of(self, ctx: RunContext[Any]) -> Conversation | None:
        return self._running.get((ctx.conversation_id, ctx.run_id))


def _plan_store(ctx: RunContext[Any]) -> PlanStore | None:
    plans = (each for each in ctx.capabilities.values() if isinstance(each, Planning))
    return next((planning.resolve_store(ctx) for planning in plans), None)


async def _report_plan(plan: PlanStore, driver: Driver) -> None:
    with contained:
        items = await plan.get_items()
        driver.tasks(item.content for item in items if item.status not in ("completed", "cancelled"))


class _FixedToolset(FunctionToolset[Any]):
    """The host would prepare the tool again for every step, at more than all our hooks cost."""

    _prepared: dict[str, ToolsetTool[Any]] | None = None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        self._prepared = self._prepared or await super().get_tools(ctx)
        return self._prepared.copy()
