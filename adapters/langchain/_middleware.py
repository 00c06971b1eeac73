"""The middleware: what happens at the start of a run and around each model call."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing
from typing import Any, TypeVar, Unpack, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.summarization import DEFAULT_SUMMARY_PROMPT
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool
from langgraph.config import get_config
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime

from idlecompact.adapters.driver.driver import Options
from idlecompact.adapters.langchain._conversation import Graph
from idlecompact.adapters.langchain._run import Run
from idlecompact.adapters.langchain._summariser import Summariser, refused
from idlecompact.adapters.langchain._threads import Threads
from idlecompact.fsm import InvalidInput

G = TypeVar("G", bound=Graph)
Request = ModelRequest[Any]
Response = ModelResponse[Any]


class IdleCompact(AgentMiddleware[AgentState[Any], Any, Any], Threads):
    """Compacts each thread's history after the answer has been returned.

        compact = IdleCompact(model, notify=print)
        agent = compact.attach(create_agent(model, tools, middleware=[compact]))

    `model` writes the summaries, from `summary_prompt`, as in `SummarizationMiddleware`.
    """

    def __init__(
        self,
        model: str | BaseChatModel,
        *,
        summary_prompt: str = DEFAULT_SUMMARY_PROMPT,
        **options: Unpack[Options],
    ) -> None:
        Threads.__init__(self, Summariser(model, summary_prompt), options)

        def compact_now() -> str:
            return json.dumps(self._compact_now())

        self.tools = [StructuredTool.from_function(compact_now, description=self._tool_description)]

    def attach(self, agent: G) -> G:
        """A copy of the agent whose runs are known to begin and end. Use it in place of the agent."""
        if not (isinstance(agent, Pregel) and f"{self.name}.before_agent" in agent.nodes):
            raise InvalidInput("attach() takes the result of create_agent(..., middleware=[this object])")
        if getattr(agent, "idlecompact", None) is self:
            return agent
        start, base = self._start, cast(Any, type(agent))

        class Attached(base):  # type: ignore[misc, valid-type]  # a subclass, so that its copies stay attached
            idlecompact = self

            def stream(
                self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
            ) -> Iterator[Any]:
                run, input, config = start(self, input, config)
                yield from run.stream(super().stream(input, config, **kwargs))

            async def astream(
                self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
            ) -> AsyncIterator[Any]:
                run, input, config = start(self, input, config)
                async with aclosing(run.astream(super().astream(input, config, **kwargs))) as chunks:
                    async for chunk in chunks:
                        yield chunk

        self._graph = attached = agent.copy()
        attached.__class__ = Attached
        return attached

    def before_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        run = self._run()
        return run.conversation.update(state["messages"]) if run.active and not run.depth else None

    async def abefore_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        return self.before_agent(state, runtime)

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        run = self._run()
        conversation, driver = run.conversation, run.conversation.driver
        run.interrupted = False
        while run.active:
            sent, tokens = conversation.measure(request)
            if driver.make_room():
                continue
            try:
                response = handler(conversation.with_notice(sent))
            except Exception as error:
                if run.active and refused(error) and driver.make_room(refused=True):
                    continue
                raise
            if run.active:
                conversation.answered(sent, tokens, response.result)
            return response
        return handler(request)

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        run = self._run()
        conversation, driver = run.conversation, run.conversation.driver
        run.interrupted = False
        while run.active:
            sent, tokens = conversation.measure(request)
            if await driver.amake_room():
                continue
            try:
                response = await handler(conversation.with_notice(sent))
            except Exception as error:
                if run.active and refused(error) and await driver.amake_room(refused=True):
                    continue
                raise
            if run.active:
                conversation.answered(sent, tokens, response.result)
            return response
        return await handler(request)

    def _compact_now(self) -> dict[str, object]:
        run = self._run()
        if run.last:
            return {"ok": False, "reason": "no-compaction-service"}
        return run.conversation.driver.compact_now()

    def _run(self) -> Run:
        configurable = get_config()["configurable"]
        run: Run | None = configurable.get(self._key)
        if run is None or run.depth != configurable["checkpoint_ns"].count("|"):
            raise InvalidInput("this agent has the middleware but is not attached: use compact.attach(agent)")
        return run
