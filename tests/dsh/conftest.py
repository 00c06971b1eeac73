import os
from pathlib import Path

import pytest

from tests.dsh.rig import DSH, Dsh


def missing(reason):
    """CI must have everything; a developer's machine need not."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session", params=["0.2.1", "0.1.5"])
def program(request):
    """The `dsh` command of each tested version."""
    if request.param == "0.2.1":
        return DSH
    if not (venv := os.environ.get("IDLECOMPACT_OLD_DSH")):
        missing("set IDLECOMPACT_OLD_DSH to a virtual environment with deepseek-harness-sdk==0.1.5rc1")
    return Path(venv).resolve() / "bin" / "dsh"


@pytest.fixture(scope="session")
def dsh(program, tmp_path_factory):
    """DSH with default settings, shared by the tests that only hold conversations in it."""
    with Dsh(tmp_path_factory.mktemp("dsh"), program=program) as dsh:
        yield dsh
        assert dsh.process.poll() is None
        assert "idlecompact" not in dsh.stderr
