"""Decides when an agent's context is compacted: never while the agent is busy.

`Driver` embeds it in a Python agent loop. `idlecompact.fsm` is the pure machine under it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from idlecompact.adapters.driver.callbacks import Aborted, Compaction, Notice, Question
    from idlecompact.adapters.driver.driver import Driver
    from idlecompact.adapters.history.store.interface import MemoryStore, Store
    from idlecompact.adapters.history.tokens import estimate_tokens

from idlecompact.fsm import InvalidInput, Policy, Snapshot, State, step

__all__ = [
    "Aborted", "Compaction", "Driver", "InvalidInput", "MemoryStore", "Notice", "Policy", "Question",
    "Snapshot", "State", "Store", "estimate_tokens", "step",
]  # fmt: skip

# Loaded on first use: the driver brings asyncio, which `idlecompact serve` should not wait for.
_LAZY = {
    **dict.fromkeys(("Aborted", "Compaction", "Notice", "Question"), "driver.callbacks"),
    **dict.fromkeys(("MemoryStore", "Store"), "history.store.interface"),
    "Driver": "driver.driver",
    "estimate_tokens": "history.tokens",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'idlecompact' has no attribute {name!r}")
        return getattr(import_module(f"idlecompact.adapters.{_LAZY[name]}"), name)
