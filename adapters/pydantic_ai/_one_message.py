"""Sends a summary and the prompt after it as one message, on the Chat Completions protocol.

There the host makes a message of the summary, of its own note on the summary, and of the prompt. Servers
whose chat template wants roles to alternate would refuse that, and so every later turn.
"""

from dataclasses import replace
from typing import Any

from pydantic_ai import messages as m
from pydantic_ai.models import Model, sendable_request_parts
from pydantic_ai.models.wrapper import WrapperModel


def wrap(model: Model) -> Model | None:
    inner = model
    while isinstance(inner, WrapperModel):
        inner = inner.wrapped
    # By name, because the class cannot be imported without the OpenAI SDK.
    return OneMessage(model) if any(c.__name__ == "OpenAIChatModel" for c in type(inner).__mro__) else None


class OneMessage(WrapperModel):
    def prepare_messages(
        self, messages: list[m.ModelMessage], *args: Any, **kwargs: Any
    ) -> list[m.ModelMessage]:
        prepared = super().prepare_messages(messages, *args, **kwargs)
        first = prepared[0]
        if isinstance(first, m.ModelResponse) or not any(
            isinstance(p, m.CompactionPart) for p in messages[0].parts
        ):
            return prepared
        parts: list[m.ModelRequestPart] = []
        content: list[m.UserContent] = []
        for part in sendable_request_parts(first.parts):
            if isinstance(part, m.UserPromptPart) or (content and isinstance(part, m.SystemPromptPart)):
                content += [part.content] if isinstance(part.content, str) else part.content
            else:
                parts.append(part)
        return [replace(first, parts=[*parts, m.UserPromptPart(content)]), *prepared[1:]]
