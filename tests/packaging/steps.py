"""What the packaging tests do again and again."""

import json
import os
import subprocess
from pathlib import Path

from tests.dsh.model import Reply
from tests.dsh.rig import OVER, SMALL, Dsh, until

ROOT = Path(__file__).parents[2]
LINKS = ("src/idlecompact/adapters", "src/idlecompact/fsm")


def run(*command, cwd=None, code=0):
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    assert done.returncode == code, done.stdout + done.stderr
    return done.stderr if code == 2 else done.stdout


def tracked():
    names = run("git", "ls-files", "-z", cwd=ROOT).split("\0")
    return [name for name in names if name and os.path.lexists(ROOT / name)]


def package_files(source):
    """Every source and data file, by the path it must have inside the installed package."""
    names = run("git", "ls-files", "-z", "src/idlecompact", "fsm", "adapters", cwd=source).split("\0")
    return {
        name.removeprefix("src/idlecompact/"): (source / name).read_bytes()
        for name in names
        if name and name not in LINKS
    }


def check_plugin(command, environment, **env):
    """Real DSH compacts with the plugin in $DSH_HOME, on the engine in `environment`."""
    home = Path(os.environ["DSH_HOME"])
    engine = json.loads((home / "idlecompact/engine.json").read_bytes())
    assert Path(engine["command"][0]).is_relative_to(environment)
    assert "answers" in run(command, "dsh", "doctor")
    host = Dsh(Path("host").absolute(), plugin=False, home=home)
    host.env.update(env)
    with host:
        chat = host.chat()
        until(lambda: chat.turn("hello", Reply(SMALL)) or chat.state, "the engine")
        chat.turn("more", Reply(OVER))
        assert chat.kinds[-1] == "summary"
