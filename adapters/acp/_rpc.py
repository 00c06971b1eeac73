"""JSON-RPC lines. The standard `json` takes the lone surrogates that agents in JavaScript write."""

import json
import uuid
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
Write = Callable[[bytes], object]

_OURS = f"idlecompact-{uuid.uuid4().hex[:8]}-"  # another proxy in the chain has its own


def parse(line: bytes) -> Json:
    """The message, or an empty one for a line that is only to be passed on."""
    try:
        return part(json.loads(line))
    except (ValueError, RecursionError):
        return {}


def part(value: object, *path: str) -> Json:
    """The object at `path`, or an empty one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def line_of(**message: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode() + b"\n"


def new_id() -> str:
    return _OURS + uuid.uuid4().hex


def replies_to_us(message: Json) -> bool:
    return "method" not in message and str(message.get("id")).startswith(_OURS)
