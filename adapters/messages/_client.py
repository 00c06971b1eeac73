"""The SDK's function: which API it speaks, and how its responses are read."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from idlecompact.adapters.history.conversations import contained
from idlecompact.adapters.history.steps import Call, Steps
from idlecompact.adapters.history.summariser import Piece, Written
from idlecompact.adapters.messages._anthropic import Anthropic
from idlecompact.adapters.messages._chat import Chat, Ollama
from idlecompact.adapters.messages._responses import Responses
from idlecompact.adapters.messages._shape import Arguments, Heard, Shape
from idlecompact.adapters.messages._stream import AsyncStream, Stream
from idlecompact.fsm.checks import invalid

Create = Callable[..., Any]
ShapeName = Literal["chat", "responses", "anthropic", "ollama"]

SHAPES: dict[str, Shape] = {
    "anthropic": Anthropic(),
    "ollama": Ollama(),
    "responses": Responses(),
    "chat": Chat(),
}
# A request for a summary goes where the conversation's went, on the same terms of privacy.
_CARRIED = (
    *("model", "extra_headers", "extra_query", "extra_body", "api_key", "api_base", "base_url"),
    *("store", "user", "safety_identifier", "service_tier", "inference_geo", "keep_alive", "stream"),
    "stream_options",
)


class Failed(Exception):
    """An error that came inside a response. If it cannot be cured, the caller gets that response."""

    def __init__(self, text: str, response: Any) -> None:
        super().__init__(text)
        self.response = response


def shape_of(create: Create, name: str | None) -> Shape:
    if name is None:
        packages = str(getattr(_innermost(create), "__module__", "")).split(".")
        name = next((each for each in SHAPES if each in packages), None)
    if name not in SHAPES:
        hint = "; it is needed when the function is not an SDK's own"
        raise invalid("shape", name, f"one of {', '.join(SHAPES)}", hint)
    return SHAPES[name]


def is_async(create: Create) -> bool:
    return inspect.iscoroutinefunction(create) or inspect.iscoroutinefunction(_innermost(create))


def exchange(create: Create, arguments: Arguments, shape: Shape, heard: Heard) -> Steps[Any]:
    """Make one call. A stream fills `heard` as it is read."""
    send = partial(create, **arguments)
    response = yield Call(send, send)
    if inspect.iscoroutine(response):
        response.close()
        raise invalid("the function", create, "declared with `async def`, since it returns a coroutine")
    if hasattr(response, "__next__") or hasattr(response, "__anext__"):
        response = yield Call(Stream(response, shape, heard).begin, AsyncStream(response, shape, heard).begin)
    else:
        with contained:
            shape.hear(response, heard)
    if heard.failure:
        raise Failed(heard.failure, response)
    return response


def summarise(
    create: Create, like: Arguments, shape: Shape, model: str | None, piece: Piece
) -> Steps[Written]:
    """Ask for a summary as the conversation's last call was made. If that streamed, this can be stopped."""
    arguments = {name: like[name] for name in _CARRIED if name in like} | ({"model": model} if model else {})
    arguments |= {**shape.summary_arguments(like, piece.room), shape.history: [shape.summary(piece.prompt)]}
    piece.job.stoppable |= arguments.get("stream") is True
    heard = Heard()
    response = yield from exchange(create, arguments, shape, heard)
    if isinstance(response, Stream | AsyncStream):
        stop = piece.job.aborted.is_set
        yield Call(partial(response.drain, stop), partial(response.drain, stop))  # type: ignore[arg-type]
        heard.finish = heard.finish or "the stream broke off"
    return Written("".join(heard.texts), heard.failure or heard.finish, heard.input_tokens, sent=piece.prompt)


def _innermost(create: Create) -> Any:
    while isinstance(create, partial):
        create = create.func
    return inspect.unwrap(create)
