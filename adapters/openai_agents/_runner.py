"""Runs an agent as `Runner` does, inside a turn."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, Unpack

from agents import Agent, FunctionTool, Model, RunConfig, Runner, RunResult, RunResultStreaming

from idlecompact.adapters.history import tools
from idlecompact.adapters.history.conversations import Conversations, contained
from idlecompact.adapters.history.store.driver import Options
from idlecompact.adapters.history.view import READ_TOOL
from idlecompact.adapters.openai_agents._model import Chat, Provider, running, watch
from idlecompact.adapters.openai_agents._private import target
from idlecompact.fsm import Policy, Usage
from idlecompact.fsm.checks import invalid

A = TypeVar("A", bound=Agent[Any])


class IdleCompact(Conversations[Chat]):
    """`summariser` is the model that writes the summaries; by default, that of the last request."""

    def __init__(
        self,
        summariser: str | Model | None = None,
        *,
        summariser_window: int | None = None,
        **options: Unpack[Options],
    ) -> None:
        if not isinstance(summariser, str | Model | None):
            raise invalid("summariser", summariser, "a Model, or a model's name")
        Usage(0, 0, summariser_window)  # refuses a bad size now, not in a compaction
        super().__init__(lambda name: Chat(name, summariser, summariser_window, options), options)
        self._tools = [
            FunctionTool(*spec, partial(_use, spec.name), strict_json_schema=False)
            for spec in tools.specs((options.get("policy") or Policy()).language)
        ]

    def attach(self, agent: A) -> A:
        """Give our two tools to an agent and to all that it hands off to, and watch their models."""
        if not _attached(agent):
            agent.model, agent.tools = watch(agent.model), [*agent.tools, *self._tools]
            for other in map(target, agent.handoffs):
                if isinstance(other, Agent):
                    self.attach(other)
        return agent

    async def run(self, agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        """`Runner.run`, with the further keywords `conversation`, `window`, `timeout` and `last`."""
        async with self._turn(agent, **options) as (options, results):
            results.append(result := await Runner.run(agent, input, **options))
        return result

    @asynccontextmanager
    async def run_streamed(
        self, agent: Agent[Any], input: Any, **options: Any
    ) -> AsyncIterator[RunResultStreaming]:
        """`Runner.run_streamed`, for `async with`. Leaving the block stops a run that has not ended."""
        async with self._turn(agent, **options) as (options, results):
            results.append(result := Runner.run_streamed(agent, input, **options))
            try:
                yield result
            finally:
                if (task := result.run_loop_task) and not task.done():
                    if not result.is_complete:
                        result.cancel()
                    await asyncio.wait([task])

    def tasks(self, names: Iterable[str]) -> None:
        """Report all the tasks that are open now. Call it during a run, from your todo tool."""
        if chat := running.get():
            chat.driver.tasks(names)

    @asynccontextmanager
    async def _turn(
        self,
        agent: Agent[Any],
        conversation: str | None = None,
        window: int | None = None,
        timeout: float | None = None,
        last: bool = False,
        **options: Any,
    ) -> AsyncIterator[tuple[dict[str, Any], list[Any]]]:
        """Gives the runner's options, and a list to put its result in."""
        session, config, results = options.get("session"), options.get("run_config") or {}, list[Any]()
        if not _attached(agent):
            raise ValueError(f"the agent {agent.name!r} is not attached: call `attach(agent)` first")
        if not (name := conversation or getattr(session, "session_id", None)):
            raise ValueError("give a `session`, or a `conversation` id that tells this one from the others")
        if hasattr(session, "run_compaction"):
            raise ValueError("this session has a compactor of its own: give the session that it wraps")
        Usage(0, 0, window)
        config = RunConfig(**config) if isinstance(config, dict) else config
        watched = replace(config, model=watch(config.model), model_provider=Provider(config.model_provider))
        chat = self._pool.get(name)
        async with chat.turn(timeout=timeout, last=last) as turn:
            chat.config, chat.window, chat.waiting, chat.handed_off = config, window, set(), False
            token = running.set(chat)
            try:
                yield options | {"run_config": watched}, results
            finally:
                running.reset(token)
                with contained:  # a handoff's filter may have shown the model less than is kept
                    if (chat.handed_off or chat.waiting) and (session or results):
                        chat.ended(await session.get_items() if session else results[0].to_input_list())
            if results[0].interruptions or results[0].checkpoint_reason:
                turn.suspend()
            else:
                turn.stopped = results[0].final_output is None


def _attached(agent: Agent[Any]) -> bool:
    return any(tool.name == READ_TOOL for tool in agent.tools)


async def _use(name: str, context: object, arguments: str) -> str:
    chat = running.get()
    return tools.use(chat, name, arguments) if chat else '{"ok": false, "reason": "no-compaction-service"}'
