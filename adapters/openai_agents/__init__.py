"""The adapter for the OpenAI Agents SDK, with any provider. See docs/openai-agents.md."""

from importlib.util import find_spec

if not find_spec("agents"):
    raise ImportError("this adapter needs the openai-agents extra: install idlecompact[openai-agents]")

from idlecompact.adapters.openai_agents._runner import IdleCompact

__all__ = ["IdleCompact"]
