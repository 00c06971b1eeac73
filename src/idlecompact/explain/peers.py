"""The policies that `simulate` compares: other harnesses' triggers, and ours at several thresholds."""

from collections.abc import Iterable

from idlecompact import fsm
from idlecompact.explain.simulation import WINDOW, Contender

THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)

PEERS = (
    Contender("goose", "Goose: 80%, before a step", trigger=lambda window: window * 0.8),
    Contender("codex", "Codex: 90%, before a step", trigger=lambda window: window * 0.9),
    Contender("pi", "pi: window less 16,384, before a step", trigger=lambda w: max(w - 16_384, w / 2)),
    Contender("copilot", "Copilot CLI: 80%, in the background", None, lambda w: w * 0.95, lambda w: w * 0.8),
)
DEFAULT = Contender("default", "idlecompact at 75% (default)", fsm.Policy())
NO_TRIM = Contender("no-trim", "idlecompact at 75%, with no trim", fsm.Policy(), trims=False)

DSH_WINDOW = 1_000_000
_DSH_TRIGGER = 678_464  # the window less its output cap and headroom, as shipped
DSH = (
    Contender("dsh-0.2", "DSH 0.2: 67.8%, before a step", trigger=lambda _: _DSH_TRIGGER),
    Contender("under-dsh-0.2", "idlecompact in DSH (54%)", fsm.Policy(rescue=False), lambda _: _DSH_TRIGGER),
)


def contenders(thresholds: Iterable[float] = THRESHOLDS) -> list[Contender]:
    ours = {0.75: DEFAULT}
    for ratio in thresholds:
        policy = fsm.Policy(threshold_ratio=ratio)
        if (marks := fsm.Snapshot(policy, window=WINDOW).marks).ignored:
            ceiling = marks.ceiling / WINDOW
            raise fsm.InvalidInput(
                f"a threshold must lie under the ceiling, {ceiling:g}, and {ratio:g} does not"
            )
        ours.setdefault(ratio, Contender(f"at-{ratio:g}", f"idlecompact at {ratio * 100:g}%", policy))
    return [*PEERS, *(ours[ratio] for ratio in sorted(ours)), NO_TRIM]
