"""What the layer remembers of a conversation, and stores. It holds no message but a summary.

A place in a history is named by a digest of all that was said before it. So whatever is remembered applies
only to the history that it was made for, in any process, and does nothing to one that was edited.
"""

import hashlib
import re
from functools import cached_property
from typing import Any

from attrs import Factory, asdict, define, field, frozen

from idlecompact.adapters.history.meter import Meter
from idlecompact.fsm.checks import invalid

FORMAT = 1

_SEAL = re.compile(r"\n\n\[summary (\w{16}(?:-\w{8})*)-(\w{4})\]\s*\Z")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


@frozen
class Summary:
    """It stands for all before `end`, except the `prompts` with these marks, which stay after it."""

    body: str
    end: str
    prompts: list[str] = Factory(list)
    reason: str = "threshold"
    usage: dict[str, float] = field(factory=dict, eq=False)  # what it cost, in the host's own terms

    @property
    def text(self) -> str:
        return f"{self.body}\n\n[summary {self.seal}]"

    @cached_property
    def seal(self) -> str:
        """It lets the summary stand for the same messages once a host has put it in their place."""
        return "-".join([self.end, *self.prompts, digest(self.body)[:4]])

    @classmethod
    def parse(cls, text: str) -> "Summary | None":
        """The summary that has this text, unless it is none of ours or was edited."""
        seal = _SEAL.search(text)
        if seal and digest(body := text[: seal.start()]).startswith(seal[2]):
            end, *prompts = seal[1].split("-")
            return cls(body, end, prompts)
        return None


@define
class Memory:
    summaries: list[Summary] = Factory(list)  # the newest last; the one before serves a caller who goes back
    unused: bool = False  # no request has been made since the newest was written
    trimmed: str = ""  # tool output before this place is sent as stubs
    notices: dict[str, str] = Factory(dict)  # each goes on the message before its place
    basis: str = ""  # the summary and the trim that the last request was built on
    changed: str = ""  # replies before this place were written after another past than is now sent
    binds: bool = False  # the provider refuses their thinking
    meter: Meter = Factory(Meter)

    def dump(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def load(cls, data: dict[str, Any]) -> "Memory":
        values = dict(data)
        if (found := values.pop("format", None)) != FORMAT:
            raise invalid("the history record's format", found, str(FORMAT))
        values["summaries"] = [Summary(**each) for each in values["summaries"]]
        values["meter"] = Meter(**values["meter"])
        return cls(**values)
