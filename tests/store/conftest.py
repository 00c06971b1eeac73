import os

import pytest


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    """A database. PostgreSQL's is shared, so tests give their conversations fresh names."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/state.db"
    if not (url := os.environ.get("IDLECOMPACT_POSTGRES")):
        assert os.environ.get("CI") != "true", "CI must set IDLECOMPACT_POSTGRES"
        pytest.skip("set IDLECOMPACT_POSTGRES to the URL that `.ci/postgres start DIR` prints")
    return url
