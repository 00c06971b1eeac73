"""The conformance suite on two workers that take each conversation's turns alternately."""

import itertools

from idlecompact import MemoryStore
from idlecompact.adapters.messages import IdleCompact
from tests.conformance.monitored import MonitoredHistory
from tests.messages import loops
from tests.providers import LACKS


class TwoWorkers(loops.Claude):
    def __init__(self, world):
        super().__init__(world, store=MemoryStore())
        self.start()

    def start(self):
        self.workers = [IdleCompact(self.create, **self.world.options | self.options) for _ in range(2)]
        self.rota = itertools.cycle(self.workers)

    def turn(self, conversation, prompt):
        self.idle = next(self.rota)
        super().turn(conversation, prompt)

    def settle(self):
        assert all(each.settle(timeout=60) for each in self.workers)

    def restart(self):
        for each in self.workers:
            each.close()
        self.start()

    def close(self):
        for each in self.workers:
            each.close()
        super().close()


class TestTwoWorkers(MonitoredHistory):
    host, lacks = TwoWorkers, LACKS["anthropic"]
