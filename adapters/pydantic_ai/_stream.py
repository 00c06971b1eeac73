"""Puts warnings, questions and the status into a run's events, which the UI adapters pass on."""

from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from pydantic_ai import AgentRunResultEvent, CustomEvent
from pydantic_ai.ui import NativeEvent

from idlecompact.adapters.driver.callbacks import Notice, Question
from idlecompact.adapters.history.conversations import Conversations, contained
from idlecompact.adapters.pydantic_ai._dialect import NAME


@dataclass(kw_only=True)
class IdleCompactEvent(CustomEvent, name=NAME):
    """`news["type"]` is `warning`, `report`, `question` or `status`, and `news["text"]` is for the user."""

    news: dict[str, Any]

    def to_payload(self) -> dict[str, Any]:
        return self.news


async def announce(
    conversations: Conversations[Any], events: AsyncIterator[NativeEvent], conversation: str
) -> AsyncIterator[NativeEvent]:
    """A capability cannot emit these itself: the question comes once the run's stream has closed."""
    heard: deque[Notice | Question] = deque()
    try:
        with conversations.listen(conversation, heard.append):
            async for event in events:
                while heard:
                    yield IdleCompactEvent(news=heard.popleft().to_dict())
                if isinstance(event, AgentRunResultEvent):
                    with contained:
                        status = await conversations.astatus_data(conversation)
                        yield IdleCompactEvent(news=status | {"type": "status"})
                yield event
    finally:
        if close := getattr(events, "aclose", None):  # a reader that leaves must end the run
            await close()
