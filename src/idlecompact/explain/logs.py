"""Reads coding agents' session logs. Only times and sizes are kept; unknown records are passed over."""

import os
from collections.abc import Hashable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

from idlecompact.explain.workload import Builder, Conversation
from idlecompact.fsm import checks

Record = dict[str, Any]


class Log:
    """One file. `seen` has the steps and compactions of earlier files, which a branch or a resume repeats."""

    host: ClassVar[str]
    home: ClassVar[tuple[str, str, str]]  # the variable that moves it, its default, and the logs' folder

    def __init__(self, seen: set[int]) -> None:
        self._builder = Builder(Conversation(host=self.host))
        self._earlier, self._own = seen, set[int]()
        self._prompt_at: float | None = None  # a prompt starts a turn only if a step follows
        self._waits: list[float] = []  # for the compactions since the last prompt or step
        self._peak = 0
        self.now = self.then = 0.0  # the time of this record, and of the one before
        self.in_tool_loop = self.subagent = False

    @classmethod
    def folder(cls) -> Path:
        variable, default, inside = cls.home
        return Path(os.environ.get(variable, "").strip() or default).expanduser() / inside

    @staticmethod
    def wrote(record: Record) -> bool:
        raise NotImplementedError

    def understand(self, record: Record) -> None:
        raise NotImplementedError

    def take(self, record: Record) -> None:
        self.then = self.now
        match record:
            case {"timestamp": str(text)}:
                with suppress(ValueError, OverflowError):
                    self.now = datetime.fromisoformat(text).timestamp()
            case {"time": int(milliseconds)}:
                self.now = milliseconds / 1000
        self.understand(record)

    def finish(self) -> list[Conversation]:
        self._earlier |= self._own
        conversation = self._builder.current
        if not conversation.window and self._peak > 200_000:  # the one larger window in common use
            conversation.window = max(self._peak, 1_000_000)
        return [] if self.subagent else [conversation]

    def prompt(self) -> None:
        self._prompt_at = self.now
        self._waits.clear()

    def step(self, name: Hashable, *counts: object) -> None:
        tokens = sum(count for count in counts if type(count) is int and 0 < count <= checks.MAX_COUNT)
        if not tokens or (key := hash(name)) in self._own:
            return
        self._own.add(key)
        builder, conversation = self._builder, self._builder.current
        if starts := self._prompt_at is not None or not conversation.turns:
            builder.end(builder.stepped)
            builder.start(self._prompt_at or self.now)
            conversation.turns[-1].repeated = key in self._earlier
        conversation.turns[-1].repeated &= key in self._earlier
        conversation.interruptions += 0 if starts else len(self._waits)
        conversation.wait_seconds += sum(self._waits)
        self._prompt_at, self._waits, self._peak = None, [], max(self._peak, tokens)
        builder.now = self.now
        builder.step(tokens)

    def compaction(self, seconds: float) -> None:
        if (key := hash(("compaction", self.now))) in self._own:
            return
        self._own.add(key)
        self._builder.compact()
        if key not in self._earlier:
            self._builder.current.compactions += 1
            self._waits.append(max(seconds, 0))

    def window(self, tokens: int) -> None:
        if 1_000 <= tokens <= checks.MAX_COUNT:
            self._builder.current.window = tokens


class ClaudeCode(Log):
    host, home = "claude-code", ("CLAUDE_CONFIG_DIR", "~/.claude", "projects")

    @staticmethod
    def wrote(record: Record) -> bool:
        return "type" in record and ("sessionId" in record or "leafUuid" in record)

    def understand(self, record: Record) -> None:
        match record:
            case {"isSidechain": True} | {"isMeta": True} | {"isCompactSummary": True}:
                pass
            case {"type": "assistant", "message": {"usage": dict(usage), **message}}:
                fields = "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
                self.step(str(message.get("id") or record.get("uuid")), *map(usage.get, fields))
                self.in_tool_loop = _has_block(message.get("content"), "tool_use")
            case {"type": "user", "message": {"content": content}} if not _has_block(content, "tool_result"):
                command = isinstance(content, str) and content.startswith(("<command-", "<local-command-"))
                if not (command and self.in_tool_loop):
                    self.prompt()
            case {"subtype": "compact_boundary", "compactMetadata": {"durationMs": int(milliseconds)}}:
                self.compaction(milliseconds / 1000)
            case {"subtype": "compact_boundary"}:
                self.compaction(self.now - self.then)


