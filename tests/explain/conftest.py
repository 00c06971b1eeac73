import pytest

from idlecompact.cli import main


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal.jsonl"


@pytest.fixture
def cli(capsys):
    """Run a command; gives its exit status, its output and its errors."""

    def run(*args):
        return main([str(arg) for arg in args]), *capsys.readouterr()

    return run
