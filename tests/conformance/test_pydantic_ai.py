"""The Pydantic AI adapter in a real agent, with an app that keeps each conversation's history."""

import asyncio
import threading
from collections import defaultdict

from pydantic_ai import capture_run_messages
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai_harness.planning import InMemoryPlanStore, Planning

from tests.conformance.monitored import Monitored
from tests.pydantic_ai.scripted import build


class SyncHost:
    """`run_sync`, with the history in memory."""

    observed = True

    def __init__(self, world):
        self.world = world
        self.histories, self.locks = defaultdict(list), defaultdict(threading.Lock)
        plans = defaultdict(InMemoryPlanStore)
        self.planning = Planning(store_resolver=lambda ctx: plans[ctx.conversation_id])
        self.agent, self.idle = build(world, self.planning, observed=self.observed)

    def turn(self, conversation, prompt):
        # The caller owns the history, so it must hand over one turn at a time.
        with self.locks[conversation], capture_run_messages() as messages:
            try:
                self.run(prompt, message_history=self.histories[conversation], conversation_id=conversation)
            finally:
                self.histories[conversation] = self.store(messages)

    def run(self, prompt, **given):
        self.agent.run_sync(prompt, **given)

    def store(self, messages):
        return messages

    def settle(self):
        assert self.idle.settle(timeout=60)

    def clear(self, conversation):
        self.histories[conversation] = []

    def restart(self):
        self.idle.close()
        self.agent, self.idle = build(self.world, self.planning, observed=self.observed)

    def close(self):
        self.idle.close()


class StreamingHost(SyncHost):
    """A stream on a new event loop for each turn, with the history kept as JSON."""

    observed = False  # the driver then holds readings back, as it does for most users

    def run(self, prompt, **given):
        async def stream():
            async with self.agent.run_stream_events(prompt, **given) as events:
                async for _ in events:
                    pass

        asyncio.run(stream())

    def store(self, messages):
        return ModelMessagesTypeAdapter.validate_json(ModelMessagesTypeAdapter.dump_json(messages))


class TestSync(Monitored):
    host = SyncHost


class TestStreaming(Monitored):
    host = StreamingHost
