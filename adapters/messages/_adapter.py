"""The adapter, its conversations and their turns."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self, Unpack

import orjson

from idlecompact.adapters.driver import gate
from idlecompact.adapters.history import tools
from idlecompact.adapters.history.conversation import Conversation, Reply, Request
from idlecompact.adapters.history.conversations import Conversations, contained
from idlecompact.adapters.history.steps import Call, Steps, arun, run
from idlecompact.adapters.history.store.driver import Options
from idlecompact.adapters.history.summariser import Piece, Summariser, Written
from idlecompact.adapters.history.tokens import estimate_tokens
from idlecompact.adapters.history.view import READ_TOOL
from idlecompact.adapters.messages import _client
from idlecompact.adapters.messages._client import Create, ShapeName
from idlecompact.adapters.messages._shape import Arguments, Heard, Shape, get, plain
from idlecompact.adapters.messages._stream import AsyncStream, Stream
from idlecompact.fsm import Policy, Usage
from idlecompact.fsm.checks import invalid

_REMOTE = ("previous_response_id", "conversation")


class _Chat(Conversation[Any]):
    def __init__(
        self,
        name: str,
        create: Create,
        shape: Shape,
        summariser: str | Callable[[Piece], Any] | None,
        window: int | None,
        options: Options,
    ) -> None:
        self.create, self.shape = create, shape
        self.arguments: Arguments = {}  # of the last call

        def steps(piece: Piece) -> Steps[Written]:
            model = summariser if isinstance(summariser, str) else None
            return _client.summarise(create, self.arguments, shape, model, piece)

        async def awrite(piece: Piece) -> Written:
            return await arun(steps(piece))

        write = awrite if _client.is_async(create) else lambda piece: run(steps(piece))
        writer = Summariser(summariser if callable(summariser) else write, lambda: window)
        super().__init__(name, shape, writer, options)


class IdleCompact(Conversations[_Chat]):
    """Keeps the requests of your own loop within the window, and summarises between turns.

    `create` is the SDK's function, such as `client.chat.completions.create`, plain or async. It also writes
    the summaries, with the model of the last call, unless `summariser` names another or is a function.
    """

    def __init__(
        self,
        create: Create,
        *,
        shape: ShapeName | None = None,
        summariser: str | Callable[[Piece], Any] | None = None,
        summariser_window: int | None = None,
        **options: Unpack[Options],
    ) -> None:
        if not callable(create):
            raise invalid("create", create, "the SDK's function, such as client.chat.completions.create")
        if not (summariser is None or isinstance(summariser, str) or callable(summariser)):
            raise invalid("summariser", summariser, "a model's name or a function")
        Usage(0, 0, summariser_window)  # refuses a bad size now, not in a compaction
        found = _client.shape_of(create, shape)
        super().__init__(
            lambda name: _Chat(name, create, found, summariser, summariser_window, options), options
        )
        language = (options.get("policy") or Policy()).language
        # Give these to the model beside your own, and answer their calls with `Turn.result`.
        self.tools: list[Any] = [found.tool(*spec) for spec in tools.specs(language)]

    def turn(
        self,
        conversation: str,
        *,
        window: int | None = None,
        timeout: float | None = None,
        last: bool = False,
    ) -> "Turn":
        """Wrap all the model calls that answer one prompt in this, by `with` or `async with`."""
        Usage(0, 0, window)
        chat = self._pool.get(str(conversation))
        return Turn(chat, chat.turn(timeout=timeout, last=last), window)

    def compacted(self, conversation: str, messages: Iterable[Any]) -> list[Any]:
        """A new list with the finished summary in place of the messages that it stands for."""
        return self._pool.get(str(conversation)).compacted(list(messages))


class Turn:
    """One turn of one conversation. No summary is written while it is open, unless it runs out of room."""

    def __init__(self, chat: _Chat, turn: gate.Turn, window: int | None) -> None:
        self._chat, self._turn, self._window = chat, turn, window
        self.stopped = False  # set it if the user cut the turn short; Ctrl-C and cancelling count already
        self._open = False
        self._messages: Any = ()  # the caller's list in the last call, and its length then
        self._length = 0
        self._heard: Heard | None = None  # of the last call, until the conversation is told

    def __enter__(self) -> Self:
        self._turn.__enter__()
        self._open = True
        return self

    async def __aenter__(self) -> Self:
        await self._turn.__aenter__()
        self._open = True
        return self

    def _exit(self, *error: Any) -> None:
        self._close()
        self._turn.__exit__(*error)

    __exit__ = gate.Exit(_exit, lambda self: self._turn)

    async def __aexit__(self, *error: Any) -> None:
        self._close()
        await self._turn.__aexit__(*error)

    def create(self, **arguments: Any) -> Any:
        """Call the SDK's function with your whole history. Await it if that is async."""
        return self.call(self._chat.create, **arguments)

    def call(self, function: Create, /, **arguments: Any) -> Any:
        """`create`, through another function of the same API, such as `parse`."""
        if not self._open:
            raise RuntimeError("this turn is not open: make model calls inside `with idle.turn(...) as turn`")
        steps = self._call(function, arguments)
        return arun(steps) if _client.is_async(function) else run(steps)

    def result(self, call: Any) -> dict[str, Any] | None:
        """The result for a call of one of `IdleCompact.tools`, in the API's shape. `None` for any other."""
        chat = self._chat
        asked = chat.shape.call(call)
        if asked.name not in tools.NAMES:
            return None
        return chat.shape.result(asked, tools.use(chat, asked.name, asked.arguments))

    def tasks(self, names: Iterable[str]) -> None:
        """Report all the tasks that are open now. A summary waits for them, and then for the user's yes."""
        self._chat.driver.tasks(names)

    def suspend(self) -> None:
        """Let the next `turn()` finish this one, as after a wait for approval. It stays busy."""
        self._close()
        self._turn.suspend()

    def _close(self) -> None:
        self._turn.stopped |= self.stopped
        self._answered()
        if self._open and len(self._messages) != self._length:
            self._chat.ended(self._messages)
        self._open = False

    def _call(self, function: Create, arguments: Arguments) -> Steps[Any]:
        chat, shape = self._chat, self._chat.shape
        self._answered()
        request = self._request(arguments)
        chat.arguments = {name: value for name, value in arguments.items() if name != shape.history}
        while True:
            sent = yield Call(partial(chat.prepare, request), partial(chat.aprepare, request))
            outgoing, heard = arguments if request.remote else {**arguments, shape.history: sent}, Heard()
            try:
                response = yield from _client.exchange(function, outgoing, shape, heard)
            except Exception as error:
                if (yield Call(partial(chat.recover, error), partial(chat.arecover, error))):
                    continue
                if isinstance(error, _client.Failed):
                    return error.response
                raise
            self._heard = heard
            if not isinstance(response, Stream | AsyncStream):
                self._answered()
            return response

    def _request(self, arguments: Arguments) -> Request[Any]:
        shape, overhead = self._chat.shape, 0
        remote = any(map(arguments.get, _REMOTE)) or "compact" in str(arguments.get("context_management"))
        messages = arguments.get(shape.history, [] if remote else None)
        if isinstance(messages, str) and shape.history == "input":
            messages = [shape.summary(messages)]
        if isinstance(messages, str | dict) or not isinstance(messages, Iterable):
            raise invalid(shape.history, messages, "a list of messages")
        self._messages = messages if isinstance(messages, list) else list(messages)
        self._length, offered = len(self._messages), arguments.get("tools") or ()
        with contained:
            fixed = (offered, arguments.get("system"), arguments.get("instructions"))
            overhead = estimate_tokens(orjson.dumps(fixed, default=plain).decode())
        window, cap = (size if type(size) is int and size > 0 else None for size in shape.sizes(arguments))
        return Request(
            self._messages,
            overhead=overhead,
            model=str(arguments.get("model", "")),
            window=self._window or window,
            max_output=cap or 0,
            can_read_back=isinstance(offered, list | tuple)
            and any(get(get(tool, "function") or tool, "name") == READ_TOOL for tool in offered),
            remote=remote,
        )

    def _answered(self) -> None:
        """A stream is taken as far as the caller had read it by their next call, or by the turn's end."""
        heard, self._heard = self._heard, None
        if heard:
            said = heard.messages or [self._chat.shape.reply("".join(heard.texts))]
            self._chat.answered(Reply(said, None if heard.summed else heard.input_tokens))
