"""Every private name of the SDK that the adapter uses."""

import copy
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from agents import Agent, Handoff, Model, OpenAIChatCompletionsModel

_FETCHERS = "_fetch_chat_response", "_fetch_response"  # of AnyLLMModel; of LitellmModel and OpenAI's

if not (hasattr(OpenAIChatCompletionsModel, _FETCHERS[1]) and hasattr(Handoff, "_agent_ref")):
    raise ImportError(f"idlecompact does not work with openai-agents {version('openai-agents')}; upgrade it")


def target(handoff: Agent[Any] | Handoff[Any, Any]) -> object:
    """The agent that a handoff leads to, if it was made from one."""
    if isinstance(handoff, Handoff):
        return handoff._agent_ref and handoff._agent_ref()
    return handoff


def telling_finish(model: Model, tell: Callable[[str], object]) -> Model:
    """A copy that tells why a chat completion ended. The SDK passes one that was cut off for a whole one."""
    name = next((name for name in _FETCHERS if hasattr(model, name)), None)
    if not name:
        return model

    async def fetch(*arguments: Any, **keywords: Any) -> Any:
        response = await getattr(model, name)(*arguments, **keywords)
        for choice in getattr(response, "choices", None) or ():
            tell(choice.finish_reason)
        return response

    twin = copy.copy(model)
    setattr(twin, name, fetch)
    return twin
