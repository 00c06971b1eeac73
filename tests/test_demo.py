import os
import subprocess
import sys

import pytest

from idlecompact import State

DEMO = [sys.executable, "-m", "idlecompact", "demo"]


def test_the_demo_shows_every_state_and_answers_itself_without_a_terminal():
    out = subprocess.run(DEMO, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout
    assert all(f"-> {state}:" in out for state in State)
    order = ["warning: The context is at", "Compact the conversation now?", "summarised, saving"]
    assert sorted(order, key=out.index) == order
    assert out.endswith("Compactions: 2. Interrupted turns: 0.\n")


@pytest.mark.parametrize(("typed", "compactions"), [(b"\n", 2), (b"n\ny\n", 1), (b"n\nn\n", 0)])
def test_on_a_terminal_the_user_answers(typed, compactions):
    keyboard, terminal = pytest.importorskip("pty").openpty()
    os.write(keyboard, typed)
    out = subprocess.run(DEMO, stdin=terminal, capture_output=True, text=True, timeout=60).stdout
    os.close(keyboard)
    os.close(terminal)
    assert out.endswith(f"Compactions: {compactions}. Interrupted turns: 0.\n")
