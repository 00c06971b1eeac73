"""The OpenAI Agents adapter in the real runner, with a session for each conversation."""

import openai
from agents import Agent, OpenAIChatCompletionsModel, OpenAIProvider, RunConfig, SQLiteSession, function_tool

from idlecompact.adapters.openai_agents import IdleCompact
from tests.conformance.loop import Loop
from tests.conformance.monitored import MonitoredHistory
from tests.providers import LACKS, Server


class Host:
    """A model given as an object, on chat completions."""

    def __init__(self, world, **options):
        self.world, self.options, self.server, self.loop = world, options, Server(world), Loop()
        http = openai.DefaultAsyncHttpxClient(verify=False)  # loading the certificates takes long
        self.client = openai.AsyncOpenAI(
            base_url=f"{self.server.url}/v1", api_key="none", max_retries=0, http_client=http
        )
        self.config = RunConfig(
            model_provider=OpenAIProvider(openai_client=self.client), tracing_disabled=True
        )
        self.sessions = {name: SQLiteSession(name) for name in "ab"}
        self.stop = self.loop.stop
        self.build()

    def build(self):
        @function_tool
        async def work(key: str) -> str:
            return self.world.work(key)

        @function_tool
        async def todos(open: list[str]) -> str:
            self.idle.tasks(open)
            return "Noted."

        self.idle = IdleCompact(**self.world.options | self.options)
        self.agent = self.idle.attach(
            Agent("Worker", instructions="Be brief.", model=self.model(), tools=[work, todos])
        )

    def model(self):
        return OpenAIChatCompletionsModel("m", self.client)

    def turn(self, conversation, prompt, /, **more):
        if images := [{"type": "input_image", "image_url": url} for url in self.world.images(prompt)]:
            prompt = [{"role": "user", "content": [{"type": "input_text", "text": prompt}, *images]}]
        given = {"session": self.sessions[conversation], "window": self.world.window, "max_turns": None}
        return self.loop.run(conversation, self.run(prompt, **given | {"run_config": self.config} | more))

    async def run(self, prompt, **given):
        return await self.idle.run(self.agent, prompt, **given)

    def settle(self):
        assert self.idle.settle(timeout=60)

    def clear(self, conversation):
        self.loop.run(conversation, self.sessions[conversation].clear_session())

    def restart(self):
        self.idle.close()
        self.build()

    def close(self):
        self.idle.close()
        self.loop.close()
        self.server.close()
        for session in self.sessions.values():
            session.close()


class StreamingHost(Host):
    """A model given by name, on Responses."""

    def model(self):
        return "m"

    async def run(self, prompt, **given):
        async with self.idle.run_streamed(self.agent, prompt, **given) as result:
            async for _ in result.stream_events():
                pass
        return result


class TestChat(MonitoredHistory):
    host, lacks = Host, LACKS["chat"]


class TestStreamedResponses(MonitoredHistory):
    host, lacks = StreamingHost, LACKS["responses"]
