"""An agent in a process of its own. Each line on stdin is a command, and gets a line in reply."""

import json
import re
import sys
import threading

from langchain.agents import create_agent
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from idlecompact.adapters.langchain import IdleCompact
from tests.langchain.rig import Played, thread


class Stage:
    """A call that the test can hold up."""

    def __init__(self):
        self.open, self.reached = threading.Event(), threading.Event()
        self.open.set()

    def wait(self):
        self.reached.set()
        self.open.wait()


def words(messages):
    return list(dict.fromkeys(re.findall(r"\b(?:said|heard)_\w+", " ".join(m.text for m in messages))))


def main(url):
    stages = {"model": Stage(), "summariser": Stage()}
    requests, turns = [], []

    def respond(messages):
        stages["model"].wait()
        requests.append(messages)
        return words(messages)[-1].replace("said", "heard")

    def summarise(messages):
        stages["summariser"].wait()
        return " ".join(words(messages))

    def begin(name, word, tokens):
        prompt = {"messages": [("user", f"said_{word}" + " abc" * tokens)]}
        turns.append(threading.Thread(target=agent.invoke, args=(prompt, thread(name))))
        turns[-1].start()

    def end():
        turns.pop().join()
        request = requests.pop()
        return {"words": words(request), "summarised": "This summary replaces" in request[0].text}

    def hold(stage):
        stages[stage].reached.clear()
        stages[stage].open.clear()

    with (PostgresSaver if url.startswith("postgres") else SqliteSaver).from_conn_string(url) as saver:
        saver.setup()
        compact = IdleCompact(Played(play=summarise))
        model = Played(play=respond, profile={"max_input_tokens": 100_000})
        agent = compact.attach(create_agent(model, middleware=[compact], checkpointer=saver))
        commands = {
            "begin": begin,
            "end": end,
            "hold": hold,
            "reached": lambda stage: stages[stage].reached.wait(60),
            "release": lambda stage: stages[stage].open.set(),
            "settle": lambda: compact.settle(timeout=60),
            "status": compact.status_data,
            "request": compact.request,
        }
        for line in sys.stdin:
            command, *arguments = json.loads(line)
            print(json.dumps(commands[command](*arguments)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
