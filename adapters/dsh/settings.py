"""The `config` of the plugin's patch row, under the names DSH users know."""

from collections.abc import Mapping
from pathlib import Path

from idlecompact.fsm.checks import MAX_SECONDS, InvalidInput, invalid, is_number, unknown
from idlecompact.fsm.policy import Policy

NAMES = {
    "thresholdRatio": "threshold_ratio",
    "thresholdTokens": "threshold_tokens",
    "warn": "warn",
    "warnCooldownMs": "warn_cooldown",
    "confirm": "confirm",
    "confirmTimeoutMs": "confirm_timeout",
    "compactionTimeoutMs": "compaction_timeout",
    "language": "language",
    "enabled": "enabled",
    "journal": "journal",
    "config": "config",
}


def from_row(row: Mapping[str, object]) -> dict[str, object]:
    """Checked settings, times in seconds. An error names the key as the row spells it."""
    if not isinstance(row, Mapping):
        raise invalid("the row's config", row, "a mapping of names to values")
    settings: dict[str, object] = {}
    keys: dict[str, str] = {}
    for key, value in row.items():
        if key == "rescue":
            if value is not False:
                raise invalid(key, value, "false in DSH, which recovers from an overflow itself")
            continue
        name = NAMES.get(key, key)
        if name not in NAMES.values():
            raise unknown("setting", key, NAMES)
        if keys.setdefault(name, key) != key:
            raise InvalidInput(f"{keys[name]} and {key} are the same setting; keep one")
        if value is not None:
            settings[name] = _path(key, value) if name in ("journal", "config") else _value(key, name, value)
    return settings | {"rescue": False}


def _value(key: str, name: str, value: object) -> object:
    if key.endswith("Ms"):
        if not (isinstance(value, int | float) and is_number(value) and 0 <= value <= MAX_SECONDS * 1000):
            raise invalid(key, value, f"a number of milliseconds from 0 to {MAX_SECONDS * 1000:,}")
        value /= 1000
    try:
        Policy.from_dict({name: value})
    except InvalidInput as error:
        raise InvalidInput(str(error).replace(name, key, 1)) from None
    return value


def _path(key: str, value: object) -> str:
    """A relative path would mean another file in each folder that DSH is started from."""
    if isinstance(value, str):
        path = Path.home() / value[2:] if value.startswith(("~/", "~\\")) else Path(value)
        if path.is_absolute():
            return str(path)
    raise invalid(key, value, "an absolute path, or one that starts with ~/")
