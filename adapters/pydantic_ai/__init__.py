"""The adapter for Pydantic AI: `Agent(model, capabilities=[IdleCompact()])`."""

from importlib.util import find_spec

if not (find_spec("pydantic_ai") and find_spec("pydantic_ai_harness")):
    raise ImportError("this adapter needs the pydantic-ai extra: install idlecompact[pydantic-ai]")

from idlecompact.adapters.pydantic_ai._capability import IdleCompact
from idlecompact.adapters.pydantic_ai._stream import IdleCompactEvent

__all__ = ["IdleCompact", "IdleCompactEvent"]
