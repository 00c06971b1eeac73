"""The LangChain adapter: `invoke`, `astream`, and an agent whose caller keeps the history."""

import threading
from collections import defaultdict

from idlecompact.testing import Conformance
from tests.conformance.monitored import Monitored, MonitoredHistory
from tests.langchain.rig import AnthropicRig, AsyncRig, DeepRig, GraphRig, Rig
from tests.providers import LACKS


class CallersHistory(Rig):
    """No checkpointer and no thread id."""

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


NO_STOP = {"stop": "a plain call cannot be cancelled from another thread"}


class TestInvoke(MonitoredHistory):
    host, lacks = Rig, NO_STOP


class TestAnthropic(MonitoredHistory):
    host, lacks = AnthropicRig, LACKS["anthropic"]


class TestStateGraph(MonitoredHistory):
    host, lacks = GraphRig, NO_STOP


class TestDeepAgent(Monitored):
    host = DeepRig


class TestAstream(Monitored):
    host = AsyncRig


class TestCallersHistory(Conformance):
    host = CallersHistory
