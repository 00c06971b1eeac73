"""What the installer writes, as real DSH reads it."""

import subprocess

from tests.dsh import homes
from tests.dsh.model import Reply
from tests.dsh.rig import Dsh, until

USERS = "# 我的配置\r\n\r\n- id: command-compact\r\n  disabled: !!js 1 + 1 === 3\r\n".encode("utf-8-sig")


def dump(host, profile):
    command = [host.program, "--profile", profile, "--patch", host.folder / "test.patch.yml", "--dump-config"]
    return subprocess.run(command, env=host.env, capture_output=True, encoding="utf-8", check=True).stdout


def test_an_awkward_home_and_patch_file_work_and_come_back(program, tmp_path):
    host = Dsh(tmp_path / "张 三's 100% #1", program=program, plugin=False)
    patch = homes.put(host.home / "cordis.patch.yml", USERS)
    assert homes.dsh("install", host.home)[0] == 0
    homes.replace(patch, "config: {}", "config: {thresholdTokens: !!js 100 * 1000}")
    with host:
        chat = host.chat()
        until(lambda: chat.turn("one", Reply(90_000)) or chat.state, "the engine")
        assert "summary" not in chat.kinds
        chat.turn("two", Reply(110_000))
        assert chat.kinds[-1] == "summary"
    for profile in ("sdk", "headless", "web"):
        assert dump(host, profile).count("id: idlecompact") == 1
    assert homes.dsh("doctor", host.home)[0] == 0
    assert homes.dsh("uninstall", host.home)[0] == 0
    assert patch.read_bytes() == USERS
    assert "id: idlecompact" not in dump(host, "sdk")


def test_doctor_knows_each_tested_version(program, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(program.parent))
    last = homes.dsh("doctor", tmp_path)[1].splitlines()[-1]
    assert last.startswith("ok      DSH 0.")
    assert last.endswith(str(program))
