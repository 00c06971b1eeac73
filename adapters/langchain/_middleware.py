"""The middleware: what happens at the start of a run and around each model call."""

import json
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Unpack, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.summarization import DEFAULT_SUMMARY_PROMPT
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, BaseMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime

from idlecompact.adapters.history.conversation import Request
from idlecompact.adapters.history.conversations import contained
from idlecompact.adapters.history.store.driver import Options
from idlecompact.adapters.history.tools import specs, use
from idlecompact.adapters.history.view import READ_TOOL
from idlecompact.adapters.langchain._dialect import reply_of, request_to
from idlecompact.adapters.langchain._host import DEEP_SUMMARISER, check_agent
from idlecompact.adapters.langchain._summariser import Writer
from idlecompact.adapters.langchain._threads import G, Threads
from idlecompact.fsm import Policy
from idlecompact.fsm.checks import invalid

Asked = ModelRequest[Any]
Response = ModelResponse[Any]


class IdleCompact(AgentMiddleware[AgentState[Any], Any, Any], Threads):
    """Compacts each thread's history after the answer has been returned.

        compact = IdleCompact(model, notify=print)
        agent = compact.attach(create_agent(model, tools, middleware=[compact]))

    `model` writes the summaries, from `summary_prompt`, as in `SummarizationMiddleware`.
    `stream_notices` puts warnings and questions in LangGraph's custom stream.
    """

    def __init__(
        self,
        model: str | BaseChatModel,
        *,
        summary_prompt: str = DEFAULT_SUMMARY_PROMPT,
        stream_notices: bool = False,
        **options: Unpack[Options],
    ) -> None:
        Threads.__init__(self, Writer(model, summary_prompt), stream_notices, options)
        self._name = type(self).__name__
        self._offered: tuple[list[Any], str] = [], ""  # the tools of the last call, and their schemas
        self.tools = [
            StructuredTool(name=name, description=description, args_schema=schema, func=self._tool(name))
            for name, description, schema in specs((options.get("policy") or Policy()).language)
        ]

    def attach(self, agent: G) -> G:
        """A copy of the compiled graph whose runs are known to begin and end. Use it in the graph's place."""
        if not isinstance(agent, Pregel):
            raise invalid("the agent", agent, "a compiled graph")
        check_agent(agent, {type(self).__name__, self.name})
        return agent if getattr(agent, "idlecompact", None) is self else self._attached(agent)

    def wrap(self, model: Runnable[Any, BaseMessage]) -> Runnable[Sequence[Any], BaseMessage]:
        """For a hand-built graph: `model`, with any tools bound, made to send the compacted messages."""
        chat, settings = getattr(model, "bound", model), dict(getattr(model, "kwargs", {}))
        tools = str(settings.get("tools", ""))

        def request(messages: Sequence[Any]) -> Request[BaseMessage]:
            return request_to(chat, settings, tools, convert_to_messages(messages))

        def call(messages: Sequence[Any], config: RunnableConfig, **more: Any) -> BaseMessage:
            run, namespace = self._run()
            with run.calling(namespace, more.pop("todos", None)) as conversation:
                send = run.telling(partial(model.invoke, config=config, **more))
                return conversation.call(request(messages), send, lambda reply: reply_of([reply]))

        async def acall(messages: Sequence[Any], config: RunnableConfig, **more: Any) -> BaseMessage:
            run, namespace = self._run()
            with run.calling(namespace, more.pop("todos", None)) as conversation:
                send = run.telling(partial(model.ainvoke, config=config, **more))
                return await conversation.acall(request(messages), send, lambda reply: reply_of([reply]))

        return RunnableLambda(call, acall, name="IdleCompact")

    # The hooks.

    @property
    def name(self) -> str:
        return self._name

    def bind_backend(self, backend: object) -> None:
        """Only `create_deep_agent` calls this, just before it lets a middleware replace one of its own."""
        self._name = DEEP_SUMMARISER

    def before_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        """A nested graph's messages may be the outer graph's, so they are left alone."""
        run, namespace = self._run()
        with contained:
            if run.active and not namespace and (update := run.thread.update(state["messages"])):
                return {"messages": update}
        return None

    async def abefore_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        return self.before_agent(state, runtime)

    def wrap_model_call(self, request: Asked, handler: Callable[[Asked], Response]) -> Response:
        run, namespace = self._run()
        send = run.telling(lambda messages: handler(_with(request, messages)))
        with run.calling(namespace, request.state.get("todos")) as conversation:
            return conversation.call(self._request(request), send, lambda done: reply_of(done.result))

    async def awrap_model_call(
        self, request: Asked, handler: Callable[[Asked], Awaitable[Response]]
    ) -> Response:
        run, namespace = self._run()
        send = run.telling(lambda messages: handler(_with(request, messages)))
        with run.calling(namespace, request.state.get("todos")) as conversation:
            return await conversation.acall(self._request(request), send, lambda done: reply_of(done.result))

    def _request(self, asked: Asked) -> Request[BaseMessage]:
        tools, schemas = self._offered
        if asked.tools != tools:
            with contained:
                schemas = str(
                    [each if isinstance(each, dict) else convert_to_openai_tool(each) for each in asked.tools]
                )
                self._offered = list(asked.tools), schemas
        history, system = asked.state["messages"], asked.system_prompt or ""
        shown = None if asked.messages == history else asked.messages
        return request_to(asked.model, asked.model_settings, schemas, history, shown, system)

    def _tool(self, name: str) -> Callable[..., str]:
        def body(**arguments: object) -> str:
            run, namespace = self._run()
            conversation = run.conversation(namespace)
            if name != READ_TOOL and (run.last or conversation is not run.thread):
                return json.dumps({"ok": False, "reason": "no-compaction-service"})
            return use(conversation, name, arguments)

        return body


def _with(request: Asked, messages: list[BaseMessage]) -> Asked:
    return request.override(messages=cast(list[AnyMessage], messages))
