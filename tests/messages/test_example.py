import os
import subprocess
import sys
from pathlib import Path

from idlecompact.testing import Step, World
from idlecompact.testing.world import SUMMARY
from tests.providers import Server

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_loop.py"


def test_the_example_is_a_whole_loop_in_under_15_lines():
    assert len(EXAMPLE.read_text().splitlines()) < 15
    with Server(World(window=128_000, accepts=128_000)) as server:
        world = server.world
        scripts = [Step(60)], [Step(tool="compact_now"), Step(78)], [Step()]
        typed = "".join(f"{world.prompt('a', steps)}\n" for steps in scripts)
        environment = os.environ | {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": "-"}
        done = subprocess.run(
            [sys.executable, EXAMPLE], input=f"{typed}\n", env=environment, capture_output=True, text=True
        )
    assert (done.returncode, done.stderr, world.faults) == (0, "", [])
    assert "The context is at" in done.stdout
    assert SUMMARY in world.requests[-1]
