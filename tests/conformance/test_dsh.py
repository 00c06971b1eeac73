"""The plugin in real DSH, with DSH's own trigger moved up to where the driver would rescue."""

import json
import signal
import tempfile
import uuid
from typing import ClassVar

import attrs

from idlecompact.testing import Conformance, ModelError, TooLong
from tests.dsh.model import Reply
from tests.dsh.rig import Chat, Dsh, until


class WorldChat(Chat):
    """A conversation whose model, summariser and user are the world's."""

    def __init__(self, dsh, world):
        super().__init__(dsh, uuid.uuid4().hex)
        self.world, self.prompts, self.answered, self.shown = world, 0, 0, 0
        if world.answers is not None:
            dsh.probe("attend", self.id)

    def reply_to(self, request):
        try:
            if request.kind == "summary":
                return Reply(text=self.world.summarise([request.text]))
            fixed = json.dumps([request.body.get("system"), request.body.get("tools")])
            response = self.world.respond([fixed, request.text])
        except (ModelError, TooLong) as error:
            return Reply(error=str(error))
        todos = [{"content": name, "status": "pending"} for name in response.todos]
        tool, args = {
            None: (None, {}),
            "work": ("glob", {"pattern": uuid.uuid4().hex}),
            "todos": ("todo_write", {"todos": todos or [{"content": "all", "status": "completed"}]}),
            "compact_now": ("compact_now", {}),
        }[response.tool]
        usage = {"cached": response.cached_tokens, "output": response.output_tokens}
        return Reply(response.input_tokens, tool, args, response.text, response.text if tool else "", **usage)

    def catch_up(self):
        """Let the world's user answer the card and read the new rows."""
        self.settle()
        for question in self.questions[self.answered :]:
            self.answered += 1
            self.answer("Compact" if self.world.confirm(json.dumps(question)) else "Later")
        rows = [row["text"] for row in self.seen("command/done")[self.shown :]]
        self.shown += len(rows)
        for row in dict.fromkeys(rows):  # one made in a turn is shown again after it
            self.world.notify(row)


class DshHost:
    def __init__(self, world):
        self.folder = tempfile.TemporaryDirectory()
        self.dsh = Dsh(
            self.folder.name,
            row=attrs.asdict(attrs.evolve(world.policy, rescue=False)),
            patch=[{"id": "compaction-basic", "config": {"thresholdRatio": 0.95, "headroomTokens": 1000}}],
            window=world.window,
            max_output=world.max_output or 4000,
        ).__enter__()
        self.chats = {name: WorldChat(self.dsh, world) for name in "ab"}

    @property
    def used(self):
        return [chat for chat in self.chats.values() if chat.prompts]

    def turn(self, conversation, prompt):
        chat = self.chats[conversation]
        number = chat.prompts = chat.prompts + 1
        self.dsh.call(
            "session/prompt", {"sessionId": chat.id, "contentBlocks": [{"type": "text", "text": prompt}]}
        )
        until(lambda: len(chat.endings) >= number, "the end of the turn")

    def settle(self):
        for chat in self.used:
            chat.catch_up()

    def restart(self):
        for chat in self.used:
            self.dsh.probe("flush", chat.id)
        self.dsh.restart(*self.used, how=signal.SIGKILL)

    def close(self):
        self.dsh.close()
        self.folder.cleanup()


class TestDsh(Conformance):
    host = DshHost
    lacks: ClassVar = {
        "rescue": "DSH has its own recovery, tested in tests/dsh",
        "tool-result": "DSH has its own tools, tested in tests/dsh",
        "clock": "DSH's clock cannot be moved; tests/dsh reaches three failures by requests",
        "window": "DSH fixes each model's window at start; tests/dsh changes the model",
        "clear": "DSH starts a new session instead",
        "chinese": "with no reported usage, the size is DSH's own estimate",
    }
