"""Keeps a conversation's record in its thread's checkpoints, in a namespace of its own.

LangGraph has no compare-and-swap, so a write to the thread's own namespace from outside a run could hide a
turn that another worker had just saved. Nothing here writes there.
"""

import json
import threading
from functools import partial
from typing import Any

import attrs
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    CheckpointMetadata,
    CheckpointTuple,
    empty_checkpoint,
)

from idlecompact.adapters.driver.jobs import Job, signal
from idlecompact.adapters.driver.results import log
from idlecompact.adapters.langchain._meter import Meter
from idlecompact.adapters.langchain._summariser import Loop, blocking
from idlecompact.adapters.langchain._summary import Summary
from idlecompact.fsm import Snapshot
from idlecompact.fsm.checks import invalid

NAMESPACE = "idlecompact"
FORMAT = 1


@attrs.frozen
class Record:
    snapshot: Snapshot = attrs.Factory(Snapshot)
    settings: dict[str, object] = attrs.Factory(dict)  # those that were set for this conversation alone
    meter: Meter = attrs.Factory(Meter)
    summary: Summary | None = None

    def to_json(self) -> str:
        return json.dumps(
            {
                "format": FORMAT,
                "snapshot": self.snapshot.to_dict(),
                "settings": self.settings,
                "meter": attrs.astuple(self.meter, recurse=False),
                "summary": self.summary and attrs.astuple(self.summary, recurse=False),
            }
        )

    @classmethod
    def from_json(cls, text: str) -> "Record":
        data = json.loads(text)
        if data.get("format") != FORMAT:
            raise invalid("the record's format", data.get("format"), str(FORMAT))
        summary = data["summary"] and Summary(*data["summary"])
        return cls(Snapshot.from_dict(data["snapshot"]), data["settings"], Meter(*data["meter"]), summary)


class Store:
    """Writes run in the background, one at a time; of those that wait, only the newest."""

    def __init__(self, saver: BaseCheckpointSaver[Any], thread: str) -> None:
        self.saver = saver
        self.loop: Loop = None
        self.seen: str | None = None  # the id of the last record that this process took or wrote
        self.written = signal()  # done whenever no write is waiting or running
        self.written.set_result(None)
        self._config: RunnableConfig = {"configurable": {"thread_id": thread, "checkpoint_ns": NAMESPACE}}
        self._lock = threading.RLock()  # collecting a dropped stream may save, at any moment
        self._waiting: str | None = None

    def read(self) -> CheckpointTuple | None:
        calls = partial(self.saver.get_tuple, self._config), partial(self.saver.aget_tuple, self._config)
        return blocking(*calls, self.loop)

    async def aread(self) -> CheckpointTuple | None:
        return await self.saver.aget_tuple(self._config)

    def news(self, saved: CheckpointTuple | None) -> Record | None:
        """The record that was read, unless it is known here. A deleted thread gives a blank one."""
        if saved is None:
            return Record() if self.seen else None
        if self.seen and saved.checkpoint["id"] <= self.seen:  # ids rise with time
            return None
        return Record.from_json(saved.checkpoint["channel_values"][NAMESPACE])

    def save(self, record: Record) -> None:
        with self._lock:
            self._waiting = record.to_json()
            if not self.written.done():
                return
            self.written = signal()
        self._write_next()

    def _write_next(self, _: object = None, error: BaseException | None = None) -> None:
        if error:
            log.warning("the compaction state could not be saved: %r", error)
        with self._lock:
            text, self._waiting = self._waiting, None
            if text is None:
                self.written.set_result(None)
                return
        Job(self._write, text, None, self._write_next).start()

    def _write(self, text: str) -> None:
        last = self.read()
        if self.seen and not last:
            return  # the thread was deleted, and its summary must not bring part of it back
        version = last.checkpoint["channel_versions"].get(NAMESPACE) if last else None
        checkpoint = empty_checkpoint()
        checkpoint["channel_values"] = {NAMESPACE: text}
        versions = checkpoint["channel_versions"] = {NAMESPACE: self.saver.get_next_version(version, None)}
        metadata: CheckpointMetadata = {"source": "update", "step": -1, "parents": {}}
        arguments = self._config, checkpoint, metadata, versions
        blocking(partial(self.saver.put, *arguments), partial(self.saver.aput, *arguments), self.loop)
        self.seen = checkpoint["id"]
