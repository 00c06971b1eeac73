"""One `/compact` that the proxy has sent, and what became of it."""

import hashlib
from contextlib import suppress
from pathlib import Path

from attrs import Factory, define

from idlecompact.adapters import texts
from idlecompact.adapters.acp._agents import Agent
from idlecompact.adapters.acp._rpc import Json, new_id, part


@define
class Compaction:
    agent: Agent
    before: int  # the last reading, or 0
    ticket: int | None  # None if the machine is not waiting for it
    id: str = Factory(new_id)
    status: str | None = None  # as the agent reports it, if it does
    error: str | None = None
    spoke: bool = False
    after: int = 0
    cancelled: bool = False  # by the user
    leave_at: float | None = None  # once it is called off: when prompts stop waiting for it

    def hear(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "compaction_update", "status": str(status)}:
                self.status, self.error = status, update.get("error") or self.error
            case {"sessionUpdate": "usage_update", "used": int(used)}:
                self.after = used
            case {"sessionUpdate": "agent_message_chunk" | "agent_thought_chunk" | "tool_call"}:
                self.spoke = True

    @property
    def stoppable(self) -> bool:
        return self.status == "in_progress"

    @property
    def behind_a_turn(self) -> bool:
        """Whether it may be queued behind a turn of the agent's own, which a cancel would stop."""
        return self.spoke and not self.stoppable

    def result(self, reply: Json) -> Json:
        """The fields of `finished`. The reply itself says `end_turn` even for a failure."""
        reason = part(reply, "result").get("stopReason")
        if self.status:
            done = self.status == "completed"
        elif self.agent.compacts_as_a_turn:  # the reading is the summariser's, and 0 if it broke off
            done = reason == "end_turn" and self.spoke and bool(self.after or not self.before)
        else:
            done = reason == "end_turn" and not 0 < self.before <= self.after
        if done:
            measured = self.agent.measures_afterwards and 0 < self.after < self.before
            return {"outcome": "compacted", "tokens": self.after if measured else None}
        if self.cancelled:
            return {"outcome": "cancelled"}
        detail = self.error or part(reply, "error").get("message")
        return {"outcome": "failed", "detail": texts.plain(str(detail), 500) if detail else None}


class Unfinished:
    """Marks a session whose agent would spend the next prompt on a summary. A file outlasts a restart."""

    def __init__(self, folder: Path, session: str) -> None:
        self._path = folder / f"{hashlib.sha256(session.encode()).hexdigest()[:32]}.unfinished"
        self.marked = False
        with suppress(OSError):
            self.marked = self._path.exists()

    def mark(self, marked: bool) -> None:
        self.marked = marked
        with suppress(OSError):
            if marked:
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.touch(mode=0o600)
            else:
                self._path.unlink()
