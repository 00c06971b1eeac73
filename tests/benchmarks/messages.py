"""The plain-list adapter's cost for a step, beside LangChain's `SummarizationMiddleware`.

The SDKs have no compaction of their own, so the peer is the check that LangChain's makes before each
model call, on the same history in its own message type, converted beforehand. Ours is all the CPU time of
a turn of six calls to a model that answers at once, divided by six. The two take turns; medians are shown.
"""

import time
from statistics import median

from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import convert_to_messages

from idlecompact.adapters.messages import IdleCompact, Written
from tests.benchmarks import workload
from tests.benchmarks.rows import row

CALLS = workload.STEPS + 1
TURNS = 6
WINDOW = 10**8


def step(shape, number):
    """A tool call and its result."""
    id, output = f"call_{number}", workload.filler(2000)
    if shape == "anthropic":
        call = {"type": "tool_use", "id": id, "name": "work", "input": {"n": number}}
        result = {"type": "tool_result", "tool_use_id": id, "content": output}
        return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    function = {"name": "work", "arguments": f'{{"n": {number}}}'}
    if shape == "responses":
        result = {"type": "function_call_output", "call_id": id, "output": output}
        return [{"type": "function_call", "call_id": id, **function}, result]
    call = {"id": id, "type": "function", "function": function}
    result = {"role": "tool", "tool_call_id": id, "content": output}
    return [{"role": "assistant", "content": "", "tool_calls": [call]}, result]


def past(shape, size):
    return [{"role": "user", "content": "go"}, *(m for n in range(size // 2) for m in step(shape, n))]


def timed(work):
    start = time.thread_time()
    work()
    return 1e6 * (time.thread_time() - start)


def costs(shape, size, summarised=False):
    """Microseconds a step: ours in a first turn on an unseen history, ours later, and the peer's."""
    messages, steps = past(shape, size - TURNS * CALLS), [step(shape, n) for n in range(CALLS)]
    given = {"input" if shape == "responses" else "messages": messages}

    def create(**arguments):
        tokens = 250 * len(arguments.get("input") or arguments["messages"])
        message, *_ = steps[0]
        if shape == "chat":
            return {"usage": {"prompt_tokens": tokens}, "choices": [{"message": message}]}
        return {"usage": {"input_tokens": tokens}, "output": [message], "content": message.get("content")}

    idle = IdleCompact(create, shape=shape, window=WINDOW, summariser=lambda _: Written("gist"))
    model = FakeListChatModel(responses=[""], profile={"max_input_tokens": WINDOW})
    peer = SummarizationMiddleware(model, trigger=("fraction", workload.THRESHOLD))
    state = {"messages": convert_to_messages(past("chat", size))}

    def turn():
        with idle.turn("a") as turn:
            messages.append({"role": "user", "content": "go"})
            for added in steps:
                turn.create(model="m", tools=idle.tools, **given)
                messages.extend(added)

    ours, theirs = [], []
    for _ in range(TURNS):
        ours.append(timed(turn) / CALLS)
        theirs.append(timed(lambda: peer.before_model(state, None)))
        if summarised and len(ours) == 1:
            idle.request("a")
            idle.settle()
    return ours[0], median(ours[1:]), median(theirs)


def measure():
    rows = []
    for shape in ("chat", "responses", "anthropic"):
        for size, target in workload.STEP_TARGETS.items():
            first, later, peer = costs(shape, size)
            rows.append(row(f"µs a step at {size:,} messages, {shape}", later, peer, target))
        rows.append(row(f"the same in a first turn on {size:,} unseen messages", first, peer))
    rows.append(row("the same on a full log of 1,000 that has a summary", *costs("chat", 1000, True)[1:]))
    return rows
