"""The LangChain adapter: plain and async, through a real client, in deepagents and in a hand-built graph."""

import threading
from collections import defaultdict

from idlecompact.testing import Conformance
from tests.conformance.monitored import Monitored, MonitoredHistory
from tests.langchain.rig import AnthropicRig, AsyncRig, DeepRig, GraphRig, Rig, Streamed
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


class Streaming(Rig):
    writer = Streamed


class TestInvoke(MonitoredHistory):
    host, lacks = Streaming, NO_STOP


class TestAnthropic(MonitoredHistory):
    host, lacks = AnthropicRig, LACKS["anthropic"]


class TestStateGraph(MonitoredHistory):
    host, lacks = GraphRig, NO_STOP | {"give-way": "its summariser does not stream"}


class TestDeepAgent(Monitored):
    host, lacks = DeepRig, {"tool-result": "deepagents moves so large a result to a file"}


class TestAstream(Monitored):
    host = AsyncRig


class TestCallersHistory(Conformance):
    host = CallersHistory
