"""The OpenAI Agents adapter.

`measure`: the CPU time of a step, with the adapter and without. A turn of five tool calls runs on a
session of so many items, through the real client, whose transport answers at once. The two sides take
turns, and each figure is a median.

`side_by_side`: half the shared workload's turns, through the SDK and through the plain-list adapter,
with one scripted provider that refuses a request over the window. The SDK itself cannot compact for
most providers.
"""

import asyncio
import json
import time
from collections import Counter
from itertools import count
from statistics import median

import httpx2
import openai
from agents import Agent, Model, ModelResponse, OpenAIResponsesModel, RunConfig, Runner, SQLiteSession, Usage
from agents import function_tool as tool
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage

from idlecompact import Policy, fsm
from idlecompact.adapters import messages, openai_agents
from tests.benchmarks import workload
from tests.benchmarks.rows import row

OPTIONS = {"run_config": RunConfig(tracing_disabled=True), "max_turns": None}
IDS = count()


def answer(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "type": "message",
        "id": f"msg_{next(IDS)}",
        "role": "assistant",
        "status": "completed",
        "content": content,
    }


class Provider:
    """Calls `work` until this turn's outputs are used up. A request with no tools is for a summary."""

    def __init__(self, window=None):
        self.window, self.outputs = window, []

    def respond(self, input, tools):
        size = workload.tokens(
            "".join(str(item.get("output") or item.get("content") or "") for item in input)
        )
        if self.window and size > self.window:
            raise RuntimeError(f"This model's maximum context length is {self.window} tokens")
        call = {"type": "function_call", "call_id": f"call_{next(IDS)}", "name": "work", "arguments": "{}"}
        item = answer(workload.SUMMARY) if not tools else call if self.outputs else answer("Done.")
        return {"id": "resp", "status": "completed", "output": [item], "usage": usage(size)}

    def tool(self):
        async def work() -> str:
            return self.outputs.pop(0)

        return tool(work)


def usage(size):
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    return {"input_tokens": size, "output_tokens": 1, "total_tokens": size + 1} | details


async def stepper(items, ours):
    provider, session = Provider(), SQLiteSession("chat")

    def serve(request):
        body = json.loads(request.content)
        return httpx2.Response(200, json=provider.respond(body["input"], body["tools"]))

    client = openai.AsyncOpenAI(
        api_key="none", http_client=httpx2.AsyncClient(transport=httpx2.MockTransport(serve))
    )
    agent = Agent("Worker", model=OpenAIResponsesModel("m", client), tools=[provider.tool()])
    runner = openai_agents.IdleCompact(window=10**7) if ours else Runner
    if ours:
        runner.attach(agent)
    for n in range(items // 2):
        await session.add_items([{"role": "user", "content": f"{n} {workload.filler(400)}"}, answer("Done.")])

    async def step():
        provider.outputs = [workload.filler(2000)] * workload.STEPS
        start = time.process_time()
        await runner.run(agent, "Go on.", session=session, **OPTIONS)
        spent = time.process_time() - start
        for _ in range(2 * workload.STEPS + 2):  # so that each turn starts from as many items
            await session.pop_item()
        return spent / (workload.STEPS + 1) * 1000

    return step


def measure():
    async def both(items, turns):
        steps = [await stepper(items, ours) for ours in (True, False)]
        times = {step: [] for step in steps}
        for turn in range(turns):
            for step in steps[:: 1 if turn % 2 else -1]:
                times[step].append(await step())
        return row(f"ms a step from {items:,} items", *map(median, times.values()), "at most 1.05")

    return [asyncio.run(both(*size)) for size in ((10, 41), (100, 41), (1000, 7))]


class Scripted(Model):
    def __init__(self, provider):
        self.provider = provider

    async def get_response(self, system_instructions, input, model_settings, tools, *_, **__):
        reply = self.provider.respond(input, tools)
        [item] = reply["output"]
        kind = ResponseOutputMessage if item["type"] == "message" else ResponseFunctionToolCall
        return ModelResponse([kind(**item)], Usage(1, reply["usage"]["input_tokens"]), None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


def agents_host(provider, options):
    idle, session = openai_agents.IdleCompact(**options), SQLiteSession("chat")
    agent = idle.attach(Agent("Worker", model=Scripted(provider), tools=[provider.tool()]))
    return idle, lambda prompt: idle.run(agent, prompt, session=session, **OPTIONS)


def list_host(provider, options):
    async def create(model, input, tools=()):
        return provider.respond(input, tools)

    async def run(prompt):
        async with idle.turn("chat") as turn:
            items.append({"role": "user", "content": prompt})
            while True:
                items.extend((await turn.create(model="m", input=items, tools=idle.tools))["output"])
                if not (id := items[-1].get("call_id")):
                    return
                items.append(
                    {"type": "function_call_output", "call_id": id, "output": provider.outputs.pop(0)}
                )

    idle, items = messages.IdleCompact(create, shape="responses", **options), []
    return idle, run


async def converse(host, seed, steps):
    counts, provider = Counter(), Provider(workload.WINDOW)

    def observe(before, event, after, actions):
        reasons = [action.reason for action in actions if isinstance(action, fsm.Compact)]
        counts.update({"compactions": len(reasons), "rescues": reasons.count("rescue")})
        counts["trims"] += sum(isinstance(action, fsm.Trim) for action in actions)

    policy = Policy(threshold_ratio=workload.THRESHOLD)
    idle, run = host(provider, {"window": workload.WINDOW, "policy": policy, "observer": observe})
    for number, provider.outputs in enumerate(workload.tool_outputs(seed, steps, workload.TURNS // 2)):
        try:
            await run(f"Prompt {number}")
        except RuntimeError:
            counts["turns lost"] += 1
        await idle.asettle()
    idle.close()
    return counts


def side_by_side():
    rows, goals = [], {"turns lost": "ours 0", "rescues": "at most 1", "trims": "", "compactions": ""}
    for steps in (workload.STEPS, workload.LONG_STEPS):
        ours, peer = (
            sum((asyncio.run(converse(host, seed, steps)) for seed in workload.SEEDS), Counter())
            for host in (agents_host, list_host)
        )
        rows += [row(f"{steps} steps a turn, {name}", ours[name], peer[name], goals[name]) for name in goals]
    return rows
