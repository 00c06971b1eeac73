"""The names in the plugin's patch row."""

import re
import subprocess
import sys
from pathlib import Path

import attrs
import pytest

from idlecompact import InvalidInput, Policy
from idlecompact.adapters.dsh.settings import NAMES, from_row


def test_names_and_units_are_translated():
    row = {"thresholdRatio": 0.6, "warn": False, "warnCooldownMs": 1500, "compactionTimeoutMs": 90_000}
    assert Policy.from_dict(from_row(row)) == Policy(
        threshold_ratio=0.6, warn=False, warn_cooldown=1.5, compaction_timeout=90, rescue=False
    )


def test_snake_case_names_stay_in_seconds():
    assert from_row({"warn_cooldown": 20}) == {"warn_cooldown": 20, "rescue": False}


def test_a_key_with_no_value_keeps_its_default():
    assert from_row({"warnCooldownMs": None, "journal": None, "rescue": False}) == {"rescue": False}


@pytest.mark.parametrize("text", ["~/j.jsonl", "~\\j.jsonl"])
def test_a_path_may_start_at_the_users_home(text):
    assert from_row({"journal": text})["journal"] == str(Path.home() / "j.jsonl")


def test_every_setting_has_a_name_and_is_documented():
    assert set(NAMES.values()) == {*attrs.fields_dict(Policy), "journal", "config"} - {"rescue"}
    page = (Path(__file__).parents[2] / "docs/dsh-install.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"| `{name}` |" not in page] == []


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"thresholdRatio": 75}, "thresholdRatio must be a number above 0 and at most 1, not 75; did you"),
        ({"tresholdRatio": 0.5}, "unknown setting 'tresholdRatio'; did you mean 'thresholdRatio'?"),
        ({"warnCooldown": 5}, "did you mean 'warnCooldownMs'?"),
        ({7: 1}, "unknown setting 7"),
        ({"warn": "no"}, "warn must be true or false"),
        ({"thresholdTokens": "256k"}, "thresholdTokens must be a whole number"),
        ({"warnCooldownMs": "5m"}, "warnCooldownMs must be a number of milliseconds"),
        ({"warnCooldownMs": True}, "warnCooldownMs must be a number of milliseconds"),
        ({"warnCooldownMs": -1}, "not -1"),
        ({"warnCooldownMs": 10**400}, "not a huge number"),
        ({"confirmTimeoutMs": 0}, "confirmTimeoutMs must be more than 0"),
        ({"warnCooldownMs": 1, "warn_cooldown": 1}, "warnCooldownMs and warn_cooldown are the same setting"),
        ({"rescue": True}, "rescue must be false in DSH"),
        ({"journal": "j.jsonl"}, "journal must be an absolute path"),
        ({"config": 3}, "config must be an absolute path"),
        ([], "config must be a mapping"),
    ],
)
def test_a_bad_row_is_refused_in_its_own_words(row, message):
    with pytest.raises(InvalidInput, match=re.escape(message)):
        from_row(row)


def test_the_engine_does_not_import_the_yaml_parser():
    code = "import sys, idlecompact.adapters.dsh.settings; print('ruamel.yaml' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
