"""Every private name of LangChain, LangGraph and deepagents that the adapter relies on."""

from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel

from idlecompact.fsm import InvalidInput

Graph = Pregel[Any, Any, Any, Any]

HIDDEN = "__pregel_"  # a config's keys with this prefix stay out of streams and checkpoints
DEEP_SUMMARISER = "SummarizationMiddleware"  # a middleware of this name takes the place of deepagents' own


def _private(package: str, module: str, name: str) -> Any:
    try:
        found: Any = import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
    except (ImportError, AttributeError) as error:
        why = f"idlecompact does not work with {package} {version(package)}, which has no {module}.{name}"
        raise ImportError(why) from error
    return found


# Those of langchain_core inherit from the run around them in another way.
ensure_config: Callable[..., RunnableConfig]
merge_configs: Callable[..., RunnableConfig]
ensure_config = _private("langgraph", "langgraph._internal._config", "ensure_config")
merge_configs = _private("langgraph", "langgraph._internal._config", "merge_configs")
CHECKPOINTER: str = _private("langgraph", "langgraph._internal._constants", "CONFIG_KEY_CHECKPOINTER")
_should_stream = _private("langchain-core", "langchain_core.language_models", "BaseChatModel._should_stream")


def can_stream(model: Any) -> bool:
    return bool(_should_stream(model, async_api=False, stream=True))


def path(namespace: str) -> list[str]:
    """The names of the nodes that a graph runs inside, which are the same from one run to the next."""
    return [part.partition(":")[0] for part in namespace.split("|") if part and not part.isdigit()]


def namespace_of_graph(namespace_of_node: str) -> str:
    return namespace_of_node.rpartition("|")[0]


def check_agent(graph: Graph, names: set[str]) -> None:
    """Refuse an agent that has no middleware of these names, or has deepagents' summariser too."""
    if "_summarization_event" in graph.channels:
        raise InvalidInput(
            f"this agent has a summariser of deepagents {version('deepagents')}, which loses messages beside "
            "another. With deepagents 0.7.58 or later, give create_deep_agent middleware=[this object] and "
            "no other summarisation middleware"
        )
    maker = (graph.config or {}).get("metadata", {}).get("ls_integration")
    ours = any(f"{name}.before_agent" in graph.nodes for name in names)
    if maker in ("langchain_create_agent", "deepagents") and not ours:
        raise InvalidInput("attach() takes the result of create_agent(..., middleware=[this object])")
