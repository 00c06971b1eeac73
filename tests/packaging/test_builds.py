"""Each way to get the package gives all of it, outside the checkout."""

import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.packaging.steps import LINKS, check_plugin, package_files, run

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(900)]

CONSUMER = """\
from idlecompact import Policy
from idlecompact.adapters.dsh.settings import from_row
from idlecompact.fsm import Snapshot, step

reveal_type(Policy().warn)
reveal_type(from_row({}))
reveal_type(step)
Policy(threshold_ratio="high")
"""


def test_the_wheel_holds_every_source_and_data_file_and_no_other(source, dist):
    with zipfile.ZipFile(dist["wheel"]) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert {"idlecompact/py.typed", "idlecompact/adapters/dsh/plugin/index.mjs"} <= held
    assert held == {f"idlecompact/{name}" for name in package_files(source)}


def test_the_sdist_holds_no_link_and_no_second_copy(dist):
    with tarfile.open(dist["sdist"]) as sdist:
        members = sdist.getmembers()
    assert [each.name for each in members if each.issym() or any(link in each.name for link in LINKS)] == []


@pytest.mark.parametrize("route", ["wheel", "sdist", "git-url", "clone-without-symlinks"])
def test_it_installs_and_runs(source, dist, user, python, route):
    if route == "git-url":
        requirement = f"idlecompact[dsh] @ git+file://localhost{source}"  # pip 23 wants a host
    elif route == "clone-without-symlinks":
        run("git", "clone", "--config", "core.symlinks=false", source, user / "clone")
        assert all((user / "clone" / link).is_file() for link in LINKS)
        requirement = f"{user / 'clone'}[dsh]"
    else:
        requirement = f"{dist[route]}[dsh]"
    venv = user / "虚拟 env"
    inner, command = venv / "bin/python", venv / "bin/idlecompact"
    run(python, "-m", "venv", venv)
    run(inner, "-m", "pip", "install", "--no-compile", requirement)

    package = Path(run(inner, "-Bc", "import idlecompact; print(idlecompact.__path__[0])").strip())
    assert package.is_relative_to(venv)
    files = {
        str(file.relative_to(package)): file.read_bytes() for file in package.rglob("*") if file.is_file()
    }
    assert files == package_files(source)

    assert "compacting" in run(command, "demo")
    run(command, "dsh", "install")
    check_plugin(command, venv)

    if route == "wheel":  # the other routes gave the same bytes
        Path("consumer.py").write_text(CONSUMER)
        report = run(
            sys.executable, "-m", "mypy", "--strict", "--python-executable", inner, "consumer.py", code=1
        )
        assert 'consumer.py:8: error: Argument "threshold_ratio"' in report
        assert "Found 1 error" in report
        assert report.count("Revealed type") == 3
        assert "Any" not in report


def test_without_the_extra_the_demo_runs_and_dsh_says_what_to_install(dist, user):
    run(sys.executable, "-m", "venv", user / "env")
    run(user / "env/bin/pip", "install", "--no-compile", dist["wheel"])
    assert "compacting" in run(user / "env/bin/idlecompact", "demo")
    assert '".[dsh]"' in run(user / "env/bin/idlecompact", "dsh", "install", code=2)
