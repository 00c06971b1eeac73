"""The LangChain adapter beside the host's own `SummarizationMiddleware`, in real runs.

Cost per step: one agent has both middlewares, so they meet the same histories, and neither compacts. The
built-in's cost is the CPU time of its check. Ours is that of our hooks, of entering and leaving the turn,
and of reading and writing the record on the store's threads, over a turn of six model calls, divided by
six. Figures are medians. `InMemorySaver` is the checkpointer.

Side by side: the conversations of `workload`, with the built-in triggered at 75% and shown every message.
"""

import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from itertools import count
from statistics import median
from unittest.mock import patch

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel

from idlecompact.adapters.history.store.engine import SharedEngine
from idlecompact.adapters.langchain import IdleCompact
from tests.benchmarks import workload
from tests.benchmarks.rows import row
from tests.langchain.rig import Played, call, thread

TRIGGER = ("fraction", workload.THRESHOLD)
CALLS = workload.STEPS + 1  # of the model, in a turn


def reply(tokens, more):
    return AIMessage(
        "" if more else "done",
        tool_calls=[call("work")] * bool(more),
        usage_metadata={"input_tokens": tokens, "output_tokens": 5, "total_tokens": tokens + 5},
        response_metadata={"model_provider": "played"},  # or the host would not trust the usage
    )


class Stopwatch(Counter):
    """CPU seconds of the calling thread, by name."""

    def around(self, name, function, sign=1):
        def timed(*args, **kwargs):
            start = time.thread_time()
            result = function(*args, **kwargs)
            self[name] += sign * (time.thread_time() - start)
            return result

        return wraps(function, updated=())(timed)


def working_agent(middleware, saver):
    """Each of its turns is six model calls. `middleware(model)` gives a list, with ours last if at all."""
    calls = count(1)

    @tool
    def work() -> str:
        """Do some work."""
        return workload.filler(2000)

    model = Played(
        play=lambda messages: reply(250 * len(messages), next(calls) % CALLS),
        profile={"max_input_tokens": 10**8},
    )
    used = middleware(model)
    agent = create_agent(model, [work], middleware=used, checkpointer=saver)
    return used[-1].attach(agent) if isinstance(used[-1], IdleCompact) else agent


def timed_agent(watch, saver):
    class Ours(IdleCompact):
        before_agent = watch.around("ours", IdleCompact.before_agent)

        def wrap_model_call(self, request, handler):
            return watch.around("ours", super().wrap_model_call)(request, watch.around("ours", handler, -1))

    class Peer(SummarizationMiddleware):
        before_model = watch.around("peer", SummarizationMiddleware.before_model)

    return working_agent(
        lambda model: [Peer(model, trigger=TRIGGER), Ours(Played(play=lambda _: "Work."))], saver
    )


def timed_turn(watch, agent, input, **options):
    """Ours is the time of the attached graph's stream, less that of the plain graph's inside it."""
    stream = Pregel.stream

    def plain(*args, **kwargs):
        yield from watch.around("ours", list, -1)(stream(*args, **kwargs))

    with (
        patch.object(Pregel, "stream", plain),
        patch.object(SharedEngine, "_run", watch.around("store", SharedEngine._run)),
    ):
        return watch.around("ours", list)(agent.stream(input, stream_mode="values", **options))[-1]


