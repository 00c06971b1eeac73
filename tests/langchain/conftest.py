import pytest

from idlecompact.testing import World
from tests.langchain.rig import Rig


@pytest.fixture
def start():
    """Makes rigs, and checks at the end that none of them lost a message."""
    rigs = []

    def start(world=None, host=Rig, **options):
        rigs.append(host(world or World(), observer=None, **options))  # as most users run it
        return rigs[-1]

    yield start
    for rig in rigs:
        rig.close()
        rig.world.may_finish.set()
        assert rig.world.faults == []
