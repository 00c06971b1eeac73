import logging
from contextlib import ExitStack

import pytest

from idlecompact.testing import Step, World
from idlecompact.testing.world import SUMMARY
from tests.pydantic_ai import clients
from tests.pydantic_ai.scripted import build


class Chat:
    """The ordinary loop: each run is given `all_messages()` of the one before, and no id."""

    def __init__(self, world, agent, idle, name="a"):
        self.world, self.agent, self.idle, self.name = world, agent, idle, name
        self.history = []

    def send(self, *steps, **given):
        if "conversation" not in given:
            given.setdefault("message_history", self.history)
        result = self.agent.run_sync(self.world.prompt(self.name, steps or [Step()]), **given)
        self.history, self.id = result.all_messages(), result.conversation_id
        return result

    def say(self, *steps, **given):
        result = self.send(*steps, **given)
        assert self.idle.settle(timeout=60)
        return result

    def fill(self):
        """Three turns, the last of which crosses the threshold."""
        for size in (40, 72, 77):
            result = self.say(Step(size - 1, "work"), Step(size))
        return result

    @property
    def saw_summary(self):
        return SUMMARY in self.world.requests[-1]


@pytest.fixture
def world(caplog):
    """After the test, no message may have been lost and no failure of ours swallowed."""
    yield (world := World())
    world.may_finish.set()
    assert world.faults == []
    ours = [record for record in caplog.get_records("call") if record.name == "idlecompact"]
    assert [record.exc_info for record in ours if record.levelno >= logging.ERROR] == []


@pytest.fixture
def start(world):
    chats = []

    def start(*others, **options):
        chats.append(Chat(world, *build(world, *others, **options)))
        return chats[-1]

    yield start
    for chat in chats:
        chat.idle.close()


@pytest.fixture
def chat(start):
    return start()


@pytest.fixture
def server(world):
    with clients.serve(world) as server:
        yield server


@pytest.fixture
def connect(world, server):
    """Like `start`, through a real client."""

    def connect(kind, *others, summarizer=None, **settings):
        model = clients.model(server, kind, **settings) if isinstance(kind, str) else kind
        chat = Chat(world, *clients.build(world, model, *others, summarizer=summarizer))
        chats.callback(chat.idle.close)
        return chat

    with ExitStack() as chats:
        yield connect
