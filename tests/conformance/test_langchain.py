"""The LangChain adapter: `invoke`, `astream`, and an agent whose caller keeps the history."""

import threading
from collections import defaultdict

from idlecompact.testing import Conformance
from tests.conformance.monitored import Monitored
from tests.langchain.rig import AsyncRig, Rig


class CallersHistory(Rig):
    """No checkpointer and no thread id. No observer either, so the driver holds quiet readings back."""

    def __init__(self, world):
        super().__init__(world, saver=None, observer=None)
        self.histories, self.locks = defaultdict(list), defaultdict(threading.Lock)

    def run(self, input, config):
        name = config["configurable"]["thread_id"]
        with self.locks[name]:
            for state in self.agent.stream(
                {"messages": self.histories[name] + input["messages"]}, stream_mode="values"
            ):
                self.histories[name] = state["messages"]

    def clear(self, conversation):
        self.histories[conversation] = []


class TestInvoke(Monitored):
    host = Rig


class TestAstream(Monitored):
    host = AsyncRig


class TestCallersHistory(Conformance):
    host = CallersHistory
