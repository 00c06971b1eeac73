"""A user's own loop on each real SDK, against the loopback providers."""

import json
from collections import defaultdict

import anthropic
import ollama
import openai

from idlecompact.adapters.messages import IdleCompact
from tests.conformance.loop import Loop
from tests.providers import Server

OWN = {
    "work": {"type": "object", "properties": {"key": {"type": "string"}}},
    "todos": {"type": "object", "properties": {"open": {"type": "array"}}},
}


class Host:
    """A subclass has the SDK's `function`, and its `prompt`, `take` (a response) and `result`."""

    history = "messages"
    stream = False

    def __init__(self, world, **options):
        self.world, self.server, self.options = world, Server(world), options
        self.histories, self.tools = defaultdict(list), []
        self.create = self.function()
        self.idle = IdleCompact(self.create, **world.options | options)

    def turn(self, conversation, prompt):
        with self.idle.turn(conversation, window=self.world.window) as turn:
            messages = self.begin(conversation, prompt)
            while True:
                response = turn.create(**self.arguments(messages))
                if not self.step(turn, messages, list(response) if self.stream else response):
                    return

    def begin(self, conversation, prompt):
        images = self.world.images(prompt)
        self.histories[conversation].append(self.prompt(prompt, images) if images else user(prompt))
        return self.histories[conversation]

    def arguments(self, messages):
        tools = [*(self.tool(name, schema) for name, schema in OWN.items()), *self.idle.tools]
        return {"model": self.server.model, self.history: messages, "tools": tools, "stream": self.stream}

    def step(self, turn, messages, response):
        said, calls = self.take(response)
        results = [turn.result(call) or self.result(call, self.run(turn, *asked)) for call, *asked in calls]
        messages += [*said, *self.gather(results)]
        return calls

    def run(self, turn, name, arguments):
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
        if name == "work":
            return self.world.work(arguments["key"])
        turn.tasks(arguments["open"])
        return "Noted."

    def gather(self, results):
        return results

    def settle(self):
        assert self.idle.settle(timeout=60)

    def clear(self, conversation):
        self.histories[conversation].clear()

    def restart(self):
        self.idle.close()
        self.idle = IdleCompact(self.create, **self.world.options | self.options)

    def close(self):
        self.idle.close()
        self.server.close()


def user(content):
    return {"role": "user", "content": content}


class Chat(Host):
    def function(self):
        return openai.OpenAI(
            base_url=f"{self.server.url}/v1", api_key="-", max_retries=0
        ).chat.completions.create

    def tool(self, name, schema):
        return {"type": "function", "function": {"name": name, "parameters": schema}}

    def prompt(self, text, images):
        parts = ({"type": "image_url", "image_url": {"url": url}} for url in images)
        return user([{"type": "text", "text": text}, *parts])

    def take(self, response):
        message = response.choices[0].message
        return [message], [(c, c.function.name, c.function.arguments) for c in message.tool_calls or ()]

    def result(self, call, text):
        return {"role": "tool", "tool_call_id": call.id, "content": text}


class Responses(Host):
    """It streams, and keeps the compacted form of its history."""

    history = "input"
    stream = True

    def function(self):
        return openai.OpenAI(base_url=f"{self.server.url}/v1", api_key="-", max_retries=0).responses.create

    def begin(self, conversation, prompt):
        self.histories[conversation] = self.idle.compacted(conversation, self.histories[conversation])
        return super().begin(conversation, prompt)

    def tool(self, name, schema):
        return {"type": "function", "name": name, "parameters": schema}

    def prompt(self, text, images):
        parts = ({"type": "input_image", "image_url": url} for url in images)
        return user([{"type": "input_text", "text": text}, *parts])

    def take(self, events):
        output = events[-1].response.output
        return output, [(item, item.name, item.arguments) for item in output if item.type == "function_call"]

    def result(self, call, text):
        return {"type": "function_call_output", "call_id": call.call_id, "output": text}


class Claude(Host):
    """It is async, so its turns and its summaries can be stopped."""

    def __init__(self, world, **options):
        self.loop = Loop()
        super().__init__(world, **options)

    def function(self):
        return anthropic.AsyncAnthropic(base_url=self.server.url, api_key="-", max_retries=0).messages.create

    def turn(self, conversation, prompt):
        async def run():
            async with self.idle.turn(conversation, window=self.world.window) as turn:
                messages = self.begin(conversation, prompt)
                while self.step(
                    turn, messages, await turn.create(**self.arguments(messages), max_tokens=500)
                ):
                    pass

        self.loop.run(conversation, run())

    def stop(self, conversation):
        self.loop.stop(conversation)

    def close(self):
        super().close()
        self.loop.close()

    def tool(self, name, schema):
        return {"name": name, "input_schema": schema}

    def prompt(self, text, images):
        sources = ({"type": "base64", "media_type": "image/png", "data": url.split(",")[1]} for url in images)
        return user([{"type": "text", "text": text}, *({"type": "image", "source": s} for s in sources)])

    def take(self, response):
        calls = [(block, block.name, block.input) for block in response.content if block.type == "tool_use"]
        return [{"role": "assistant", "content": response.content}], calls

    def result(self, call, text):
        return {"type": "tool_result", "tool_use_id": call.id, "content": text}

    def gather(self, results):
        return [user(results)] * bool(results)


class Ollama(Chat):
    def function(self):
        return ollama.Client(self.server.url).chat

    def prompt(self, text, images):
        return user(text) | {"images": [url.split(",")[1] for url in images]}

    def take(self, response):
        message = response.message
        return [message], [(c, c.function.name, c.function.arguments) for c in message.tool_calls or ()]

    def result(self, call, text):
        return {"role": "tool", "tool_name": call.function.name, "content": text}
