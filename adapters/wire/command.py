"""`/autocompact`, parsed and worded once for every host."""

import attrs

from idlecompact.adapters.texts import say
from idlecompact.adapters.wire.conversation import Conversation, Json
from idlecompact.fsm import Configure, Finished, Requested, checks


@attrs.frozen
class Command:
    at: float = attrs.field(validator=checks.seconds)
    text: str = attrs.field(validator=checks.text)
    readings: list[Json] = attrs.field(factory=list)  # kept only for `now` and `on`
    available: bool | None = attrs.field(default=None, validator=checks.optional(checks.flag))

    def run(self, held: Conversation) -> Json:
        """The reply's `ok`, `text` and `actions`."""
        word, _, note = " ".join(self.text.split()).partition(" ")
        word, language = word.lower(), held.snapshot.policy.language
        if word not in ("", "status", "now", "stop", "off", "on") or (note and word != "now"):
            return {"ok": False, "text": say(language, "command_usage")}
        attrs.evolve(held).readings(self.readings, self.at)  # refuse a bad one before anything changes

        actions = self._stop(held) if word in ("stop", "off") else []
        if word == "stop":
            text = say(language, "halted" if actions else "not_running")
            return {"ok": bool(actions), "text": text, "actions": actions}
        news = [say(language, "halted")] if actions else []
        if word in ("on", "off"):
            settings = {"enabled": word == "on"}
            actions += held.apply(held.event(Configure.type, {"at": self.at, "settings": settings}))
        if word == "on":
            actions += self._read(held)
            news.append(say(language, "turned_on"))
        if word == "now":
            return self._now(held, note or None)
        status = held.status(self.readings, self.at)
        return {**status, "ok": True, "text": " ".join([*news, status["text"]]), "actions": actions}

    def _now(self, held: Conversation, note: str | None) -> Json:
        actions = self._read(held) + held.apply(Requested(self.at, "user", self.available, note))
        # The readings may have started a compaction or a question that the request then replaced.
        ended = {action["ticket"] for action in actions if action["type"] in ("abort", "withdraw")}
        unborn = ended & {action["ticket"] for action in actions if action["type"] in ("compact", "ask")}
        actions = [action for action in actions if action.get("ticket") not in unborn]
        reply = next(action for action in actions if action["type"] == "reply")
        return {"ok": reply["ok"], "text": reply["text"], "actions": actions}

    def _read(self, held: Conversation) -> list[Json]:
        return [action for event in held.readings(self.readings, self.at) for action in held.apply(event)]

    def _stop(self, held: Conversation) -> list[Json]:
        if held.snapshot.state != "compacting" or held.interrupted:
            return []
        ticket = held.snapshot.ticket
        abort = {"type": "abort", "ticket": ticket, "cause": "user"}
        return [abort, *held.apply(Finished(self.at, ticket, "cancelled"))]
