"""The adapter for LangChain's `create_agent` and LangGraph's checkpointers. See docs/langchain.md."""

from importlib.util import find_spec

if not (find_spec("langchain") and find_spec("langgraph")):
    raise ImportError("this adapter needs the langchain extra: install idlecompact[langchain]")

from idlecompact.adapters.langchain._middleware import IdleCompact

__all__ = ["IdleCompact"]
