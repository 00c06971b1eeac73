"""Pydantic AI's own models, with their SDKs' real clients, pointed at a loopback provider."""

from pydantic_ai import Agent, BinaryContent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.ollama import OllamaProvider
from pydantic_ai.providers.openai import OpenAIProvider

from idlecompact.adapters.pydantic_ai import IdleCompact
from tests.providers import Server

KINDS = {
    "chat": (OpenAIChatModel, OpenAIProvider, "/v1"),
    "responses": (OpenAIResponsesModel, OpenAIProvider, "/v1"),
    "anthropic": (AnthropicModel, AnthropicProvider, ""),
    "ollama": (OllamaModel, OllamaProvider, "/v1"),
}


def serve(world):
    return Server(world, todos=lambda open: ("write_plan", {"items": [{"content": todo} for todo in open]}))


def model(server, kind, **settings):
    base, provider, path = KINDS[kind]
    provider = provider(base_url=server.url + path, api_key="key")
    provider.client.max_retries = 0
    if kind == "anthropic":  # which has no default for a model that it does not know
        settings.setdefault("max_tokens", 1000)

    class Model(base):
        context_window = property(lambda _: server.world.window)

    profile = {"openai_supports_encrypted_reasoning_content": kind == "responses"}
    return Model(server.model, provider=provider, profile=profile, settings=settings)


def build(world, model, *others, summarizer=None, **options):
    idle = IdleCompact(summarizer, **world.options | options)
    agent = Agent(model, system_prompt="Be brief.", capabilities=[*others, idle])

    @agent.tool_plain
    async def work(key: str) -> str:
        return world.work(key)

    return agent, idle


def content(world, prompt):
    images = [BinaryContent.from_data_uri(url) for url in world.images(prompt)]
    return [prompt, *images] if images else prompt
