"""Where `serve` gets its settings: a TOML file with a table per model, and the command line."""

import os
import re
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from idlecompact.fsm import InvalidInput, Policy, checks
from idlecompact.fsm.policy import SETTINGS

THRESHOLDS = frozenset({"threshold_ratio", "threshold_tokens"})
# The header of a model's table whose unquoted name has more than letters, digits, `_` and `-`.
_NEEDS_QUOTES = re.compile(r"""^[ \t]*\[ *models *\.(?! *[\w-]+ *\])([^"'#\n]+)\]""", re.MULTILINE | re.ASCII)


def settings_file() -> Path:
    """The one file that every coding agent's plugin reads."""
    if chosen := os.environ.get("IDLECOMPACT_CONFIG"):
        return Path(chosen).expanduser()
    return _folder("XDG_CONFIG_HOME", ".config") / "settings.toml"


def state_folder() -> Path:
    return _folder("XDG_STATE_HOME", ".local/state")


def _folder(variable: str, default: str) -> Path:
    chosen = Path(os.environ.get(variable, ""))
    return (chosen if chosen.is_absolute() else Path.home() / default) / "idlecompact"


class Config:
    """Later layers win: the file, the command line, the model's table, then the conversation's own."""

    def __init__(self, file: str | Path | None = None, overrides: Mapping[str, Any] | None = None) -> None:
        stored = _read(Path(file)) if file else {}
        self._base = overlay(stored, overrides or {})
        known = (*SETTINGS, "journal", "models")
        for name in self._base.keys() - known:
            raise checks.unknown("setting", name, known)

        journal = self._base.pop("journal", None)
        if journal is not None and not isinstance(journal, str):
            raise checks.invalid("journal", journal, "a path")
        beside = Path(file).parent if file and journal == stored.get("journal") else Path()
        self.journal = beside / Path(journal).expanduser() if journal else None

        self._models: dict[str, dict[str, Any]] = self._base.pop("models", {})
        if not isinstance(self._models, dict):
            raise checks.invalid("models", self._models, "a table with one table per model")
        self.default = Policy.from_dict(self._base)
        for model, settings in self._models.items():
            try:
                Policy.from_dict(settings)
            except InvalidInput as error:
                raise InvalidInput(f"[models.{model}]: {error}") from None
        self._language_set = "language" in self._base

    @classmethod
    def for_hosts(cls, file: str | None = None, overrides: Mapping[str, Any] | None = None) -> "Config":
        """The user's settings, for a host that keeps its own trigger as the rescue."""
        usual = settings_file()
        wanted = usual.exists() or os.environ.get("IDLECOMPACT_CONFIG")
        config = cls(file or (usual if wanted else None), {**(overrides or {}), "rescue": False})
        for table in config._models.values():
            table.pop("rescue", None)
        return config

    def prefer(self, language: str) -> None:
        """Use this language unless the user has set one."""
        if not self._language_set:
            self._base["language"] = language
            self.default = Policy.from_dict(self._base)

    def policy(self, model: str | None, own: Mapping[str, Any]) -> Policy:
        table = self._table(model)
        return Policy.from_dict(overlay(overlay(self._base, table), own)) if table or own else self.default

    def _table(self, model: str | None) -> Mapping[str, Any]:
        """The table with the model's own name, or else the first whose pattern matches it."""
        if model is None:
            return {}
        matches = (table for pattern, table in self._models.items() if fnmatchcase(model, pattern))
        return self._models[model] if model in self._models else next(matches, {})


def overlay(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Merge settings. A threshold in either form replaces the one under it in both."""
    replaced = THRESHOLDS if any(over.get(name) is not None for name in THRESHOLDS) else ()
    return {**{name: value for name, value in under.items() if name not in replaced}, **over}


def _read(path: Path) -> dict[str, Any]:
    try:
        text = path.expanduser().read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8; save it as UTF-8") from None
    if bare := _NEEDS_QUOTES.search(text):
        name = bare[1].strip()
        raise InvalidInput(f'{path}: the model name {name} needs quotes: write [models."{name}"]')
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{path} is not valid TOML: {error}") from None
