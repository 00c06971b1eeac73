"""One ACP session: its prompts and updates become events, and the machine's actions become messages."""

import re
from collections import deque
from pathlib import Path

from idlecompact.adapters.acp._agents import Agent, at_work
from idlecompact.adapters.acp._compaction import Compaction, Unfinished
from idlecompact.adapters.acp._editor import Editor, answer_in
from idlecompact.adapters.acp._facts import Facts
from idlecompact.adapters.acp._rpc import Json, Write, line_of, objects, part
from idlecompact.adapters.driver.driver import steady_time
from idlecompact.adapters.wire.server import Server

PROMPT, CANCEL = "session/prompt", "session/cancel"
WIND_DOWN = 10  # seconds that a cancelled `/compact` gets to end, before prompts go on without it

_COMMAND = re.compile(r"\s*/autocompact(?:\s+(.*))?", re.DOTALL)
_OUR_WORDS = re.compile(r"(status|now|stop|off|on)\b|$", re.IGNORECASE)


class Session:
    def __init__(
        self, name: str, agent: Agent, server: Server, editor: Editor, to_agent: Write, folder: Path
    ) -> None:
        self.name, self.facts = name, Facts(agent)
        self.held: deque[tuple[Json, bytes]] = deque()  # requests that wait for a compaction, in order
        self.replaying = False  # the agent is sending the history of a loaded session
        self._agent, self._server, self._editor, self._to_agent = agent, server, editor, to_agent
        self._unfinished = Unfinished(folder, name)
        self._started = False  # whether it has had a turn; until then it is only being looked at
        self._prompts: dict[object, str] = {}  # that the agent is working on, with their text
        self._unprompted = False  # the agent is at work by itself
        self._notice: str | None = None  # for the model, with the next prompt
        self._question: tuple[str, int] | None = None  # its id and its ticket
        self._wanted: Json | None = None  # a `compact` action that waits for an earlier one to wind down
        self._compaction: Compaction | None = None
        self._status: tuple[object, object] = None, None  # the last compaction's id, and its status
        self._tick_at: float | None = None
        self._post("opened")

    # From the editor.

    def receive(self, request: Json, line: bytes) -> None:
        """A prompt, or a request that must not overtake one that waits."""
        self.held.append((request, line))
        if (words := self._command_in(request)) is not None:
            reply = self._post("command", text=words, readings=[self.facts.tasks, self.facts.usage])
            self._editor.end_prompt(self.held.pop()[0], reply["text"])
        elif self._compaction and len(self.held) == 1:
            if self._compaction.stoppable:
                self._post("prompted")
            if self._compaction.leave_at is None:
                self._editor.tell(self.name, self._editor.say("acp_waiting"))
        self._advance()

    def cancel(self, only: object = None) -> None:
        """The user has pressed Stop, or the editor has withdrawn the request with the id `only`."""
        for request, line in list(self.held):
            if request["method"] == PROMPT and only in (None, request["id"]):
                self.held.remove((request, line))
                self._editor.end_prompt(request, reason="cancelled")
        if self._compaction and only is None:
            self._compaction.cancelled = True

    def request(self, note: object) -> str:
        """The model has called `compact_now`."""
        if not self.facts.can_compact:
            return self._editor.say("no-compaction-service")
        reply = self._post("requested", by="model", note=note if isinstance(note, str) and note else None)
        return next(str(action["text"]) for action in reply["actions"] if action["type"] == "reply")

    def close(self) -> None:
        self.cancel()
        self._post("closed")
        self._compaction = None
        self.release()

    def release(self) -> None:
        """Send on what is held, as it came."""
        while self.held:
            self._to_agent(self.held.popleft()[1])

    # From the agent.

    def hides(self, update: Json) -> bool:
        """Whether an update is the text of our summary, or its size, passed off as a turn's."""
        shown = update.get("sessionUpdate") in ("agent_message_chunk", "agent_thought_chunk", "usage_update")
        return shown and self._agent.compacts_as_a_turn and self._compaction is not None

    def hear(self, update: Json) -> None:
        kind, working = update.get("sessionUpdate"), at_work(update)
        completed = kind == "compaction_update" and self._follow(update)
        summarising = self._compaction or self._status[1] == "in_progress" or self._compacts_for_the_user()
        # A size that comes meanwhile is the old history's, or the summariser's.
        reading = None if summarising and kind == "usage_update" else self.facts.hear(update)
        if self._compaction:
            self._compaction.hear(update)
        elif self._started and not self.replaying:
            if working and not self._busy:
                self._unprompted = True
                self._post("turn_started")
            if completed:
                self._compacted_elsewhere()
            if reading and self.facts.can_compact:
                self._post(**reading)
            if working is False and self._unprompted and not self._prompts:
                self._end_turn(stopped=False)

    def _follow(self, update: Json) -> bool:
        """Whether a compaction has just been completed. Claude says so twice."""
        before, self._status = self._status, (update.get("compactionId"), update.get("status"))
        return self._status != before and self._status[1] == "completed"

    def prompt_ended(self, reply: Json) -> None:
        if self._compacts_for_the_user():
            self._compacted_elsewhere()
        if self._prompts.pop(reply["id"], None) is not None and not self._prompts:
            self._end_turn(stopped=part(reply, "result").get("stopReason") == "cancelled")

    # From either.

    def replied(self, reply: Json) -> None:
        """A reply to a request of the proxy's. One for another session, or a late one, changes nothing."""
        if self._question and reply["id"] == self._question[0]:
            (name, ticket), self._question = self._question, None
            self._editor.close_question(self.name, name, answered=True)
            self._post("answered", ticket=ticket, answer=answer_in(reply))
        elif self._compaction and reply["id"] == self._compaction.id:
            self._compaction_ended(self._compaction, reply)

    @property
    def wake_at(self) -> float | None:
        times = (self._tick_at, self._compaction.leave_at if self._compaction else None)
        return min((time for time in times if time is not None), default=None)

    def tick(self) -> None:
        running = self._compaction
        if running and running.leave_at is not None and running.leave_at <= steady_time():
            self._compaction_ended(running, {})
        self._post("tick")

    # Turns.

    @property
    def _busy(self) -> bool:
        return bool(self._prompts) or self._unprompted

    def _command_in(self, request: Json) -> str | None:
        """What follows `/autocompact`. Claude has a command of that name too, which takes a size."""
        command = _COMMAND.fullmatch(_text_of(request)) if self.facts.can_compact else None
        words = command and (command[1] or "").strip()
        if words is None or ("autocompact" in self.facts.commands and not _OUR_WORDS.match(words)):
            return None
        return words

    def _compacts_for_the_user(self) -> bool:
        texts = self._prompts.values()
        return self._agent.compacts_as_a_turn and any(text.split()[:1] == ["/compact"] for text in texts)

    def _advance(self) -> None:
        """Start whatever is next: a compaction goes before a waiting prompt."""
        if self._compaction:
            return
        if action := self._wanted:
            self._wanted = None
            self._compact(action["ticket"], action.get("note"))
        elif self._unfinished.marked and any(request["method"] == PROMPT for request, _ in self.held):
            self._editor.tell(self.name, self._editor.say("acp_waiting"))
            self._compact(None, None)
        while self.held and not self._compaction:
            request, line = self.held[0]
            if request["method"] == PROMPT:
                line = self._start_turn(request) or line
            self.held.popleft()
            self._to_agent(line)

    def _start_turn(self, prompt: Json) -> bytes | None:
        """Returns the prompt's line, if the model's notice has been added to it."""
        busy, text = self._busy, _text_of(prompt)
        self._prompts[prompt["id"]] = text
        if not busy and self._status[1] == "in_progress":  # its end was never reported
            self._status = None, None
        if not busy:
            self._post("turn_started")
        if not self._started:
            self._started = True
            self._post(**self.facts.tasks)
        if not self._notice or text.lstrip().startswith("/"):  # it would become a command's argument
            return None
        blocks = [*objects(prompt["params"].get("prompt")), {"type": "text", "text": self._notice}]
        self._notice = None
        return line_of(**prompt | {"params": prompt["params"] | {"prompt": blocks}})

    def _end_turn(self, stopped: bool) -> None:
        self._unprompted = False
        self._post("turn_ended", stopped=stopped)
        if not self.facts.can_compact:
            self._editor.tell_once(self.name, self._editor.say("acp_no_compact"))

    # Compactions.

    def _compact(self, ticket: int | None, note: str | None) -> None:
        compaction = self._compaction = Compaction(self._agent, self.facts.tokens, ticket)
        if self._agent.compacts_as_a_turn:
            self._unfinished.mark(True)
        prompt = [{"type": "text", "text": self.facts.compact_prompt(note)}]
        self._to_agent(line_of(id=compaction.id, method=PROMPT, params=self._params(prompt=prompt)))

    def _abort(self) -> None:
        self._wanted = None
        if (compaction := self._compaction) and compaction.ticket is not None:
            compaction.ticket, compaction.leave_at = None, steady_time() + WIND_DOWN
            if not compaction.behind_a_turn:
                self._to_agent(line_of(method=CANCEL, params=self._params()))

    def _compaction_ended(self, compaction: Compaction, reply: Json) -> None:
        self._compaction, result = None, compaction.result(reply)
        if done := result["outcome"] == "compacted":
            self._unfinished.mark(False)
            self.facts.tokens = 0
        if compaction.ticket is not None:
            self._post("finished", ticket=compaction.ticket, **result)
        elif done:
            self._compacted_elsewhere()
        elif self._unfinished.marked and compaction.leave_at is None:  # the agent would swallow a prompt
            while self.held:
                self._editor.refuse(self.held.popleft()[0], self._editor.say("acp_unfinished"))
        self._advance()

    def _compacted_elsewhere(self) -> None:
        self.facts.tokens = 0
        self._post("compacted_elsewhere")

    # The machine.

    def _post(self, type: str, **fields: object) -> Json:
        reply = self._server.handle({"conversation": self.name, "at": steady_time(), "type": type, **fields})
        self._tick_at = reply["wake_at"]
        for action in reply["actions"]:
            self._carry_out(action)
        if not reply["over"]:
            self._notice = None
        if self._wanted and not self._compaction:
            self._advance()
        return reply

    def _carry_out(self, action: Json) -> None:
        match action["type"]:
            case "warn" | "report":
                self._notice = action.get("notice", self._notice)
                self._editor.tell(self.name, action["text"])
            case "ask":
                self._question = self._editor.ask(self.name, action), action["ticket"]
            case "withdraw" if self._question:
                self._editor.close_question(self.name, self._question[0], answered=False)
                self._question = None
            case "compact":
                self._wanted = action
            case "abort":
                self._abort()

    def _params(self, **fields: object) -> Json:
        return {"sessionId": self.name, **fields}


def _text_of(request: Json) -> str:
    """The first block of a prompt, where a command would stand."""
    match request:
        case {"method": "session/prompt", "params": {"prompt": [{"text": str(text)}, *_]}}:
            return text
    return ""
