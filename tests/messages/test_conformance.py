from tests.conformance.monitored import MonitoredHistory
from tests.messages import loops
from tests.providers import LACKS

PLAIN = {"stop": "a plain call cannot be cancelled from another thread"}
UNSTREAMED = PLAIN | {"give-way": "a plain call that does not stream cannot be stopped"}


class TestChat(MonitoredHistory):
    host, lacks = loops.Chat, LACKS["chat"] | UNSTREAMED


class TestResponses(MonitoredHistory):
    host = loops.Responses
    lacks = LACKS["responses"] | PLAIN | {"give-way": "the loopback server holds back even the first event"}


class TestClaude(MonitoredHistory):
    host, lacks = loops.Claude, LACKS["anthropic"]


class TestOllama(MonitoredHistory):
    host, lacks = loops.Ollama, LACKS["ollama"] | UNSTREAMED
