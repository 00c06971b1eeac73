"""The Pydantic AI adapter beside the host's own `CompactionThreshold`, in real runs.

Cost of a step: one agent has both, so they meet the same histories at the same moments. Each side's figure
is the CPU time in its hooks, as a median over turns of six model calls. Ours includes the turn's start and
end, and its tools.

Waiting: each side holds the conversations of `workload`, with the same scripted summariser and threshold.
"""

import asyncio
import time
from collections import Counter
from statistics import median

from pydantic_ai import Agent
from pydantic_ai.capabilities import CompactionThreshold
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.toolsets import WrapperToolset
from pydantic_ai.usage import RequestUsage
from pydantic_ai_harness.compaction import SummarizingCompaction

from idlecompact.adapters.pydantic_ai import IdleCompact
from tests.benchmarks import workload
from tests.benchmarks.rows import row
from tests.pydantic_ai.scripted import Scripted, texts

TURN = 2 * (workload.STEPS + 1)  # messages


class Stopwatch(Counter):
    """CPU seconds of this thread, by name. No hook that it times waits for anything."""

    def around(self, name, hook):
        async def timed(*args, **kwargs):
            start = time.thread_time()
            result = await hook(*args, **kwargs)
            self[name] += time.thread_time() - start
            return result

        return timed


def timed_agent(watch):
    class Tools(WrapperToolset):
        async def get_tools(self, ctx):
            return await watch.around("ours", self.wrapped.get_tools)(ctx)

    class Ours(IdleCompact):
        prepare_model_request = watch.around("ours", IdleCompact.prepare_model_request)
        after_model_request = watch.around("ours", IdleCompact.after_model_request)

        def get_toolset(self):
            return Tools(super().get_toolset())

        async def wrap_run(self, ctx, *, handler):
            start = time.thread_time()

            async def untimed():
                nonlocal start
                watch["ours"] += time.thread_time() - start
                result = await handler()
                start = time.thread_time()
                return result

            result = await super().wrap_run(ctx, handler=untimed)
            watch["ours"] += time.thread_time() - start
            return result

    class Peer(CompactionThreshold):
        prepare_model_request = watch.around("peer", CompactionThreshold.prepare_model_request)

    async def reply(messages):
        watch["steps"] += 1
        part = ToolCallPart("work", {}) if watch["steps"] % (workload.STEPS + 1) else TextPart("done")
        return ModelResponse([part], usage=RequestUsage(input_tokens=250 * len(messages), output_tokens=10))

    agent = Agent(Scripted(reply, lambda: 10**8), capabilities=[Peer(), Ours()])

    @agent.tool_plain
    async def work() -> str:
        return workload.filler(2000)

    return agent


def past(messages):
    history = [ModelRequest.user_text_prompt("go")]
    for number in range(messages // 2 - 1):
        usage = RequestUsage(input_tokens=500 * number + 1)
        history.append(ModelResponse([ToolCallPart("work", {}, str(number))], usage=usage))
        history.append(ModelRequest([ToolReturnPart("work", workload.filler(2000), str(number))]))
    return [*history, ModelResponse([TextPart("done")])]


async def step_costs(messages):
    """Microseconds a step for each turn: a conversation's first in this process, and the later ones."""
    watch, first, later = Stopwatch(), [], []
    agent = timed_agent(watch)
    for _ in range(2 if messages > 1000 else 8):
        history = past(messages - 2 * TURN)
        for turns in (first, later, later, later):
            watch.clear()
            history = (await agent.run("go", message_history=history)).all_messages()
            turns.append([1e6 * watch[name] / watch["steps"] for name in ("ours", "peer")])
    return [list(map(median, zip(*turns, strict=True))) for turns in (first, later)]


def measure():
    rows, firsts = [], []
    for messages, target in workload.STEP_TARGETS.items():
        first, later = asyncio.run(step_costs(messages))
        rows.append(row(f"µs a step at {messages:,} messages", *later, target))
        firsts.append(row(f"the same in a first turn on {messages:,} unseen messages", *first))
    return rows + firsts


async def converse(seed, steps, ours):
    """Counts summariser calls inside a turn, the seconds that turns waited for one, and turns lost."""
    counts, outputs, turns, calls = Counter(), [], [], []

    async def reply(messages):
        size = workload.tokens("".join(texts(messages)))
        if size > workload.WINDOW:
            raise ModelContextWindowExceededError(model_name="scripted", message="too long")
        part = ToolCallPart("work", {}) if outputs else TextPart("done")
        return ModelResponse([part], usage=RequestUsage(input_tokens=size, output_tokens=5))

    async def summarise(messages):
        start = time.monotonic()
        await asyncio.sleep(workload.SUMMARISER_SECONDS)
        calls.append((start, time.monotonic()))
        return ModelResponse([TextPart(workload.SUMMARY)])

    def observe(before, event, after, actions):
        counts["rescues"] += any(getattr(action, "reason", None) == "rescue" for action in actions)

    summarizer = SummarizingCompaction(Scripted(summarise))
    idle = IdleCompact(summarizer, observer=observe)
    built_in = [CompactionThreshold(fraction=workload.THRESHOLD), summarizer]
    agent = Agent(Scripted(reply, lambda: workload.WINDOW), capabilities=[idle] if ours else built_in)

    @agent.tool_plain
    async def work() -> str:
        return outputs.pop(0)

    history = []
    for outputs[:] in workload.tool_outputs(seed, steps):
        start = time.monotonic()
        try:
            history = (await agent.run("go", message_history=history)).all_messages()
        except ModelContextWindowExceededError:
            counts["turns lost"] += 1
        turns.append((start, time.monotonic()))
        await asyncio.sleep(workload.READING_SECONDS)
    await idle.asettle()
    return workload.tally(counts, ours, turns, calls)


def side_by_side():
    async def seeds(steps, ours):
        return sum(await asyncio.gather(*(converse(seed, steps, ours) for seed in workload.SEEDS)), Counter())

    return workload.compare(lambda *run: asyncio.run(seeds(*run)))