class Codex(Log):
    host, home = "codex", ("CODEX_HOME", "~/.codex", "sessions")
    _turn = _total = ""
    _logs_tasks = False
    _worked_at = 0.0  # the time of the last record that is no mere count

    @staticmethod
    def wrote(record: Record) -> bool:
        return "payload" in record and record.get("type") in ("session_meta", "event_msg", "response_item")

    def understand(self, record: Record) -> None:
        match record.get("type"), record.get("payload"):
            case "session_meta", {"source": {"subagent": _}}:
                self.subagent = True
            case "event_msg", {"type": "task_started" | "user_message" as kind, **more}:
                self._logs_tasks |= kind == "task_started"  # older versions log only the message
                if kind == "task_started" or not self._logs_tasks:
                    self.prompt()
                    self._worked_at, self._turn = self.now, str(more.get("turn_id"))
            case "event_msg", {"type": "token_count", "info": {"last_token_usage": dict(last), **info}}:
                # A repeated event, and the summariser's own usage, leave the total as it was.
                if (total := str(info.get("total_token_usage"))) != self._total:
                    self._total = total
                    self.step((self._turn, total), last.get("input_tokens"))
                if isinstance(window := info.get("model_context_window"), int):
                    self.window(window)
            case "compacted", _:
                self.compaction(self.now - self._worked_at)
            case "response_item", _:
                self._worked_at = self.now


class Pi(Log):
    host, home = "pi", ("PI_CODING_AGENT_DIR", "~/.pi/agent", "sessions")

    @staticmethod
    def wrote(record: Record) -> bool:
        return record.get("type") == "session" and "timestamp" in record

    def understand(self, record: Record) -> None:
        match record:
            case {"type": "message", "message": {"role": "user"}} if not self.in_tool_loop:  # else it steers
                self.prompt()
            case {"type": "message", "message": {"role": "assistant", "usage": dict(usage), **message}}:
                counts = map(usage.get, ("input", "cacheRead", "cacheWrite"))
                self.step((str(record.get("id")), self.now), *counts)
                self.in_tool_loop = message.get("stopReason") == "toolUse"
            case {"type": "compaction"}:
                self.compaction(self.now - self.then)


class Dsh(Log):
    host, home = "dsh", ("DSH_HOME", "~/.dsh", "sessions")
    _began = 0.0

    @staticmethod
    def wrote(record: Record) -> bool:
        return record.get("type") == "session" and "createdAt" in record

    def understand(self, record: Record) -> None:
        match record.get("type"), record.get("data"):
            case "session", _:
                self.subagent = bool(record.get("delegationDepth"))
            case "turn/start", _:
                self.prompt()
            case "request/context", {"contextWindow": int(window)}:
                self.window(window)
            case "assistant/message", {"usage": dict(usage)}:
                counts = map(usage.get, ("inputTokens", "cacheReadTokens", "cacheWriteTokens"))
                self.step((str(record.get("seq")), self.now), *counts)
            case "compaction/start", _:
                self._began = self.now
            case "compaction/summary", _:
                self.compaction(self.now - (self._began or self.then))


LOGS = {log.host: log for log in (ClaudeCode, Codex, Pi, Dsh)}


def _has_block(content: object, kind: str) -> bool:
    blocks = content if isinstance(content, list) else ()
    return any(isinstance(block, dict) and block.get("type") == kind for block in blocks)
