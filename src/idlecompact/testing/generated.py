"""Conversations that Hypothesis makes up, for `HistoryConformance`."""

import os
from typing import TYPE_CHECKING, Any

from attrs import frozen
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from idlecompact.testing.checker import NEAR
from idlecompact.testing.world import Step, Summariser

if TYPE_CHECKING:
    from idlecompact.testing.history import HistoryConformance

WINDOW = 20_000
EXAMPLES = os.environ.get("IDLECOMPACT_EXAMPLES")  # set it for a run with a new seed, that shrinks


@frozen
class Turn:
    """What happens before a turn, and the turn. Sizes are percentages of the window."""

    before: str | None
    summariser: Summariser
    size: float
    images: int
    steps: list[Step]
    answer: Step
    ends: str


def _choice(usual: Any, weight: int, *others: Any) -> st.SearchStrategy[Any]:
    return st.sampled_from([*[usual] * weight, *others])


def worlds(lacks: dict[str, str]) -> st.SearchStrategy[dict[str, Any]]:
    rules = {
        "alternate": {"alternate": True},
        "signed-thinking": {"thinking": "signed"},
        "bound-thinking": {"thinking": "bound"},
    }
    sizes = st.fixed_dictionaries(
        {
            "density": _choice(1, 3, 0.6, 1.6),
            "summariser_accepts": _choice(None, 3, *[WINDOW // 3] * ("refusal" not in lacks)),
        }
    )
    rule = _choice({}, 1, *(facts for need, facts in rules.items() if need not in lacks))
    return st.builds(lambda sizes, rule: sizes | rule, sizes, rule)


def turns(lacks: dict[str, str]) -> st.SearchStrategy[Turn]:
    def unless(need: str, *values: Any) -> tuple[Any, ...]:
        return () if need in lacks else values

    usage = _choice("plain", 6, "cached", "none", "reasoned")
    step = st.builds(
        Step,
        tool=_choice("work", 8, "compact_now", *unless("trim", "read")),
        result=st.sampled_from([0, 3, 10, 10, 20, 20, 35, 60, 120]),
        parallel=_choice(1, 4, 3),
        usage=usage,
    )
    flaws = "fails", "empty", "verbose", "cuts", "length", "refusal", "content_filter", "error"
    return st.builds(
        Turn,
        before=_choice(None, 8, "restart", *unless("clear", "clear"), *unless("window", "switch")),
        summariser=_choice("works", 32, *flaws),
        size=st.sampled_from([0, 0, 2, 10, 10, 25, 25, 45, 78, *unless("refusal", 110)]),
        images=_choice(0, 3, *unless("images", 1)),
        steps=st.lists(step, max_size=4),
        answer=st.builds(Step, to=_choice(0, 3, 50, 80), usage=usage),
        ends=_choice("answered", 6, "fails", *unless("stop", "stopped")),
    )


def play(suite: "HistoryConformance", turn: Turn) -> None:
    """A turn may fail only by its script, or for room that no summary could or would make."""
    world = suite.world
    if turn.before == "restart":
        suite.restart()
    elif turn.before == "clear":
        suite.running.clear("a")
        world.forget("a")
    elif turn.before == "switch":
        world.window = world.accepts = WINDOW if world.window != WINDOW else WINDOW * 2 // 3
    world.summariser = turn.summariser
    world.skip(3600)  # past any back-off
    replies = len(world.requests) + len(turn.steps) + 1
    try:
        if turn.ends == "stopped":
            suite.stopped(*turn.steps, size=turn.size, images=turn.images)
        else:
            last = Step(fails=True) if turn.ends == "fails" else turn.answer
            suite.send(*turn.steps, last, size=turn.size, images=turn.images)
    except Exception:
        scripted = turn.ends == "fails" and len(world.requests) == replies
        talk = world.checker.conversations["a"]
        fixed = [message for message in (talk.last.messages if talk.last else ()) if message.role == "system"]
        hopeless = world.size([*fixed, *(said.message for said in talk.protected)]) > world.accepts * NEAR
        gave_up = any("keeps failing" in notice for notice in world.notices)
        if not (scripted or hopeless or gave_up or turn.summariser != "works"):
            raise
    suite.running.settle()


def explore(suite: "HistoryConformance") -> None:
    @settings(
        max_examples=int(EXAMPLES or 25),
        derandomize=not EXAMPLES,
        phases=[Phase.generate, *[Phase.shrink] * bool(EXAMPLES)],  # shrinking may take minutes
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(worlds(suite.lacks), st.lists(turns(suite.lacks), min_size=2, max_size=8))
    def check(facts: dict[str, Any], script: list[Turn]) -> None:
        suite.start(window=WINDOW, accepts=WINDOW, **facts)
        try:
            for turn in [*script, Turn(None, "works", 0, 0, [], Step(), "answered")]:
                play(suite, turn)
        finally:
            suite.finish()

    check()
