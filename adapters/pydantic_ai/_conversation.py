"""One conversation: its driver, the history last seen, and the summaries made of it."""

import asyncio
from contextlib import AsyncExitStack
from copy import copy
from dataclasses import replace
from typing import Any

from attrs import evolve
from pydantic_ai import RunContext
from pydantic_ai import messages as m
from pydantic_ai.capabilities import CompactionModelRequest, CompactionRequest, CompactionResult
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters, infer_model
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage
from pydantic_ai_harness.compaction import SummarizingCompaction
from pydantic_ai_harness.planning import PlanStore

from idlecompact.adapters.driver.callbacks import Compacted, Compaction
from idlecompact.adapters.driver.driver import Driver, Options
from idlecompact.adapters.pydantic_ai._loops import Loop, NoLoop, run_on, twin
from idlecompact.adapters.pydantic_ai._messages import (
    NAME,
    History,
    has,
    keys,
    size,
    standing_prompt,
    window_start,
)
from idlecompact.adapters.pydantic_ai._meter import Meter, estimate
from idlecompact.adapters.pydantic_ai._summarize import choose_tail, summarize
from idlecompact.adapters.pydantic_ai._summary import Summary, Swap, fitting

REASONS = {"rescue": "context_overflow", "user": "manual", "model": "model_requested"}


