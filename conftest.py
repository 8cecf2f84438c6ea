import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test gets its own empty audit store."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOLDWATER_HOME", str(folder))
    return folder
