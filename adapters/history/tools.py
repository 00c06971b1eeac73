"""The two tools that the model is given, for a host that takes a JSON schema and returns text."""

from functools import partial
from typing import Any, NamedTuple

import orjson

from idlecompact.adapters import texts
from idlecompact.adapters.history.conversation import Conversation
from idlecompact.adapters.history.view import READ_TOOL
from idlecompact.fsm.policy import Language

NAMES = "compact_now", READ_TOOL


class Spec(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]


def specs(language: Language) -> list[Spec]:
    say = partial(texts.say, language)
    note = {"note": {"type": "string", "description": say("note_description")}}
    place = {
        "id": {"type": "string", "description": say("read_id")},
        "page": {"type": "integer", "description": say("read_page")},
    }
    return [
        Spec("compact_now", say("tool_description"), {"type": "object", "properties": note}),
        Spec(READ_TOOL, say("read_description"), {"type": "object", "properties": place, "required": ["id"]}),
    ]


def use(conversation: Conversation[Any], name: str, arguments: object) -> str:
    """Run one. `arguments` are JSON or a string of it. A mistake in them is told to the model, not raised."""
    try:
        given = (orjson.loads(arguments) if arguments and isinstance(arguments, str) else arguments) or {}
        if not isinstance(given, dict):
            raise TypeError("the arguments must be an object")
        if name == READ_TOOL:
            return conversation.read_back(str(given.get("id")), int(given.get("page") or 1))
        return orjson.dumps(conversation.driver.compact_now(given.get("note") or None)).decode()
    except (TypeError, ValueError) as error:
        return f"{type(error).__name__}: {error}"