class Conversation:
    """A turn writes these fields and a compaction reads them. The driver keeps the two apart."""

    loop: Loop  # of the latest turn to arrive
    _step: tuple[Model, ModelSettings | None, ModelRequestParameters]  # the last one
    _last: m.ModelMessage  # that step's request

    def __init__(self, name: str, summarizer: SummarizingCompaction[Any], options: Options) -> None:
        self.driver = Driver(self._compact, name=name, **options)
        self.summaries: list[Summary] = []
        self.swap: Swap | None = None  # what this turn's history has yet to take
        self._name, self._summarizer = name, summarizer
        self._meter = Meter()
        self._live: History | None = None  # the run's own list, once it has made a request
        self._history: History = []  # from the latest summary on, `swap` included
        self.shown: History = []  # the same, as other capabilities let the model see it
        self._unshown: History = ()  # what the turn added after its last request
        self._needs_loop = False  # whether the summariser must run on `loop`
        self.in_turn = False
        self.plan: PlanStore | None = None  # this turn's, if the agent has `Planning`
        self._given = 0  # how many messages the turn began with
        self.skipped = 0  # how many lie before the latest summary, in a full log

    @property
    def stalled(self) -> bool:
        """Whether a compaction cannot go on until the app runs its event loop again."""
        return self._needs_loop and self.driver.snapshot.state == "compacting" and not self.loop.is_running()

    def branch(self) -> "Conversation":
        """A stand-in for a run that overlaps another. It has the summaries so far, and can be rescued."""
        snapshot = self.driver.snapshot
        options = Options(policy=evolve(snapshot.policy, enabled=False), window=snapshot.window or None)
        branch = Conversation(self._name, self._summarizer, options)
        branch.summaries = self.summaries
        return branch

    def arrive(self, history: History) -> None:
        """A turn is about to queue. If it starts from nothing, it need not wait for a summary."""
        self.loop = asyncio.get_running_loop()
        if self._history and not history:
            self.driver.compacted_elsewhere()

    def begin(self, history: History) -> None:
        self.in_turn, self._live, self._given = True, None, len(history)
        if not (self.swap or self.skipped) and self._meter.find(history) is not None:
            return  # it is the last turn's history, which has taken every summary
        swaps, _ = fitting(self.summaries, history)
        self.swap = swaps[-1] if swaps else None
        # The latest is kept in any case, for a caller who goes back to fork from there.
        self.summaries = list(dict.fromkeys([*(swap.summary for swap in swaps), *self.summaries[-1:]]))

    def measure(self, ctx: RunContext[Any], request: ModelRequestContext) -> int:
        """Note the request that is about to be sent, and return its size."""
        if self._live is not None:
            self._take_response(ctx.messages)
        parameters = request.model_request_parameters
        self._step = request.model, request.model_settings, parameters
        self._live, self._last = ctx.messages, ctx.messages[-1]
        self._look(ctx.messages, request.messages)
        return self._meter.measure(self._history, parameters)

    def deliver(self, ctx: RunContext[Any], request: CompactionRequest) -> CompactionResult | None:
        """Hand the host the summary that `measure` counted on."""
        if not self.swap or (kept := self.swap.kept(ctx.messages)) is None:
            return None
        summary, messages = self.swap.summary, list(self.swap.apply(request.messages, kept))
        kept_from = len(messages) - min(kept, len(request.messages))
        # If it replaces some of this run's messages, `new_messages()` must hold it in their place.
        run_id = ctx.run_id if ctx.messages[-kept - 1].run_id == ctx.run_id else None
        messages[:kept_from] = (
            replace(message, run_id=run_id, conversation_id=self._name) for message in messages[:kept_from]
        )
        usage, summary.usage = summary.usage, RequestUsage()
        return CompactionResult(
            messages=messages, part=summary.part, handler=NAME, usage=usage, kept_from=kept_from
        )

    def end(self) -> None:
        """Keep the history as the turn leaves it, and report what came after the last response."""
        self.in_turn = False
        if (history := self._live) is None:
            return
        self._take_response(history)
        after = next((i + 1 for i in reversed(range(len(history))) if history[i] is self._last), None)
        shown, history = self.shown, list(history)  # the caller gets the run's list, and may change it
        self._look(history, history)
        if after is not None:
            self.shown, self._unshown = shown, history[after:]
        self.driver.usage(self._meter.measure(self._history, self._step[2]), projected=True)
        self._meter.end_turn(history[max(self._given - 1, 0) :])

    def _take_response(self, history: History) -> None:
        """Report the response to the last request, if there was one."""
        for message in reversed(history):
            if isinstance(message, m.ModelResponse):
                self.driver.usage(self._meter.take(message))
                return
            if message is self._last:
                return

    def _look(self, history: History, shown: History) -> None:
        self._unshown = ()
        if self.swap and (kept := self.swap.kept(history)) is not None:
            self._history, self.shown = self.swap.apply(history, kept), self.swap.apply(shown, kept)
            self.skipped = 0
            return
        self.swap, self._history = None, history[self.skipped :] if self.skipped else history
        if self._meter.find(self._history) is None:
            self.skipped = window_start(history)
            self._history = history[self.skipped :]
        self.shown = shown[window_start(shown) :] if self.skipped else shown

    def _compact(self, job: Compaction) -> Compacted:
        """Runs in a thread of the driver's."""
        history, shown = list(self._history), [*self.shown, *self._unshown]
        if any(isinstance(p, m.CompactionPart) and not p.content for each in shown for p in each.parts):
            return "unavailable"  # a provider's encrypted summary, which ours could not carry over
        start = choose_tail(history, self._summarizer, self.driver.snapshot.marks.threshold) if history else 0
        if not start:
            return "nothing"
        covers = [key for message in history for key in keys(message)]
        kept = sum(len(keys(message)) for message in history[start:])
        # The tail is summarised too: a full log has the summary after it, and is sent from there on.
        unsent = job.reason == "rescue" and not has(history[-1], m.ToolReturnPart)  # the new prompt
        try:
            head, usage = asyncio.run(self._write(shown[:-1] if unsent else shown, job))
        except NoLoop:
            return "busy"
        parts = [part for message in head for part in message.parts if isinstance(part, m.CompactionPart)]
        if not parts or sum(map(size, head)) >= sum(map(size, history[:start])):
            return "nothing"
        parts[-1].metadata = {**(parts[-1].metadata or {}), NAME: True}
        head = head[len(standing_prompt(head)) :]
        summary = Summary(head, parts[-1], usage, REASONS.get(job.reason, "threshold"), covers, kept)
        if not (swap := summary.fit(history)):
            return "nothing"  # a message was edited in place meanwhile
        with job.commit():
            self.summaries = [*self.summaries, summary]
            self.swap, self._meter = swap, Meter()
            self._look(history, shown)
        # Our estimate gives the share that is left, and the provider's count gives the scale.
        before, after = (estimate(each, self._step[2]) for each in (history, self._history))
        return after * (self.driver.snapshot.size or before) // before

    async def _write(self, shown: History, job: Compaction) -> tuple[list[m.ModelMessage], RequestUsage]:
        summarizer, snapshot = copy(self._summarizer), self.driver.snapshot
        request = CompactionModelRequest(
            model=self._step[0], settings=self._step[1], parameters=self._step[2]
        )
        model = summarizer.model or request.model
        own = asyncio.get_running_loop()
        async with AsyncExitStack() as clients:
            has_hooks = summarizer.summarization_capabilities or summarizer.event_stream_handler
            double = None if has_hooks else await twin(model, clients)
            self._needs_loop = not double
            if summarizer.model:
                summarizer.model = double or infer_model(model)
                window = summarizer.model.context_window
            else:
                request, window = replace(request, model=double or request.model), snapshot.window
            return await run_on(
                lambda: own if double else self.loop,
                lambda: summarize(shown, summarizer, request, window, self._name),
                job,
                patience=snapshot.policy.compaction_timeout / 2,
            )
