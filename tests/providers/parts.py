"""What the protocols have in common."""

import json

from idlecompact.testing import Invalid


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content):
    return "\n".join(block["text"] for block in blocks(content) if "text" in block)


def only(thing, allowed):
    """Refuse a field that the provider does not know, such as an adapter's private mark."""
    if extra := thing.keys() - allowed.split():
        raise Invalid(f"{min(extra)}: Extra inputs are not permitted")


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def openai_error(message, status, too_long):
    kind = "server_error" if status == 500 else "invalid_request_error"
    code = "context_length_exceeded" if too_long else None
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
