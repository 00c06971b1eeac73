import pytest

from tests.coding_model import Model
from tests.plugins.rig import Claude, Pi


def _host(kind, folder):
    model = Model()
    try:
        host = kind(folder / "home", model)
        yield host
        host.close()
    finally:
        model.close()


@pytest.fixture
def pi(tmp_path):
    yield from _host(Pi, tmp_path)


@pytest.fixture
def claude(tmp_path):
    yield from _host(Claude, tmp_path)


@pytest.fixture(params=["pi", "claude"])
def host(request):
    return request.getfixturevalue(request.param)
