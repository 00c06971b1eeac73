from openai import OpenAI

from idlecompact.adapters.messages import IdleCompact

idle, messages = IdleCompact(OpenAI().chat.completions.create, window=128_000, notify=print), []
while prompt := input("> "):
    with idle.turn("chat") as turn:
        new = [{"role": "user", "content": prompt}]
        while new:
            messages += new
            reply = turn.create(model="gpt-4o", messages=messages, tools=idle.tools).choices[0].message
            messages.append(reply)
            new = [turn.result(call) for call in reply.tool_calls or ()]
    print(reply.content)
