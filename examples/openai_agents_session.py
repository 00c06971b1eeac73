"""An OpenAI Agents session that compacts between turns. It runs offline: the models are scripted."""

import asyncio

from agents import Agent, SQLiteSession, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message

from idlecompact.adapters.openai_agents import IdleCompact

set_tracing_disabled(True)
model = ScriptedModel([assistant_message("A long answer. " * 400, item_id=f"answer-{n}")] for n in range(7))
summariser = ScriptedModel([[assistant_message("The user asked some questions and got long answers.")]])


async def main() -> None:
    idle = IdleCompact(summariser, window=10_000, notify=print)
    agent = idle.attach(Agent("Assistant", model=model))
    session = SQLiteSession("chat")

    for number in range(1, 8):
        await idle.run(agent, f"Question {number}", session=session)
        await idle.asettle()  # stands for the user's reading time; a real app need not wait
        sent, kept = len(model.last_call.input), len(await session.get_items())
        print(f"Turn {number}: {sent} items sent, {kept} in the session")

    print(idle.status("chat"))


asyncio.run(main())
