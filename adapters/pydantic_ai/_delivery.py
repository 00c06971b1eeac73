"""Has the host put a summary into the run's history, so that `all_messages()` and its records show it."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

from attrs import frozen
from pydantic_ai import RunContext
from pydantic_ai import messages as m
from pydantic_ai.capabilities import CompactionResult

from idlecompact.adapters.history.memory import Summary
from idlecompact.adapters.pydantic_ai._dialect import NAME, Message


@frozen
class Delivery:
    """The host compacts after our request has been prepared, and checks that a tail stays as it was."""

    summary: Summary
    replaced: list[Message]  # the start of the request, as it was without the summary
    head: list[Message]  # what is sent in its place

    def result(self, ctx: RunContext[Any], given: list[Message]) -> CompactionResult:
        """`given` is the request, less anything that a capability added to this request alone."""
        last = self.replaced[-1] if self.replaced else None
        cut = next((i + 1 for i, message in enumerate(given) if message is last), len(self.replaced))
        at = next(i for i, message in enumerate(self.head) if _holds(message, self.summary))
        part = m.CompactionPart(self.summary.text)
        # If it replaces some of this run's messages, `new_messages()` must hold it in their place.
        run_id = ctx.run_id if last and last.run_id == ctx.run_id else None
        head = [
            *_standing_prompt(given),
            m.ModelRequest([part], run_id=run_id, conversation_id=ctx.conversation_id),
            *map(_without_notice, self.head[at + 1 :]),
        ]
        return CompactionResult(
            messages=head + given[cut:],
            part=part,
            handler=NAME,
            kept_from=len(head),
            metadata={"usage": dict(self.summary.usage)},
        )


def _holds(message: Message, summary: Summary) -> bool:
    return any(isinstance(part, m.CompactionPart) and part.content == summary.text for part in message.parts)


def _standing_prompt(messages: list[Message]) -> list[Message]:
    """The system prompt that the history opens with, which must stay ahead of a summary."""
    parts = (part for message in messages for part in message.parts)
    leading: list[Any] = list(
        takewhile(lambda p: isinstance(p, m.SystemPromptPart) and p.scope != "request", parts)
    )
    first = messages[0]
    return [replace(first, parts=leading)] if leading and isinstance(first, m.ModelRequest) else []


def _without_notice(message: Message) -> Message:
    """A kept prompt as the user wrote it."""
    assert isinstance(message, m.ModelRequest)
    parts = list(message.parts)
    for index, part in enumerate(parts):
        match part:
            case m.UserPromptPart(content=[*said, m.TextContent(metadata=mark)]) if mark == NAME:
                parts[index] = replace(part, content=said)
    return replace(message, parts=parts)
