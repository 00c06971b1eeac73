"""Every name that Pydantic AI and its harness keep private and that we use."""

from contextlib import AsyncExitStack
from copy import copy
from importlib.metadata import version
from typing import Any

from pydantic_ai.models import Model

try:
    # Which of a run's settings, such as `openai_store=False`, must hold for the summary too.
    from pydantic_ai_harness._inherited_settings import (
        inherit_run_model_settings as inherit_run_model_settings,
    )
except ImportError as error:
    raise ImportError(
        f"idlecompact does not work with pydantic-ai-harness {version('pydantic-ai-harness')}: {error}. "
        "Upgrade idlecompact, or install pydantic-ai-harness 1.1"
    ) from error


async def with_new_client(model: Model, clients: AsyncExitStack) -> Model | None:
    """A copy with an HTTP client of its own, closed with `clients`. `None` for a model built otherwise."""
    provider: Any = copy(vars(model).get("_provider"))
    new_client = getattr(provider, "_http_client_factory", None)  # unset if the user brought the client
    if not new_client or "client" in vars(model) or not hasattr(provider.client, "with_options"):
        return None
    http_client = await clients.enter_async_context(new_client())
    provider._client = provider.client.with_options(http_client=http_client)
    provider._own_http_client = None
    double: Any = copy(model)
    double._provider = provider
    return double if provider.client is provider._client else None
