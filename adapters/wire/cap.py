"""Moves a host's own trigger out of the way of a threshold that the user has set.

A host such as DSH compacts in mid-turn once a request leaves too little room for its output cap. Each token
taken off the cap raises that trigger by one, up to a highest trigger that its settings fix.
"""

import attrs

from idlecompact.fsm import Policy, Usage
from idlecompact.fsm.marks import marks


def make_room(policy: Policy, usage: Usage, highest: int) -> tuple[Usage, dict[str, int] | None]:
    """The reading with the sizes that will hold near the threshold, and the cap that makes them hold.

    The cap is `tokens`, for requests `above` the size from which one reply could reach the old trigger.
    It is never less than half of the model's own.
    """
    window, output, trigger = usage.window or 0, usage.max_output or 0, usage.host_limit or 0
    plain = marks(policy.threshold_ratio, policy.threshold_tokens, window, output, trigger)
    if not window or not (plain.ignored or plain.source == "setting"):
        return usage, None
    wanted, ceiling = plain.ignored or int(plain.threshold), int(plain.ceiling)
    raised = min(wanted + plain.growth, highest or window, ceiling + output // 2)
    if raised <= max(wanted, ceiling):
        return usage, None
    cap = output - (raised - ceiling)
    moved = attrs.evolve(usage, max_output=cap, host_limit=trigger and max(trigger, raised))
    return moved, {"tokens": cap, "above": max(ceiling - output, 0)}
