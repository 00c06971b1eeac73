"""A Pydantic AI agent that compacts between turns. The models are scripted, so it needs no key."""

import os

from pydantic_ai import Agent
from pydantic_ai.messages import CompactionPart, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai_harness.compaction import SummarizingCompaction
from pydantic_ai_harness.planning import InMemoryPlanStore, Planning

from idlecompact.adapters.pydantic_ai import IdleCompact

os.environ.update(PYDANTIC_AI_NO_VERSION_CHECK="1", PYDANTIC_AI_NO_BANNER="1")  # stay offline

SCRIPT = {
    "Plan a review.": ToolCallPart("write_plan", {"items": [{"content": "Review the code"}]}),
    "Read parser.py.": ToolCallPart("read", {"name": "parser.py"}),
    "Read lexer.py.": ToolCallPart("read", {"name": "lexer.py"}),
    "Read main.py.": ToolCallPart("read", {"name": "main.py"}),
    "Finish.": ToolCallPart("write_plan", {"items": [{"content": "Review the code", "status": "completed"}]}),
    "What do you remember?": TextPart("I reviewed three files."),
}


def scripted(messages, info):
    last = messages[-1].parts[0]
    return ModelResponse([TextPart("Done.") if isinstance(last, ToolReturnPart) else SCRIPT[last.content]])


def confirm(question):
    print(f"  [question] {question} yes")
    return True


model = FunctionModel(scripted, profile={"context_window": 32_000})
summary_model = FunctionModel(lambda *_: ModelResponse([TextPart("Reviewed the parser, lexer and main.")]))

idle = IdleCompact(
    SummarizingCompaction(summary_model),
    notify=lambda notice: print(f"  [notice] {notice}"),
    confirm=confirm,
)
agent = Agent(model, capabilities=[Planning(store=InMemoryPlanStore()), idle])


@agent.tool_plain
def read(name: str) -> str:
    return "def " * 8200


history = []
for prompt in SCRIPT:
    print(f"> {prompt}")
    result = agent.run_sync(prompt, message_history=history)
    history = result.all_messages()
    idle.settle()  # only to keep this printout in order: the next run would wait by itself
    compacted = isinstance(history[0].parts[0], CompactionPart)
    print(f"{result.output} ({'summary + ' * compacted}{len(history) - compacted} messages)")
