"""The Pydantic AI adapter in a real agent with real clients, in each way that an app keeps history."""

import threading
from collections import defaultdict

import pytest
from pydantic_ai import capture_run_messages
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai_harness.planning import InMemoryPlanStore, Planning

from tests.conformance.loop import Loop
from tests.conformance.monitored import MonitoredHistory
from tests.providers import LACKS
from tests.pydantic_ai import clients

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated by its provider")


class Chat:
    """`run_sync`, and `all_messages()` kept in memory."""

    kind, settings = "chat", ()

    def __init__(self, world):
        self.world, self.server = world, clients.serve(world)
        self.histories, self.locks = defaultdict(list), defaultdict(threading.Lock)
        self.model = clients.model(self.server, self.kind, **dict(self.settings))
        plans = defaultdict(InMemoryPlanStore)
        self.planning = Planning(store_resolver=lambda ctx: plans[ctx.conversation_id], inject=False)
        self.agent, self.idle = clients.build(world, self.model, self.planning)

    def turn(self, conversation, prompt):
        # The caller owns the history, so it must hand over one turn at a time.
        with self.locks[conversation], capture_run_messages() as messages:
            try:
                self.agent.run_sync(**self.arguments(conversation, prompt))
            finally:
                self.histories[conversation] = messages

    def arguments(self, conversation, prompt):
        return {
            "user_prompt": clients.content(self.world, prompt),
            "message_history": self.histories[conversation],
            "conversation_id": conversation,
        }

    def settle(self):
        assert self.idle.settle(timeout=60)

    def clear(self, conversation):
        self.histories[conversation] = []

    def restart(self):
        self.idle.close()
        self.agent, self.idle = clients.build(self.world, self.model, self.planning)

    def close(self):
        self.idle.close()
        self.server.close()


class Responses(Chat):
    """A stream that chains to the server's history, and `all_messages()` kept as JSON."""

    kind, settings = "responses", (("openai_previous_response_id", "auto"),)

    def __init__(self, world):
        super().__init__(world)
        self.loop = Loop()
        self.stop = self.loop.stop

    def turn(self, conversation, prompt):
        async def drain(ctx, events):
            async for _ in events:
                pass

        async def run():
            with capture_run_messages() as messages:
                try:
                    await self.agent.run(**self.arguments(conversation, prompt), event_stream_handler=drain)
                finally:
                    self.histories[conversation] = self.keep(self.histories[conversation], messages)

        self.loop.run(conversation, run())

    def keep(self, history, messages):
        return ModelMessagesTypeAdapter.validate_json(ModelMessagesTypeAdapter.dump_json(messages))

    def close(self):
        super().close()
        self.loop.close()


class Claude(Responses):
    """A log that is only ever extended, as by `new_messages()`."""

    kind, settings = "anthropic", ()

    def keep(self, history, messages):
        run = messages[-1].run_id if messages else None
        new = next((i for i, message in enumerate(messages) if message.run_id == run), len(messages))
        return history + messages[new:]


class TestChat(MonitoredHistory):
    host, lacks = Chat, LACKS["chat"] | {"stop": "run_sync cannot be cancelled from another thread"}


class TestResponses(MonitoredHistory):
    host, lacks = Responses, LACKS["responses"]


class TestClaude(MonitoredHistory):
    host, lacks = Claude, LACKS["anthropic"]
