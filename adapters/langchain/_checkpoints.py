"""The default store: a conversation's record in its thread's checkpoints, in a namespace of its own.

LangGraph has no compare-and-swap, so a write to the thread's own namespace from outside a run could hide a
turn that another worker had just saved. Nothing here writes there.
"""

import asyncio
from functools import partial
from weakref import WeakKeyDictionary, WeakValueDictionary

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata, empty_checkpoint

from idlecompact.adapters.history.store.interface import MemoryStore
from idlecompact.adapters.history.store.record import Record
from idlecompact.adapters.langchain._format_1 import upgraded
from idlecompact.adapters.langchain._summariser import blocking
from idlecompact.adapters.langchain._thread import Binding, Thread

NAMESPACE = "idlecompact"


class Checkpoints:
    leases = False

    def __init__(self) -> None:
        self.threads: WeakValueDictionary[str, Thread] = WeakValueDictionary()
        self.latest: Binding | None = None  # of the graph that was attached last
        self._last: WeakKeyDictionary[Thread, Checkpoint | None] = WeakKeyDictionary()
        self._memory = MemoryStore()  # for threads that have no checkpointer

    def read(self, name: str) -> tuple[int, str] | None:
        thread, binding = self._find(name)
        if not binding.saver:
            return self._memory.read(name)
        try:
            last = _get(binding, name)
        except asyncio.InvalidStateError:  # an async checkpointer, asked on its own loop
            last = self._last.get(thread)
        except Exception:  # it may have been closed with its request, and a later one may have the thread
            latest = self.latest
            if not (latest and latest.saver is not binding.saver and (last := _get(latest, name))):
                raise
            thread.bind(latest)
        self._last[thread] = last
        if not last:
            return None
        values = last["channel_values"]
        return values.get("version", 1), upgraded(values[NAMESPACE], thread)

    def write(self, name: str, text: str, version: int, expires: float) -> bool:
        """The last write wins, and a record lasts as long as its thread."""
        thread, (_, saver, loop) = self._find(name)
        if not saver:
            return self._memory.write(name, text, version, expires)
        last, checkpoint = self._last.get(thread), empty_checkpoint()
        revision = saver.get_next_version(last["channel_versions"][NAMESPACE] if last else None, None)
        checkpoint["channel_values"] = {NAMESPACE: text, "version": version + 1}
        revisions = checkpoint["channel_versions"] = dict.fromkeys(checkpoint["channel_values"], revision)
        metadata: CheckpointMetadata = {"source": "update", "step": -1, "parents": {}}
        arguments = _config(name), checkpoint, metadata, revisions
        blocking(partial(saver.put, *arguments), partial(saver.aput, *arguments), loop)
        self._last[thread] = checkpoint
        return True

    def delete(self, name: str) -> None:
        """A checkpointer deletes only whole threads, so a blank record goes on top."""
        self._memory.delete(name)
        if stored := self.read(name):
            self.write(name, Record().to_json(), stored[0], 0)

    def _find(self, name: str) -> tuple[Thread, Binding]:
        thread = self.threads[name]
        if not (binding := thread.binding or self.latest):
            raise LookupError("no graph has been attached, so there is no checkpointer yet")
        if not thread.binding:
            thread.bind(binding)
        return thread, binding


def _get(binding: Binding, name: str) -> Checkpoint | None:
    (_, saver, loop), config = binding, _config(name)
    return blocking(partial(saver.get, config), partial(saver.aget, config), loop) if saver else None


def _config(thread: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": NAMESPACE}}
