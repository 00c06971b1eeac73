"""A LangChain agent that compacts between turns. It runs offline: the models are scripted."""

from itertools import repeat

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langgraph.checkpoint.memory import InMemorySaver

from idlecompact.adapters.langchain import IdleCompact


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


model = Scripted(messages=repeat("A long answer. " * 400), profile={"max_input_tokens": 10_000})
summariser = Scripted(messages=repeat("The user asked some questions and got long answers."))

compact = IdleCompact(summariser, notify=print)
agent = compact.attach(create_agent(model, middleware=[compact], checkpointer=InMemorySaver()))

for number in range(1, 8):
    result = agent.invoke({"messages": f"Question {number}"}, {"configurable": {"thread_id": "chat"}})
    compact.settle()  # stands for the user's reading time; a real app need not wait
    print(f"Turn {number}: {len(result['messages'])} messages, starting {result['messages'][0].text[:30]!r}")

print(compact.status("chat"))
