"""Where each coding agent compacts in mid-turn by itself, given the window that it reports."""


def claude_code(window: int) -> int:
    return max(min(window - 33_000, window * 96 // 100), window // 2)


def codex(window: int) -> int:
    """It reports 95% of the window, and compacts at 90%."""
    return window * 90 // 95


def dsh(window: int) -> int:
    """As shipped: 1,000,000 less its output cap and its headroom."""
    return window * 678_464 // 1_000_000


def opencode(window: int) -> int:
    """It keeps up to 32,000 tokens free for the output."""
    return max(window - 32_000, window // 2)


def pi(window: int) -> int:
    return max(window - 16_384, window // 2)
