"""The plain driver in a hand-made agent loop. This is also the pattern for a new adapter's host."""

import json

from idlecompact import Driver, estimate_tokens
from idlecompact.testing import TooLong
from tests.conformance.monitored import Monitored


class Agent:
    def __init__(self, world, history):
        self.world, self.history = world, history
        self.driver = Driver(self.compact, **world.options)

    def compact(self, job):
        summary = self.world.summarise(self.history)
        if not summary or len(summary) >= sum(map(len, self.history)):
            return "nothing"
        with job.commit():
            self.history[:] = [summary]
        return self.size()

    def size(self):
        return sum(map(estimate_tokens, self.history))

    def call_model(self):
        self.driver.make_room(self.size())
        while True:
            try:
                return self.world.respond([*self.history, self.driver.take_notice() or ""])
            except TooLong:
                if not self.driver.make_room(refused=True):
                    raise

    def turn(self, prompt):
        with self.driver.turn():
            self.driver.usage(0, window=self.world.window)
            self.history.append(prompt)
            while True:
                response = self.call_model()
                self.history.append(response.text)
                self.driver.usage(response.input_tokens + response.output_tokens or self.size())
                match response.tool:
                    case "work":
                        self.history.append(self.world.work(response.key))
                    case "compact_now":
                        self.history.append(json.dumps(self.driver.compact_now()))
                    case "todos":
                        self.driver.tasks(response.todos)
                    case None:
                        return


class PlainHost:
    def __init__(self, world):
        self.agents = {name: Agent(world, []) for name in "ab"}

    def turn(self, conversation, prompt):
        self.agents[conversation].turn(prompt)

    def settle(self):
        assert all(agent.driver.settle(60) for agent in self.agents.values())

    def clear(self, conversation):
        self.agents[conversation].driver.compacted_elsewhere()
        self.agents[conversation].history.clear()

    def restart(self):
        for name, old in self.agents.items():
            self.agents[name] = new = Agent(old.world, list(old.history))
            new.driver.restore(old.driver.snapshot)
            old.driver.close()

    def close(self):
        for agent in self.agents.values():
            agent.driver.close()


class TestDriver(Monitored):
    host = PlainHost
