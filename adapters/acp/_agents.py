"""What the protocol does not say about the agents that are known. Any other gets the defaults."""

from collections.abc import Callable

from attrs import frozen

from idlecompact.adapters import triggers
from idlecompact.adapters.acp._rpc import Json, objects, part


@frozen
class Agent:
    # Where it compacts in mid-turn, given the window that it reports; 0 if that is not known.
    trigger: Callable[[int], int] = lambda window: 0
    # Whether its first reading after a compaction is the size of the whole context.
    measures_afterwards: bool = True
    # OpenCode 1 does not advertise `/compact`, streams the summary as an answer, reports no outcome,
    # and spends the next prompt on finishing a compaction that failed or was cancelled.
    compacts_as_a_turn: bool = False


def identify(info: Json) -> Agent:
    name = str(info.get("name")).lower()
    if name.endswith("claude-agent-acp"):
        return Agent(triggers.claude_code, measures_afterwards=False)
    if name.endswith("codex-acp"):
        return Agent(triggers.codex)
    if name == "opencode":
        first = str(info.get("version")).startswith("1.")
        return Agent(triggers.opencode, measures_afterwards=False, compacts_as_a_turn=first)
    return Agent()


def at_work(update: Json) -> bool | None:
    """Whether an update shows a turn under way or over, for the turns that an agent starts by itself."""
    kind = update.get("sessionUpdate")
    if status := part(update, "_meta", "codex", "threadStatus"):
        return status.get("type") == "active"
    if kind in ("agent_message_chunk", "agent_thought_chunk", "tool_call"):
        return True
    if kind == "usage_update" and update.get("cost"):  # Claude and OpenCode price a turn at its end
        return False
    return None


def plan_in(update: Json) -> tuple[object, list[Json]] | None:
    """The name and the entries of a plan that an update replaces."""
    match update:
        case {"sessionUpdate": "plan", "entries": entries}:
            return None, objects(entries)
        case {"sessionUpdate": "plan_update", "plan": {"planId": str(name), **plan}}:
            return name, objects(plan.get("entries"))
        case {"sessionUpdate": "plan_removed", "planId": str(name)}:
            return name, []
        case {"title": "todowrite", "rawInput": {"todos": entries}}:  # OpenCode 1
            return None, objects(entries)
    return None


def model_in(holder: Json) -> str | None:
    """The chosen model, in a result or an update that lists the session's options."""
    for option in objects(holder.get("configOptions")):
        if option.get("category") == "model" and isinstance(name := option.get("currentValue"), str):
            return name or None
    return None
