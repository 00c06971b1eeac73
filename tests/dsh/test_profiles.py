"""The profiles other than sdk, which the rest of the tests use, and web, which is in test_browser.py."""

import pytest

from tests.dsh.model import NOTICE, SUMMARY, Reply
from tests.dsh.rig import FILLER, OVER, SMALL, STEP, SUMMARISE, Chat, Dsh, todos, work


def test_headless_does_not_hold_its_answer_for_a_summary(program, tmp_path):
    dsh = Dsh(tmp_path, program=program, profile="headless", arguments=["one" + FILLER])
    script = dsh.model.expect(todos(OVER, "pending"), todos(OVER, "completed"), Reply(OVER, text="Answer."))
    with dsh:
        assert dsh.process.wait(90) == 0
        assert dsh.process.stdout.read() == b"Answer.\n"
    assert script.kinds == [STEP, STEP, STEP]
    assert NOTICE in script.requests[-1].text  # the plugin was at work


def test_acp(program, tmp_path):
    with Dsh(tmp_path, program=program, profile="acp") as dsh:
        dsh.call("initialize", {"protocolVersion": 1, "clientCapabilities": {}})
        chat = Chat(dsh, dsh.call("session/new", {"cwd": str(dsh.project), "mcpServers": []})["sessionId"])
        chat.steps.extend([todos(OVER, "pending"), todos(OVER, "completed"), Reply(OVER), Reply(SMALL)])
        for text in ("one", "two"):
            prompt = {"sessionId": chat.id, "prompt": [{"type": "text", "text": text + FILLER}]}
            assert dsh.call("session/prompt", prompt)["stopReason"] == "end_turn"
        assert chat.kinds == [STEP, STEP, STEP, SUMMARISE, STEP]
        assert SUMMARY in chat.requests[-1].text


def test_sdk_minimal_compacts_without_commands_or_questions(tmp_path):
    with Dsh(tmp_path, profile="sdk-minimal", row={"confirm": "always"}) as dsh:
        chat = dsh.chat()
        chat.turn("one", Reply(OVER))
        assert chat.kinds == [STEP, SUMMARISE]


def test_with_no_compaction_service_a_request_is_refused(program, tmp_path):
    patch = [{"id": name, "disabled": True} for name in ("compaction-basic", "command-compact")]
    with Dsh(tmp_path, program=program, patch=patch) as dsh:
        chat = dsh.chat()
        chat.turn("one", Reply(SMALL, "compact_now"), Reply(OVER))
        chat.turn("two", work(OVER), Reply(OVER))
        assert '{"ok":false,"reason":"no-compaction-service"}' in chat.requests[1].text
        assert chat.command("/autocompact now")["kind"] == "error"
        assert len([row for row in chat.rows if "cannot be compacted" in row]) == 1
        assert (chat.kinds, chat.endings) == ([STEP] * 4, ["completed"] * 2)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (
            {"modelPolicies": [{"provider": "deepseek-official", "model": "mock", "thresholdRatio": 0.5}]},
            "400,000",
        ),
        ({"auto": False}, "595,200"),
    ],
    ids=["a policy for the model", "turned off"],
)
def test_dsh_s_own_trigger_is_read_from_its_settings(tmp_path, config, expected):
    with Dsh(tmp_path, patch=[{"id": "compaction-basic", "config": config}]) as dsh:
        chat = dsh.chat()
        chat.turn("one", Reply(SMALL))
        assert f"Threshold: {expected} " in chat.status
