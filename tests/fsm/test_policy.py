from types import MappingProxyType

import attrs
import pytest

from idlecompact.fsm import Policy
from tests.fsm.refusal import refusal

RATIO = "a number above 0 and at most 1"
COUNT = "a whole number from 0 to 10,000,000,000"
SECONDS = "a number of seconds from 0 to 100,000,000,000"


def test_defaults():
    assert attrs.asdict(Policy()) == {
        "threshold_ratio": None,
        "threshold_tokens": None,
        "warn": True,
        "warn_cooldown": 300,
        "confirm": "after-task",
        "confirm_timeout": None,
        "rescue": True,
        "compaction_timeout": 600,
        "language": "en",
        "enabled": True,
    }


@pytest.mark.parametrize(
    ("name", "value", "wanted"),
    [
        ("threshold_ratio", 75, f"{RATIO}, not 75; did you mean 0.75?"),
        ("threshold_ratio", 1.5, f"{RATIO}, not 1.5; did you mean 0.015?"),
        ("threshold_ratio", 100, f"{RATIO}, not 100; did you mean 1?"),
        ("threshold_ratio", 101, f"{RATIO}, not 101"),
        ("threshold_ratio", 0, f"{RATIO}, not 0"),
        ("threshold_ratio", float("nan"), f"{RATIO}, not nan"),
        ("threshold_ratio", "0.75", f"{RATIO}, not '0.75'"),
        ("threshold_ratio", True, f"{RATIO}, not True"),
        ("threshold_tokens", 0, "more than 0, not 0"),
        ("threshold_tokens", -1, f"{COUNT}, not -1"),
        ("threshold_tokens", 0.75, f"{COUNT}, not 0.75"),
        ("warn", "false", "true or false, not 'false'"),
        ("warn_cooldown", -1, f"{SECONDS}, not -1"),
        ("warn_cooldown", float("inf"), f"{SECONDS}, not inf"),
        ("confirm", "ask", "one of 'after-task', 'always', 'never', not 'ask'"),
        ("confirm_timeout", 0, "more than 0, not 0"),
        ("confirm_timeout", "60", f"{SECONDS}, not '60'"),
        ("rescue", 1, "true or false, not 1"),
        ("compaction_timeout", 0, "more than 0, not 0"),
        ("compaction_timeout", None, f"{SECONDS}, not None"),
        ("language", "fr", "one of 'en', 'zh', not 'fr'"),
        ("enabled", None, "true or false, not None"),
    ],
)
def test_a_bad_value_is_refused_by_name(name, value, wanted):
    assert refusal(Policy, **{name: value}) == f"{name} must be {wanted}"


@pytest.mark.parametrize(
    "settings",
    [{"threshold_ratio": 1}, {"threshold_tokens": 1}, {"warn_cooldown": 0}, {"confirm_timeout": 0.1}],
)
def test_values_at_the_edge_are_taken(settings):
    assert attrs.asdict(Policy.from_dict(MappingProxyType(settings))).items() >= settings.items()


def test_an_unknown_key_is_told_the_nearest():
    message = "unknown setting 'thresholdRatio'; did you mean 'threshold_ratio'?"
    assert refusal(Policy.from_dict, {"thresholdRatio": 0.5}) == message
    assert refusal(Policy, thresholdRatio=0.5) == message


@pytest.mark.parametrize("key", ["zzz", 7])
def test_a_key_near_nothing_is_told_them_all(key):
    known = ", ".join(sorted(attrs.fields_dict(Policy)))
    assert refusal(Policy.from_dict, {key: 1}) == f"unknown setting {key!r}; known: {known}"


def test_settings_are_an_object():
    assert refusal(Policy.from_dict, ["warn"]) == "the settings must be an object, not ['warn']"


def test_a_policy_is_frozen():
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        Policy().warn = False
