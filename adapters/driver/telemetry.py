"""OpenTelemetry spans and metrics, if its API is installed. They carry no text of a message or an error.

Nothing here runs in an ordinary turn: only for a compaction, a trim or a wait.
"""

import time
from collections.abc import Callable
from contextvars import Context
from functools import cache, wraps
from importlib.util import find_spec
from typing import Literal, ParamSpec

from idlecompact.adapters.driver.callbacks import log

P = ParamSpec("P")
Cause = Literal["turn", "compaction", "rescue"]  # of a wait

CONVERSATION = "gen_ai.conversation.id"
_on = bool(find_spec("opentelemetry") and find_spec("opentelemetry.trace"))


def _optional(emit: Callable[P, None]) -> Callable[P, None]:
    """Do nothing without the API. If it fails, as an old one does, say so and stop: no turn may fail."""

    @wraps(emit)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> None:
        global _on
        try:
            if _on:
                emit(*arguments, **keywords)
        except Exception as error:  # noqa: BLE001 - the application's processors run in here too
            _on = False
            log.warning("telemetry failed, and is off from now on: %r", error)

    return guarded


@cache
class _Instruments:
    """Made on first use, which keeps the API out of `import idlecompact`."""

    def __init__(self) -> None:
        from opentelemetry import metrics, trace

        self.tracer, meter = trace.get_tracer("idlecompact"), metrics.get_meter("idlecompact")
        self.summaries = meter.create_counter("idlecompact.summaries", "{summary}", "Compactions that ended")
        self.trims = meter.create_counter("idlecompact.trims", "{trim}", "Trims of earlier tool output")
        self.saved = meter.create_counter("idlecompact.tokens.saved", "{token}", "Tokens out of the context")
        self.waits = meter.create_histogram(
            "idlecompact.wait.duration",
            "s",
            "Time that a turn was held back",
            explicit_bucket_boundaries_advisory=[0.01 * 2**n for n in range(17)],
        )


class CompactionSpan:
    """The span of one compaction. It is current in `context`, so the summariser's spans nest under it."""

    def __init__(self, conversation: str, reason: str, tokens: int) -> None:
        self.context, self._reason, self._tokens = Context(), reason, tokens
        self._start(conversation)

    @_optional
    def _start(self, conversation: str) -> None:
        from opentelemetry import context, trace

        root = context.Context()  # it outlives the request that ended the turn
        attributes: dict[str, str | int] = {
            CONVERSATION: conversation,
            "idlecompact.tokens.before": self._tokens,
        }
        self._span = _Instruments().tracer.start_span("compact", root, attributes=attributes)
        self.context.run(context.attach, trace.set_span_in_context(self._span, root))

    @_optional
    def end(self, outcome: str, after: int | None = None, error: BaseException | None = None) -> None:
        from opentelemetry.trace import StatusCode

        labels = {"idlecompact.reason": self._reason, "idlecompact.outcome": outcome}
        if outcome == "failed":
            labels["error.type"] = type(error).__qualname__ if error else "_OTHER"
            self._span.set_status(StatusCode.ERROR)
        if after:
            self._span.set_attribute("idlecompact.tokens.after", after)
            _Instruments().saved.add(max(self._tokens - after, 0), {"idlecompact.by": "summary"})
        _Instruments().summaries.add(1, labels)
        self._span.set_attributes(labels)
        self._span.end()


@_optional
def trimmed(tokens: int) -> None:
    _Instruments().trims.add(1)
    _Instruments().saved.add(tokens, {"idlecompact.by": "trim"})


@_optional
def waited(conversation: str, cause: Cause, seconds: float) -> None:
    """Report a wait that has just ended, as a child of the caller's span."""
    labels = {"idlecompact.waited_for": cause}
    _Instruments().waits.record(seconds, labels)
    start = time.time_ns() - int(seconds * 1e9)
    attributes = {CONVERSATION: conversation, **labels}
    _Instruments().tracer.start_span("wait", attributes=attributes, start_time=start).end()
