"""The sizes that a reading is judged against."""

from functools import lru_cache
from math import inf
from typing import Literal

from attrs import frozen

Source = Literal["setting", "window", "output", "host", "unknown"]


@frozen
class Marks:
    """Token counts; `inf` where not known. A reading is over a mark when it is strictly greater."""

    threshold: float  # compaction is wanted
    urgent: float  # open tasks no longer hold the question back
    ceiling: float  # the lower of `limit` and the host's own trigger
    limit: float  # the window less the reserve: the next request does not fit
    growth: int  # how much more it takes to warn, ask or try again
    source: Source  # what set the threshold
    ignored: int | None  # the user's threshold, if it did not lie under the ceiling


@lru_cache(maxsize=256)
def marks(ratio: float | None, tokens: int | None, window: int, max_output: int, host_limit: int) -> Marks:
    """Work out the marks from the user's thresholds and the model's sizes (0 where unknown)."""
    if not window and not tokens:
        return Marks(inf, inf, inf, inf, 1, "unknown", None)
    reserve = min(max(window // 20, max_output), window // 2)
    limit = window - reserve if window else inf
    ceiling = min(limit, host_limit or inf)
    chosen = min(tokens or inf, round(ratio * window) if ratio and window else inf)

    source: Source
    if chosen < ceiling:
        threshold, source = chosen, "setting"
    elif window and window * 3 // 4 <= ceiling * 4 // 5:
        threshold, source = window * 3 // 4, "window"
    else:
        threshold, source = ceiling * 4 // 5, "host" if ceiling < limit else "output"

    scale = window or int(threshold) * 4 // 3  # with no window, the one that this threshold is 75% of
    urgent = (threshold + min(ceiling, scale)) // 2
    ignored = int(chosen) if ceiling <= chosen < inf else None
    return Marks(threshold, urgent, ceiling, limit, max(scale // 20, 1), source, ignored)
