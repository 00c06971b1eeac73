"""The policies that `simulate` compares: other harnesses' triggers, and ours at several thresholds."""

from collections.abc import Iterable, Mapping

from idlecompact import fsm
from idlecompact.adapters import triggers
from idlecompact.explain.simulation import WINDOW, Contender, Totals

THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)

PEERS = (
    Contender("goose", "Goose: 80%, before a step", trigger=lambda window: window * 0.8),
    Contender("codex", "Codex: 90%, before a step", trigger=lambda window: window * 0.9),
    Contender("pi", "pi: window less 16,384, before a step", trigger=triggers.pi),
    Contender("copilot", "Copilot CLI: 80%, in the background", None, lambda w: w * 0.95, lambda w: w * 0.8),
)
DEFAULT = Contender("default", "idlecompact at 75% (default)", fsm.Policy())
NO_TRIM = Contender("no-trim", "idlecompact at 75%, with no trim", fsm.Policy(), trims=False)

DSH_WINDOW = 1_000_000
DSH = (
    Contender("dsh-0.2", "DSH 0.2: 67.8%, before a step", trigger=triggers.dsh),
    Contender("under-dsh-0.2", "idlecompact in DSH (54%)", fsm.Policy(rescue=False), triggers.dsh),
)


HOSTS = {
    "claude-code": ("Claude Code", triggers.claude_code),
    "codex": ("Codex", triggers.codex),
    "pi": ("pi", triggers.pi),
    "dsh": ("DSH", triggers.dsh),
}


def in_host(host: str, thresholds: Iterable[float], windows: Iterable[int]) -> list[Contender]:
    """A host alone, and with its plugin at each threshold that lies under the host's own trigger."""
    name, trigger = HOSTS[host]
    ceiling = min(trigger(window) / window for window in windows)

    def ours(key: str, label: str, ratio: float | None) -> Contender:
        if host == "pi":  # its trigger is put off while the turn fits
            return Contender(key, label, fsm.Policy(threshold_ratio=ratio), trims=False)
        return Contender(key, label, fsm.Policy(threshold_ratio=ratio, rescue=False), trigger)

    return [
        Contender("alone", f"{name} alone", trigger=trigger),
        ours("default", "idlecompact, by default", None),
        *(
            ours(f"at-{r:g}", f"idlecompact at {r * 100:g}%", r)
            for r in sorted(set(thresholds))
            if r < ceiling
        ),
    ]


def advice(results: Mapping[Contender, Totals]) -> str:
    """The default, or else the highest threshold, that keeps nearly as many summaries out of turns as any.

    "Nearly" is within one, or a tenth of those of the first contender, which is without idlecompact.
    """
    alone = next(iter(results.values()))
    ours = {each: totals for each, totals in results.items() if each.policy and each is not NO_TRIM}
    enough = min(totals.interruptions for totals in ours.values()) + max(alone.interruptions / 10, 1)
    good = [each for each, totals in ours.items() if totals.interruptions <= enough]
    best = next((each for each in good if each.key == "default"), good[-1])
    if not alone.compactions:
        return "Keep the default threshold: as simulated, these conversations never fill the window."
    what = "Keep the default threshold" if best.key == "default" else f"Set threshold_ratio = {best.key[3:]}"
    chosen = results[best]
    return (
        f"{what}: {chosen.interruptions:,} of {chosen.compactions:,} summaries would fall in a turn, "
        f"against {alone.interruptions:,} of {alone.compactions:,} without idlecompact."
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
