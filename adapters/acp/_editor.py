"""What the proxy itself shows in the editor."""

import re

from idlecompact.adapters import texts
from idlecompact.adapters.acp._rpc import Json, Write, line_of, new_id, part
from idlecompact.fsm.policy import Language

INTERNAL_ERROR = -32603
_ROW_STATUS = {"in_progress": "in_progress", "completed": "completed"}


class Editor:
    def __init__(self, write: Write) -> None:
        self.write = write
        self.language: Language = "en"
        self.capabilities: Json = {}  # for sessions, as the editor gave them
        self._rows: set[str] = set()  # compactions that have a row
        self._told: set[str] = set()

    def say(self, key: str, **values: object) -> str:
        return texts.say(self.language, key, **values)

    def tell(self, session: str, text: str) -> None:
        """A notice, or else a row of its own: never text in the agent's answer."""
        if self.capabilities.get("notices") is not None:
            self._update(session, "notice", severity="info", title=text)
        else:
            self._update(session, "tool_call", toolCallId=new_id(), title=text, status="completed")

    def tell_once(self, session: str, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self.tell(session, text)

    def end_prompt(self, prompt: Json, text: str = "", reason: str = "end_turn") -> None:
        """Reply to a prompt that the agent will not see."""
        if text:
            self._update(prompt["params"]["sessionId"], "agent_message_chunk", content=_literal(text))
        self.write(line_of(id=prompt["id"], result={"stopReason": reason}))

    def refuse(self, request: Json, text: str) -> None:
        self.write(line_of(id=request["id"], error={"code": INTERNAL_ERROR, "message": text}))

    def ask(self, session: str, question: Json) -> str:
        """Ask through a permission request. Returns its id, which is also its row's."""
        name = new_id()
        detail = [{"type": "content", "content": _literal(question["detail"])}]
        row = {"toolCallId": name, "title": question["text"], "status": "pending", "content": detail}
        options = [
            {"optionId": "yes", "name": question["yes_label"], "kind": "allow_once"},
            {"optionId": "later", "name": question["later_label"], "kind": "reject_once"},
        ]
        self._update(session, "tool_call", **row)
        params = {"sessionId": session, "toolCall": row, "options": options}
        self.write(line_of(id=name, method="session/request_permission", params=params))
        return name

    def close_question(self, session: str, name: str, answered: bool) -> None:
        if not answered:
            self.write(line_of(method="$/cancel_request", params={"requestId": name}))
        self._update(session, "tool_call_update", toolCallId=name, status="completed")

    def cannot_read(self, update: Json) -> bool:
        """Whether the agent sent this update only because the proxy asked for its kind."""
        ours = update.get("sessionUpdate") in ("compaction_update", "compaction_summary_chunk")
        return ours and self.capabilities.get("compaction") is None

    def show_as_row(self, session: str, update: Json) -> None:
        """A compaction's progress, as the tool call that the agent would have sent in its place."""
        if "status" not in update:
            return
        name = f"compaction-{update.get('compactionId')}"
        kind = "tool_call_update" if name in self._rows else "tool_call"
        self._rows.add(name)
        row: Json = {"title": self.say("acp_row"), "status": _ROW_STATUS.get(update["status"], "failed")}
        if error := update.get("error"):
            row["content"] = [{"type": "content", "content": _literal(texts.plain(str(error), 500))}]
        self._update(session, kind, toolCallId=name, **row)

    def _update(self, session: str, kind: str, **fields: object) -> None:
        params = {"sessionId": session, "update": {"sessionUpdate": kind, **fields}}
        self.write(line_of(method="session/update", params=params))


def answer_in(reply: Json) -> str:
    """An editor that answers with an error cannot ask. Otherwise only a yes is a yes."""
    if "error" in reply:
        return "nobody"
    return "yes" if part(reply, "result", "outcome").get("optionId") == "yes" else "later"


def _literal(text: str) -> Json:
    """Editors render a text block as Markdown."""
    return {"type": "text", "text": re.sub(r"[\\`*_\[\]<>&~|$]|:(?=//)", r"\\\g<0>", text)}
