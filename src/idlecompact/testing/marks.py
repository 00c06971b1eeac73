"""Text that can be followed through requests and summaries.

Each prompt, reply and tool result starts with a marker such as `<<a.3>>`: its conversation and its number.
A longer one also has a beacon such as `#0003-0017;` every 25 tokens, so that a missing part shows.
"""

import re
from collections.abc import Set
from itertools import pairwise

MARKER = re.compile(r"<<(\w+)\.(\d+)>>")
_MARK = re.compile(r"<<\w+\.\d+>>|#\d+-\d+;")


def filler(size: int, chinese: bool = False) -> str:
    return ("文" if chinese else " abc") * size


def padded(marker: str, size: int, chinese: bool = False) -> str:
    """The marker, and then `size` tokens."""
    number = int(MARKER.findall(marker)[0][1])
    beacons, rest = divmod(max(size, 0), 25)
    gap = filler(22, chinese)
    return marker + filler(rest, chinese) + "".join(f"{gap} #{number:04}-{n:04};" for n in range(beacons))


def marks_in(text: str) -> list[str]:
    return _MARK.findall(text)


def shown_whole(text: str, seen: Set[str]) -> bool:
    """Whether all of `text` was seen. A cut between two pieces may have broken a mark, but never two."""
    missing = [mark not in seen for mark in marks_in(text)]
    return not all(missing) and not any(a and b for a, b in pairwise(missing))