def past(messages):
    history = [HumanMessage("go", id=uuid.uuid4().hex)]
    for number in range(messages // 2 - 1):
        history.append(step := reply(500 * number + 1, more=True))
        history.append(ToolMessage(workload.filler(2000), tool_call_id=step.tool_calls[0]["id"]))
    return [*history, reply(250 * messages, more=False)]


def step_costs(messages, saver, summarised=False):
    """Median microseconds a step, ours and the host's: in a conversation's first turn here, and later."""
    watch, first, later = Stopwatch(), [], []
    agent = timed_agent(watch, saver)
    for name in map(str, range(2 if messages > 1000 else 8)):
        history = past(messages - 5 * CALLS)
        stored = {"config": thread(name), "durability": "exit"} if saver else {}  # spares the host's writes
        if summarised:
            agent.invoke({"messages": [*past(10), "go"]}, **stored)
            assert agent.idlecompact.request(name)["ok"]
            agent.idlecompact.settle()
        for turns in (first, later, later, later):
            watch.clear()
            result = timed_turn(watch, agent, {"messages": [*history, HumanMessage("go")]}, **stored)
            history = [] if saver else result["messages"]
            turns.append([1e6 * each / CALLS for each in (watch["ours"] + watch["store"], watch["peer"])])
    return [list(map(median, zip(*turns, strict=True))) for turns in (first, later)]


def whole_steps(messages):
    """The process's CPU microseconds for a whole step. It shows what the hooks cost the host to call."""
    kinds = lambda m: [IdleCompact(m)], lambda m: [SummarizationMiddleware(m, trigger=TRIGGER)]
    agents, costs = [working_agent(kind, InMemorySaver()) for kind in kinds], ([], [])
    for name in map(str, range(9)):
        for agent, cost in zip(agents, costs, strict=True):
            agent.invoke({"messages": [*past(messages - 3 * CALLS), "go"]}, thread(name))
            start = time.process_time()
            agent.invoke({"messages": "go"}, thread(name))
            cost.append(1e6 * (time.process_time() - start) / CALLS)
    return map(median, costs)


def measure():
    """All our work in a turn of six model calls, divided by six."""
    rows, stored, firsts = [], [], []
    for messages, target in workload.STEP_TARGETS.items():
        first, later = step_costs(messages, None)
        rows.append(row(f"µs a step at {messages:,} messages", *later, target))
        firsts.append(row(f"the same in a first turn on {messages:,} unseen messages", *first))
        _, later = step_costs(messages, InMemorySaver())
        stored.append(row(f"the same at {messages:,} messages with a checkpointer", *later, target))
    _, later = step_costs(1000, InMemorySaver(), summarised=True)
    stored.append(row("the same at 1,000 messages after a summary", *later, workload.STEP_TARGETS[1000]))
    whole = row("µs for the agent's whole step at 100 messages with a checkpointer", *whole_steps(100))
    return [*rows, *stored, *firsts, whole]


def converse(seed, steps, ours):
    """Counts compactions inside a turn, the seconds that turns waited for a summariser, and turns lost."""
    counts, outputs, turns, calls = Counter(), [], [], []

    def respond(messages):
        size = workload.tokens("".join(message.text for message in messages))
        if size > workload.WINDOW:
            raise ContextOverflowError("too long")
        return reply(size, outputs)

    def summarise(messages):
        start = time.monotonic()
        time.sleep(workload.SUMMARISER_SECONDS)
        calls.append((start, time.monotonic()))
        return workload.SUMMARY

    def observe(before, event, after, actions):
        counts["rescues"] += any(getattr(action, "reason", None) == "rescue" for action in actions)

    @tool
    def work() -> str:
        """Do some work."""
        return outputs.pop(0)

    model, summariser = (
        Played(play=respond, profile={"max_input_tokens": workload.WINDOW}),
        Played(play=summarise),
    )
    idle = IdleCompact(summariser, observer=observe)
    built_in = SummarizationMiddleware(
        model, summarizer=summariser, trigger=TRIGGER, trim_tokens_to_summarize=None
    )
    agent = create_agent(model, [work], middleware=[idle if ours else built_in], checkpointer=InMemorySaver())
    agent = idle.attach(agent) if ours else agent
    for outputs[:] in workload.tool_outputs(seed, steps):
        start = time.monotonic()
        try:
            agent.invoke({"messages": "go"}, thread(), durability="exit")
        except ContextOverflowError:
            counts["turns lost"] += 1
        turns.append((start, time.monotonic()))
        time.sleep(workload.READING_SECONDS)
    idle.settle()
    return workload.tally(counts, ours, turns, calls)


def side_by_side():
    def seeds(steps, ours):
        with ThreadPoolExecutor(len(workload.SEEDS)) as threads:
            return sum(threads.map(lambda seed: converse(seed, steps, ours), workload.SEEDS), Counter())

    return workload.compare(seeds)
