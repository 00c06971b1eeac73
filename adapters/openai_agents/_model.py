"""Stands between the runner and an agent's model, so that each request passes through the history layer."""

import inspect
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import orjson
from agents import Agent, ItemHelpers, Model, ModelProvider, ModelSettings, RunConfig, Runner

from idlecompact.adapters.history.conversation import Conversation, Reply, Request
from idlecompact.adapters.history.conversations import contained
from idlecompact.adapters.history.store.driver import Options
from idlecompact.adapters.history.summariser import Piece, Summariser, Written
from idlecompact.adapters.history.tokens import estimate_tokens
from idlecompact.adapters.history.view import READ_TOOL
from idlecompact.adapters.messages._responses import Responses
from idlecompact.adapters.messages._shape import Heard, get
from idlecompact.adapters.openai_agents._private import telling_finish

ITEMS = Responses()  # the SDK keeps every provider's history in this shape
_NO_ANSWER = (*ITEMS.preamble, "response.failed", "error")
_NAMES = list(inspect.signature(Model.get_response).parameters)[1:]
# A request for a summary goes where the conversation's went, on the same terms of privacy.
_CARRIED = "store", "extra_headers", "extra_query", "extra_body"

Arguments = dict[str, Any]
M = TypeVar("M", bound=Model | str | None)


class Chat(Conversation[Any]):
    """One conversation. `config` and `window` are those of its last run."""

    def __init__(self, name: str, model: str | Model | None, window: int | None, options: Options) -> None:
        super().__init__(name, ITEMS, Summariser(self._write, lambda: window), options)
        self.config = RunConfig()
        self.window: int | None = None
        self.waiting: set[str] = set()  # the calls of the last reply, unless it handed off
        self.handed_off = False  # in this run
        self._writer, self._model, self._settings = model, model, ModelSettings()

    def request(self, model: Model, given: Arguments) -> Request[Any] | None:
        """`None` for a request that is not this conversation's: that of an agent used as a tool."""
        items, tools = given["input"], [*given["tools"], *given["handoffs"]]
        items = ItemHelpers.input_to_new_input_list(items) if isinstance(items, str) else items
        remote = bool(given.get("previous_response_id") or given.get("conversation_id"))
        if self.waiting and not any(get(item, "call_id") in self.waiting for item in reversed(items)):
            return None
        if not any(get(tool, "name") == READ_TOOL for tool in tools):
            return None
        settings, schema = given["model_settings"], given["output_schema"]
        self._model, self._settings = self._writer or model, settings
        fields = "name", "description", "params_json_schema", "tool_name", "tool_description"
        fixed = [given["system_instructions"], schema and not schema.is_plain_text() and schema.json_schema()]
        fixed += [get(tool, field) for tool in tools for field in fields]
        return Request(
            items,
            overhead=estimate_tokens(orjson.dumps(list(filter(None, fixed)), default=str).decode()),
            model=str(getattr(model, "model", "")),
            window=self.window,
            max_output=settings.max_tokens or 0,
            remote=remote or "compact" in str(getattr(settings, "context_management", "")),
        )

    def reply(self, response: Any, given: Arguments) -> Reply[Any]:
        ITEMS.hear(response, heard := Heard())
        calls = [item for item in heard.messages if get(item, "type") == "function_call"]
        self.waiting = {call.call_id for call in calls}
        if {call.name for call in calls} & {handoff.tool_name for handoff in given["handoffs"]}:
            self.waiting, self.handed_off = set(), True
        return Reply(heard.messages, None if heard.summed else heard.input_tokens)

    async def _write(self, piece: Piece) -> Written:
        model, config, finishes = self._model, self.config, list[str]()
        model = model if isinstance(model, Model) else config.model_provider.get_model(model)
        carried = _CARRIED[:1] if self._writer else _CARRIED  # another provider must not get the headers
        result = await Runner.run(
            Agent("Summariser", model=telling_finish(model, finishes.append)),
            piece.prompt,
            run_config=RunConfig(
                model_settings=ModelSettings(**{name: getattr(self._settings, name) for name in carried}),
                workflow_name="idlecompact summary",
                group_id=config.group_id,
                tracing=config.tracing,
                tracing_disabled=config.tracing_disabled,
                trace_include_sensitive_data=config.trace_include_sensitive_data,
            ),
        )
        ITEMS.hear(result.raw_responses[-1], heard := Heard())
        finish = heard.finish or next(reversed(finishes), None)
        return Written("".join(heard.texts), finish, heard.input_tokens, sent=piece.prompt)


running: ContextVar[Chat | None] = ContextVar("idlecompact", default=None)


class Watched:
    """A model, as which it passes. Outside a run of ours it changes nothing."""

    def __init__(self, model: Model) -> None:
        self.wrapped: Any = model

    @property  # type: ignore[misc]  # the runner asks which kind of model it has
    def __class__(self) -> type:
        return type(self.wrapped)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "wrapped"), name)

    async def get_response(self, *arguments: Any, **keywords: Any) -> Any:
        given, chat, request = self._look(arguments, keywords)
        if not (chat and request):
            return await self.wrapped.get_response(**given)
        return await chat.acall(
            request,
            lambda items: self.wrapped.get_response(**given | {"input": items}),
            lambda response: chat.reply(response, given),
        )

    async def stream_response(self, *arguments: Any, **keywords: Any) -> AsyncIterator[Any]:
        given, chat, request = self._look(arguments, keywords)

        async def begin(items: object) -> tuple[list[Any], Any]:
            """Read up to the first event of an answer, since a refusal may come in its place."""
            stream, early = self.wrapped.stream_response(**given | {"input": items}), []
            async for event in stream:
                early.append(event)
                if event.type not in _NO_ANSWER:
                    break
            return early, stream

        if chat and request:
            early, stream = await chat.acall(request, begin, lambda _: Reply())
        else:
            early, stream = await begin(given["input"])
        try:
            while event := early.pop(0) if early else await anext(stream, None):
                if chat and request and event.type == "response.completed":
                    with contained:
                        chat.answered(chat.reply(event.response, given))
                yield event
        finally:
            if close := getattr(stream, "aclose", None):
                await close()

    def _look(
        self, arguments: tuple[Any, ...], keywords: Arguments
    ) -> tuple[Arguments, Chat | None, Request[Any] | None]:
        given = dict(zip(_NAMES, arguments, strict=False)) | keywords
        with contained:
            if chat := running.get():
                return given, chat, chat.request(self.wrapped, given)
        return given, None, None


class Provider(ModelProvider):
    """Watches the models that agents give by name."""

    def __init__(self, provider: ModelProvider) -> None:
        self._provider = provider

    def get_model(self, model_name: str | None) -> Model:
        return watch(self._provider.get_model(model_name))


def watch(model: M) -> M:
    return cast(M, Watched(model)) if isinstance(model, Model) and not isinstance(model, Watched) else model
