"""Opens a record of format 1, whose summary names its messages by a digest of LangChain's own fields."""

import hashlib
import json
from collections.abc import Sequence

from langchain_core.messages import BaseMessage, SystemMessage

from idlecompact.adapters.history.store.record import Record
from idlecompact.adapters.langchain._dialect import FORMAT_1_MARK
from idlecompact.adapters.langchain._thread import Thread
from idlecompact.fsm import Snapshot


def upgraded(text: str, thread: Thread) -> str:
    """A record in today's format. The old meter is left out: the next reply brings its figures again."""
    if not text.startswith('{"format": 1,'):
        return text
    old, scratch = json.loads(text), thread.branch()
    scratch.load(None)
    if old["summary"] and (covered := _covered(thread.stored_messages(), old["summary"][1])):
        scratch.adopt(covered, old["summary"][0])
    return Record(Snapshot.from_dict(old["snapshot"]), old["settings"], scratch.dump()).to_json()


def _covered(history: Sequence[BaseMessage], wanted: str) -> Sequence[BaseMessage]:
    """The start of the history that has this digest, unless its summary has taken its place already."""
    digest = ""
    for end, message in enumerate(history, 1):
        mark = None if digest else message.additional_kwargs.get(FORMAT_1_MARK)
        if mark and mark[1] == _hash(message.content):
            digest = mark[0]
        elif digest or not isinstance(message, SystemMessage):
            calls = [(call["name"], call["args"]) for call in getattr(message, "tool_calls", ())]
            if (digest := _hash([digest, message.type, message.content, calls])) == wanted:
                return history[:end]
    return ()


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]
