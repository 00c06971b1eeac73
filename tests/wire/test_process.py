"""`idlecompact serve` as a child process."""

import json
import os
import subprocess
import sys

import pytest

SERVE = [sys.executable, "-m", "idlecompact", "serve"]
TICK = b'{"conversation": "a", "at": 1, "type": "tick"}'


def serve(data, *args, **options):
    done = subprocess.run([*SERVE, *args], input=data, capture_output=True, timeout=60, **options)
    assert (done.returncode, done.stderr) == (0, b"")
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_each_reply_is_flushed_and_the_end_of_input_ends_it():
    with subprocess.Popen(SERVE, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:
        for _ in range(2):
            child.stdin.write(TICK + b"\n")
            assert json.loads(child.stdout.readline())["state"] == "normal"
    assert child.returncode == 0


def test_a_bom_crlf_and_a_missing_last_newline_are_fine():
    assert [reply["state"] for reply in serve(b"\xef\xbb\xbf" + TICK + b"\r\n" + TICK)] == ["normal"] * 2


@pytest.mark.parametrize("encoding", ["gbk", "ascii"])
def test_the_wire_is_utf8_whatever_the_locale(encoding):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": encoding}
    request = '{"conversation": "对话🙂", "at": 1, "type": "usage", "tokens": 9, "window": 10}'
    [reply] = serve(request.encode(), "--set", "language=zh", env=env)
    assert reply["conversation"] == "对话🙂"
    assert reply["actions"][0]["text"].startswith("上下文")


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
def test_a_30_mb_line_gets_one_error_under_a_memory_cap_that_it_would_not_fit():
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (30 * 2**20,) * 2)

    replies = serve(b'{"a": "' + b"x" * 30 * 2**20 + b'"}\n' + TICK, preexec_fn=cap)
    assert [next(iter(reply)) for reply in replies] == ["error", "conversation"]


@pytest.mark.parametrize("excess", [-1, 0, 1, 2**20 + 1])
def test_lines_around_the_limit_get_one_reply_each(excess):
    replies = serve(TICK.ljust(2**20 + excess) + b"\n" + TICK)
    assert ["error" in reply for reply in replies] == [excess > 0, False]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--set", "threshold_ratio=75"], "did you mean 0.75?"),
        (["--set", "warn"], "NAME=VALUE"),
        (["--set", "confirm=sometimes"], "'after-task'"),
        (["--config", "missing.toml"], "missing.toml"),
    ],
)
def test_bad_settings_stop_it_with_one_line(args, cause):
    done = subprocess.run([*SERVE, *args], input="", capture_output=True, text=True)
    [message] = done.stderr.splitlines()
    assert done.returncode == 2
    assert cause in message
