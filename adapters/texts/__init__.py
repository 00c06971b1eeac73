"""Every sentence, in English and Chinese, and how actions and snapshots are put into words."""

import unicodedata
from collections.abc import Iterator
from math import inf
from typing import Any

from idlecompact.adapters.texts import acp, agents, driver, dsh, history, machine
from idlecompact.fsm import Action, Ask, Reply, Report, Snapshot, Warn, outlook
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


def words(action: Action, language: Language) -> dict[str, Any]:
    """The texts that go with an action: `text` for the user, and more for a warning or a question."""
    match action:
        case Warn(tokens, window, plan):
            size = _size(language, tokens, window)
            text = say(language, "warn", size=size) + (f" {say(language, f'plan_{plan}')}" if plan else "")
            return {"text": text, "notice": say(language, "notice", size=size)}
        case Ask():
            labels = {key: say(language, key) for key in ("header", "yes_label", "later_label")}
            return {"text": say(language, "question"), **_details(action, language), **labels}
        case Reply(status=key, reason=reason):
            return {"text": say(language, str(key or reason))}
        case Report("compacted", int(tokens), int(after)):
            return {"text": say(language, "compacted_sizes", tokens=tokens, after=after)}
        case Report(kind, detail=detail):
            return {"text": say(language, kind) + (f" ({plain(detail)})" if detail else "")}
    return {}


def status(snapshot: Snapshot) -> dict[str, Any]:
    """Where a conversation stands, as data that goes to JSON, and as `headline` and `text`."""
    language, marks, plan = snapshot.policy.language, snapshot.marks, outlook.plan(snapshot)
    tokens = snapshot.size or snapshot.left
    size = _size(language, tokens, snapshot.window)
    news = [say(language, "status_size", size=size) if tokens else say(language, "unmeasured")]
    if plan:
        news.insert(0, say(language, f"plan_{plan}"))
    elif not snapshot.policy.enabled:
        news.insert(0, say(language, "off"))
    elif snapshot.hold and snapshot.state == "warned":
        news.insert(0, say(language, _HOLDS.get(snapshot.hold, snapshot.hold)))
    sizes = {name: getattr(marks, name) for name in ("threshold", "urgent", "ceiling")}
    saving = {"tokens": snapshot.saved_from or None, "after": snapshot.saved_to or None}
    return {
        "state": str(snapshot.state),
        "state_text": say(language, f"state_{snapshot.state}"),
        "plan": plan,
        "enabled": snapshot.policy.enabled,
        "language": language,
        "tokens": tokens or None,
        "window": snapshot.window or None,
        **{name: size if size < inf else None for name, size in sizes.items()},
        "why": marks.source,
        "tasks": list(snapshot.tasks),
        "trimmed": snapshot.trimmed,
        "question": _question(snapshot) if snapshot.state == "awaiting-confirmation" else None,
        "last_saving": saving if any(saving.values()) else None,
        "headline": " ".join(news),
        "text": " ".join((*news, *_background(snapshot, tokens))),
    }


def _question(snapshot: Snapshot) -> dict[str, Any]:
    ask = outlook.question(snapshot)
    return {**ask.to_dict(), "tasks": list(ask.tasks), **words(ask, snapshot.policy.language)}


def _background(snapshot: Snapshot, tokens: int) -> Iterator[str]:
    """The sentences of the status that follow its news."""
    language, marks = snapshot.policy.language, snapshot.marks
    if marks.threshold < inf:
        why = say(language, f"why_{marks.source}", ceiling=marks.ceiling)
        yield say(language, "threshold", size=_size(language, int(marks.threshold), snapshot.window), why=why)
    elif tokens:
        yield say(language, "no_window")
    if marks.ignored:
        yield say(language, "ignored", ignored=marks.ignored, ceiling=marks.ceiling)
    if not snapshot.policy.enabled and outlook.plan(snapshot):
        yield say(language, "off")
    if snapshot.trimmed:
        yield say(language, "status_trimmed")
    if snapshot.tasks:
        yield _tasks(language, snapshot.tasks)


def _size(language: Language, tokens: int, window: int) -> str:
    if not window:
        return say(language, "size", tokens=tokens)
    return say(language, "size_of_window", tokens=tokens, window=window, share=tokens / window)


def _details(ask: Ask, language: Language) -> dict[str, Any]:
    """`detail` is `saving` and `task_lines` in one line, for a host that shows no list."""
    saving = ""
    if ask.tokens:
        saved = ask.tokens - ask.estimated_after
        sizes = {"tokens": ask.tokens, "after": ask.estimated_after, "saving": saved}
        saving = say(language, "saving", **sizes, share=saved / ask.tokens)
    detail = f"{saving} {_tasks(language, ask.tasks)}".strip() if ask.tasks else saving
    return {"detail": detail, "saving": saving, "task_lines": _task_lines(language, ask.tasks)}


def _task_lines(language: Language, tasks: tuple[str, ...]) -> list[str]:
    names = [plain(task, 80) for task in tasks[:NAMED_TASKS]]
    if len(tasks) > NAMED_TASKS:
        names.append(say(language, "more_tasks", count=len(tasks) - NAMED_TASKS))
    return names


def _tasks(language: Language, tasks: tuple[str, ...]) -> str:
    return say(language, "open_tasks", tasks="; ".join(_task_lines(language, tasks)))
