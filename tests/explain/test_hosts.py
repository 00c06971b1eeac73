"""The journals that real hosts write can be replayed and simulated."""

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from idlecompact.adapters.langchain import IdleCompact as Middleware
from idlecompact.adapters.pydantic_ai import IdleCompact
from idlecompact.explain import sources
from idlecompact.explain.replay import replay
from tests.dsh.model import Reply
from tests.dsh.rig import OVER, SMALL, Dsh, work


def read(path):
    result = replay(path)
    assert (result.differing, result.bad_lines) == ([], [])
    assert "secret" not in path.read_text(encoding="utf-8")
    (replayed,), (conversation,) = result.conversations.values(), sources.load([path], print)
    return replayed.counts(), conversation


def test_dsh(path):
    with Dsh(path.parent, row={"journal": str(path)}) as dsh:
        chat = dsh.chat()
        chat.turn("a secret prompt", work(SMALL), work(OVER), Reply(OVER))
        chat.turn("two", work(SMALL), Reply(SMALL))
    counts, conversation = read(path)
    assert (counts["turn"], counts["compaction"], conversation.window) == (2, 1, 1_000_000)
    assert [round(sum(turn.growth), -3) for turn in conversation.turns] == [OVER - SMALL, 0]


def test_pydantic_ai(path):
    def answer(messages, info):
        usage = RequestUsage(input_tokens=1000 * len(messages), output_tokens=1)
        return ModelResponse([TextPart("a secret answer")], usage=usage)

    agent = Agent(FunctionModel(answer), capabilities=[IdleCompact(window=32_000, journal=path)])
    history = None
    for _ in range(3):
        history = agent.run_sync("a secret prompt", message_history=history).all_messages()
    counts, conversation = read(path)
    assert (counts["turn"], conversation.window) == (3, 32_000)
    assert [turn.growth for turn in conversation.turns] == [[0], [2000], [2000]]


def test_langchain(path):
    answers = (
        AIMessage("a secret", usage_metadata={"input_tokens": size, "output_tokens": 0, "total_tokens": size})
        for size in (1000, 3000, 5000)
    )

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    model = Model(messages=answers)
    middleware = Middleware(model, window=32_000, journal=path)
    agent = middleware.attach(create_agent(model, middleware=[middleware], checkpointer=InMemorySaver()))
    for _ in range(3):
        agent.invoke({"messages": ["a secret prompt"]}, {"configurable": {"thread_id": "a"}})
    counts, conversation = read(path)
    assert (counts["turn"], conversation.window) == (3, 32_000)
    assert [turn.growth for turn in conversation.turns] == [[0], [2000], [2000]]
