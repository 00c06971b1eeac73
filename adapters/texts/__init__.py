"""Every sentence, in English and Chinese, and how actions and snapshots are put into words."""

import unicodedata
from math import inf
from typing import Any

from idlecompact.adapters.texts import acp, agents, driver, dsh, history, machine
from idlecompact.fsm import Action, Ask, Reply, Report, Snapshot, Warn
from idlecompact.fsm.policy import Language

TOPICS = (machine, driver, history, dsh, agents, acp)
SENTENCES: dict[str, tuple[str, str]] = {key: pair for t in TOPICS for key, pair in t.SENTENCES.items()}
NAMED_TASKS = 5
_HOLDS = {"later": "hold_later", "floor": "hold_floor", "failures": "stopped"}


def say(language: Language, key: str, **values: object) -> str:
    english, chinese = SENTENCES[key]
    return (chinese if language == "zh" else english).format(**values)


def plain(text: str, limit: int = 200) -> str:
    """Someone else's text as one short line, with no character that a terminal would obey."""
    kept = "".join(" " if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in text[:limit])
    return " ".join(kept.split()) + ("…" if len(text) > limit else "")


def words(action: Action, language: Language) -> dict[str, str]:
    """The texts that go with an action: `text` for the user, and more for a warning or a question."""
    match action:
        case Warn(tokens, window, plan):
            size = _size(language, tokens, window)
            text = say(language, "warn", size=size) + (f" {say(language, f'plan_{plan}')}" if plan else "")
            return {"text": text, "notice": say(language, "notice", size=size)}
        case Ask():
            labels = {key: say(language, key) for key in ("header", "yes_label", "later_label")}
            return {"text": say(language, "question"), "detail": _detail(action, language), **labels}
        case Reply(status=key, reason=reason):
            return {"text": say(language, str(key or reason))}
        case Report("compacted", int(tokens), int(after)):
            return {"text": say(language, "compacted_sizes", tokens=tokens, after=after)}
        case Report(kind, detail=detail):
            return {"text": say(language, kind) + (f" ({plain(detail)})" if detail else "")}
    return {}


def status(snapshot: Snapshot) -> dict[str, Any]:
    """Where a conversation stands, and the threshold in force and why; as figures and as `text`."""
    language, marks, window = snapshot.policy.language, snapshot.marks, snapshot.window
    tokens = snapshot.tokens if snapshot.reading == "live" else snapshot.left
    size = _size(language, tokens, window) if tokens else say(language, "unmeasured")
    lines = [say(language, "status", state=snapshot.state, size=size)]
    if marks.threshold < inf:
        why = say(language, f"why_{marks.source}", ceiling=marks.ceiling)
        lines.append(say(language, "threshold", size=_size(language, int(marks.threshold), window), why=why))
    elif tokens:
        lines.append(say(language, "no_window"))
    if marks.ignored:
        lines.append(say(language, "ignored", ignored=marks.ignored, ceiling=marks.ceiling))
    if not snapshot.policy.enabled:
        lines.append(say(language, "off"))
    elif snapshot.hold and snapshot.state == "warned":
        lines.append(say(language, _HOLDS.get(snapshot.hold, snapshot.hold)))
    if snapshot.tasks:
        lines.append(_tasks(language, snapshot.tasks))
    sizes = {name: getattr(marks, name) for name in ("threshold", "urgent", "ceiling")}
    return {
        "state": str(snapshot.state),
        "enabled": snapshot.policy.enabled,
        "language": language,
        "tokens": tokens or None,
        "window": window or None,
        **{name: size if size < inf else None for name, size in sizes.items()},
        "why": marks.source,
        "text": " ".join(lines),
    }


def _size(language: Language, tokens: int, window: int) -> str:
    if not window:
        return say(language, "size", tokens=tokens)
    return say(language, "size_of_window", tokens=tokens, window=window, share=tokens / window)


def _detail(ask: Ask, language: Language) -> str:
    lines = []
    if ask.tokens:
        saving = ask.tokens - ask.estimated_after
        sizes = {"tokens": ask.tokens, "after": ask.estimated_after, "saving": saving}
        lines.append(say(language, "saving", **sizes, share=saving / ask.tokens))
    if ask.tasks:
        lines.append(_tasks(language, ask.tasks))
    return " ".join(lines)


def _tasks(language: Language, tasks: tuple[str, ...]) -> str:
    names = [plain(task, 80) for task in tasks[:NAMED_TASKS]]
    if len(tasks) > NAMED_TASKS:
        names.append(say(language, "more_tasks", count=len(tasks) - NAMED_TASKS))
    return say(language, "open_tasks", tasks="; ".join(names))
