"""The summariser call: one request to a model, outside any run."""

from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from attrs import evolve
from pydantic_ai import Agent
from pydantic_ai.messages import CompactionPart, ModelMessage
from pydantic_ai.models import Model, infer_model
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RunUsage
from pydantic_ai_harness.compaction import SummarizingCompaction, resolve_context_window

from idlecompact.adapters.history.summariser import Piece, Summariser, Written
from idlecompact.adapters.history.tokens import estimate_tokens
from idlecompact.adapters.pydantic_ai._loops import Loop, run_on, twin
from idlecompact.adapters.pydantic_ai._private import inherit_run_model_settings
from idlecompact.fsm.events import Outcome

# With one of these set on the model, the summary's request would join the conversation on the server.
_CHAINS = ("openai_conversation_id", "openai_previous_response_id", "xai_previous_response_id")
_PLAIN: SummarizingCompaction[Any] = SummarizingCompaction(instructions="")


class Writer:
    """Uses the settings of a `SummarizingCompaction`, but not its code, which cuts what does not fit."""

    loop: Loop  # of the latest turn to arrive
    model: Model  # of the latest request, as are the next two
    settings: ModelSettings | None
    messages: list[ModelMessage]
    patience: float  # the seconds to wait for a loop that has stopped
    usage: RunUsage  # of the latest run, which pays for its own rescues

    def __init__(self, name: str, how: SummarizingCompaction[Any] | None) -> None:
        self._how = how = how or _PLAIN
        self._name, self._needs_loop = name, False
        self.summariser = Summariser(self._write, self._window, stoppable=True)
        if how is not _PLAIN:
            overhead = estimate_tokens(how.summary_prompt + how.instructions) + 50
            self.summariser = evolve(self.summariser, overhead=overhead)

    @property
    def stalled(self) -> bool:
        """Whether it cannot go on until the app runs its event loop again."""
        return self._needs_loop and not self.loop.is_running()

    def _window(self) -> int | None:
        return resolve_context_window(self._how.model) if self._how.model else None

    async def _write(self, piece: Piece) -> Written | Outcome:
        parts = (part for message in self.messages for part in message.parts)
        if any(isinstance(part, CompactionPart) and not part.content for part in parts):
            return "unavailable"  # a provider's encrypted summary, which ours could not carry over
        how = self._how
        model = how.model or self.model
        async with AsyncExitStack() as clients:
            has_hooks = how.summarization_capabilities or how.event_stream_handler
            if not has_hooks and (double := await twin(model, clients)):
                return await self._ask(double, piece)
        self._needs_loop = True
        try:
            return await run_on(
                lambda: self.loop, partial(self._ask, infer_model(model), piece), self.patience
            )
        finally:
            self._needs_loop = False

    async def _ask(self, model: Model, piece: Piece) -> Written:
        how = self._how
        settings: Any = {name: None for name in _CHAINS if name in (model.settings or ())}
        if not how.model:
            settings |= inherit_run_model_settings(self.settings) or {}
        settings |= how.model_settings or {}
        prompt = piece.prompt
        if how is not _PLAIN:
            prompt = f"{how.summary_prompt.format(messages=piece.transcript)}\n\n{piece.note}".rstrip()
        if most := how.max_summary_tokens:
            settings["max_tokens"] = min(most, settings.get("max_tokens") or most)
            prompt += f"\n\nWrite the complete summary within {most} tokens."
        agent = Agent(
            model,
            name="idlecompact_summary",
            deps_type=type(None),
            instructions=how.instructions or None,
            model_settings=settings,
            capabilities=how.summarization_capabilities,
            retries=how.retries,
        )
        result = await agent.run(
            prompt,
            conversation_id=self._name,
            event_stream_handler=how.event_stream_handler,
        )
        reply, usage = result.response, result.usage
        if piece.job.reason == "rescue":
            self.usage.incr(
                RunUsage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens, cost=usage.cost)
            )
        finish = reply.finish_reason or (reply.provider_details or {}).get("finish_reason")
        spent = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
        return Written(
            result.output,
            finish if reply.state == "complete" else reply.state,
            reply.usage.input_tokens,
            spent | ({} if usage.cost is None else {"cost": float(usage.cost)}),
            prompt,
        )
