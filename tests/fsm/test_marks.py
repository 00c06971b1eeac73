from math import inf

import pytest

from idlecompact.fsm import Policy, Snapshot
from idlecompact.fsm.marks import Marks

# fmt: off
CASES = [
    # ratio tokens  window   output  host           threshold urgent   ceiling  limit    growth  source     ignored
    (None, None,    200_000, 0,      0,       Marks(150_000,  170_000, 190_000, 190_000, 10_000, "window",  None)),
    (None, None,    200_000, 12_500, 0,       Marks(150_000,  168_750, 187_500, 187_500, 10_000, "window",  None)),
    (None, None,    200_000, 12_501, 0,       Marks(149_999,  168_749, 187_499, 187_499, 10_000, "output",  None)),
    (None, None,    131_072, 65_536, 0,       Marks(52_428,   58_982,  65_536,  65_536,  6_553,  "output",  None)),
    (None, None,    16_385,  32_000, 0,       Marks(6_554,    7_373,   8_193,   8_193,   819,    "output",  None)),
    (None, None,    1_001,   0,      0,       Marks(750,      850,     951,     951,     50,     "window",  None)),
    (None, None,    1_001,   63,     0,       Marks(750,      844,     938,     938,     50,     "window",  None)),
    (None, None,    200_000, 0,      135_600, Marks(108_480,  122_040, 135_600, 190_000, 10_000, "host",    None)),
    (None, None,    200_000, 0,      199_000, Marks(150_000,  170_000, 190_000, 190_000, 10_000, "window",  None)),
    (0.29, None,    100,     0,      0,       Marks(29,       62,      95,      95,      5,      "setting", None)),
    (0.5,  120_000, 200_000, 0,      0,       Marks(100_000,  145_000, 190_000, 190_000, 10_000, "setting", None)),
    (0.7,  120_000, 200_000, 0,      0,       Marks(120_000,  155_000, 190_000, 190_000, 10_000, "setting", None)),
    (None, 189_999, 200_000, 0,      0,       Marks(189_999,  189_999, 190_000, 190_000, 10_000, "setting", None)),
    (None, 190_000, 200_000, 0,      0,       Marks(150_000,  170_000, 190_000, 190_000, 10_000, "window",  190_000)),
    (0.75, None,    200_000, 0,      135_600, Marks(108_480,  122_040, 135_600, 190_000, 10_000, "host",    150_000)),
    (None, None,    10,      0,      0,       Marks(7,        8,       10,      10,      1,      "window",  None)),
    # With no window, urgent and growth go by the window that the threshold would be 75% of.
    (0.5,  150_001, 0,       0,      0,       Marks(150_001,  175_001, inf,     inf,     10_000, "setting", None)),
    (None, 150_000, 0,       0,      75_000,  Marks(60_000,   67_500,  75_000,  inf,     4_000,  "host",    150_000)),
    (0.5,  None,    0,       0,      75_000,  Marks(inf,      inf,     inf,     inf,     1,      "unknown", None)),
]
# fmt: on
# ruff: noqa: E501 - one line a case


@pytest.mark.parametrize(("ratio", "tokens", "window", "output", "host", "expected"), CASES)
def test_marks(ratio, tokens, window, output, host, expected):
    policy = Policy(threshold_ratio=ratio, threshold_tokens=tokens)
    marks = Snapshot(policy, window=window, max_output=output, host_limit=host).marks
    assert repr(marks) == repr(expected)  # 10.0 equals 10, but would show in the status
