"""What an agent's updates have said about one session."""

from attrs import Factory, define

from idlecompact.adapters import texts
from idlecompact.adapters.acp._agents import Agent, model_in, plan_in
from idlecompact.adapters.acp._rpc import Json, objects

_CLOSED = ("completed", "cancelled")


@define
class Facts:
    agent: Agent
    tokens: int = 0
    window: int = 0
    model: str | None = None
    commands: dict[str, Json] = Factory(dict)
    _plans: dict[object, list[str]] = Factory(dict)

    def hear(self, update: Json) -> Json | None:
        """Take note of an update or a result. Returns the reading that it changed, as an event."""
        self.model = model_in(update) or self.model
        if plan := plan_in(update):
            name, entries = plan
            left = (entry.get("content") for entry in entries if entry.get("status") not in _CLOSED)
            self._plans[name] = [texts.plain(str(task)) for task in left]
            return self.tasks
        match update:
            case {"sessionUpdate": "usage_update", "used": int(used), "size": int(size)}:
                self.tokens, self.window = used or self.tokens, size
                return self.usage | {"tokens": used}
            case {"availableCommands": commands}:
                self.commands = {str(each.get("name")): each for each in objects(commands)}
        return None

    @property
    def can_compact(self) -> bool:
        return "compact" in self.commands or self.agent.compacts_as_a_turn

    def compact_prompt(self, note: str | None) -> str:
        takes_note = note and self.commands.get("compact", {}).get("input")
        return f"/compact {note}" if takes_note else "/compact"

    @property
    def tasks(self) -> Json:
        return {"type": "tasks", "open": [task for plan in self._plans.values() for task in plan]}

    @property
    def usage(self) -> Json:
        sizes = {"window": self.window, "host_limit": self.agent.trigger(self.window)}
        return {"type": "usage", "tokens": self.tokens, "model": self.model, **(sizes if self.window else {})}
