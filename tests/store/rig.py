"""The smallest adapter that can be stored: its summary is a string, and it is never shown a message."""

import threading

from idlecompact import MemoryStore
from idlecompact.adapters.history.conversations import Conversations
from idlecompact.adapters.history.store.driver import StoredDriver


class Chat:
    def __init__(self, app, name, options):
        self.app, self.portable, self.summary = app, app.portable, None
        self.driver = StoredDriver(self.compact, content=self, name=name, **options)

    def dump(self):
        return {"summary": self.summary}

    def load(self, value):
        self.summary = value and value["summary"]

    def compact(self, job):
        job.stoppable = self.app.stoppable
        self.app.jobs.append(job)
        while not (self.app.may_finish.wait(0.005) or job.aborted.is_set()):
            pass
        with job.commit():
            self.summary = f"by {self.app.name}"
        return 10


class App(Conversations):
    """One worker."""

    def __init__(self, name, portable=False, stoppable=True, **options):
        self.name, self.portable, self.stoppable = name, portable, stoppable
        self.jobs, self.notices, self.may_finish = [], [], threading.Event()
        self.may_finish.set()
        options = {"window": 100, "notify": self.notices.append, **options}
        super().__init__(lambda name: Chat(self, name, options), options)

    def chat(self, conversation="c"):
        return self._pool.get(conversation)

    def turn(self, tokens, conversation="c", **options):
        """Returns the summary that the turn was given."""
        chat = self.chat(conversation)
        with chat.driver.turn(**options):
            chat.driver.make_room(tokens)
            return chat.summary

    def reports(self):
        assert self.settle(timeout=30)
        return [each.to_dict()["kind"] for each in self.notices if each.to_dict()["type"] == "report"]


class Link:
    """One worker's connection to a store, which can be counted, cut, or made to hang."""

    def __init__(self, store=None, leases=True):
        self.store, self.leases = store or MemoryStore(), leases
        self.down, self.flows, self.writes, self.threads = False, threading.Event(), 0, set()
        self.flows.set()

    def _reach(self):
        self.threads.add(threading.current_thread())
        self.flows.wait(60)
        if self.down:
            raise ConnectionError("no route")
        return self.store

    def read(self, name):
        return self._reach().read(name)

    def write(self, *arguments):
        self.writes += 1
        return self._reach().write(*arguments)

    def delete(self, name):
        self._reach().delete(name)
