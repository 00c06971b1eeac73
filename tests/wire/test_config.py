import json
from unittest.mock import ANY

import pytest

from idlecompact import InvalidInput
from idlecompact.adapters.wire.config import Config
from idlecompact.adapters.wire.server import Server

TOML = """\
threshold_ratio = 0.6
language = "zh"  # 中文

[models."small-*"]
threshold_tokens = 20000

[models."small-but-special"]
threshold_ratio = 0.9
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "settings.toml"


@pytest.mark.parametrize(
    "data",
    [TOML.encode(), TOML.encode("utf-8-sig"), TOML.replace("\n", "\r\n\r\n").encode("utf-8-sig")],
    ids=["clean", "bom", "bom-crlf-blank"],
)
def test_each_model_gets_its_threshold(file, data):
    file.write_bytes(data)
    config = Config(file)
    policies = [config.policy(model, {}) for model in (None, "large", "small-1", "small-but-special")]
    thresholds = [(policy.threshold_ratio, policy.threshold_tokens) for policy in policies]
    assert thresholds == [(0.6, None), (0.6, None), (None, 20_000), (0.9, None)]
    assert {policy.language for policy in policies} == {"zh"}


def test_the_command_line_wins_over_the_file(file):
    file.write_text(TOML, encoding="utf-8")
    policy = Config(file, {"threshold_tokens": 5, "language": "en"}).default
    assert (policy.threshold_ratio, policy.threshold_tokens, policy.language) == (None, 5, "en")


def test_a_new_models_threshold_is_judged_by_its_own_window(file):
    file.write_text("[models.large]\nthreshold_ratio = 0.2\n")
    server = Server(Config(file))
    usage = {"conversation": "a", "at": 0, "type": "usage", "tokens": 100_000}
    for model, window in (("small", 200_000), ("large", 1_000_000)):
        assert json.loads(server.reply(json.dumps(usage | {"model": model, "window": window}).encode())) == {
            "conversation": "a", "state": "normal", "actions": [], "wake_at": None,
                "over": False, "due": False, "veto": True, "threshold": ANY, "cap": None,
        }  # fmt: skip
    assert b'"compact"' in server.reply(json.dumps(usage | {"tokens": 200_001}).encode())


def test_a_journal_named_in_the_file_lies_beside_it(file):
    file.write_text('journal = "log.jsonl"')
    assert Config(file).journal == file.parent / "log.jsonl"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"treshold_ratio = 0.5", "did you mean 'threshold_ratio'"),
        (b"jurnal = 'x'", "did you mean 'journal'"),
        (b"[models.x]\nthreshold_ratio = 75", r"\[models.x\]: .* 0.75"),
        (b"models = 3", "one table per model"),
        (b"warn = ", "not valid TOML"),
        ("warn = false".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused_by_cause(file, data, cause):
    file.write_bytes(data)
    with pytest.raises(InvalidInput, match=cause):
        Config(file)


@pytest.mark.parametrize("name", ["gpt-5.2", "deepseek/v4", "claude-*", "qwen3:8b", "us.anthropic.opus[1m]"])
def test_a_model_name_that_needs_quotes_is_shown_with_them(file, name):
    file.write_text(f"[models.plain-name_4]\n  [ models.{name} ]  # mine\r\nwarn = false\n")
    with pytest.raises(InvalidInput) as refusal:
        Config(file)
    cure = f'[models."{name}"]'
    assert cure in str(refusal.value)
    file.write_text(f"{cure}\nwarn = false\n")
    assert not Config(file).policy(name, {}).warn
