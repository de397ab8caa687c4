"""What every test gets: a cleared environment, a scratch home, both event loops, fixed seeds."""

import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

_KEPT = {"PATH", "SYSTEMROOT", "TMPDIR", "TEMP", "TMP"}
_MACHINE_ENV = dict(os.environ)


@pytest.fixture(scope="session")
def installer_env():
    """The machine's own environment, for pip and model downloads only. Never for the product."""
    return dict(_MACHINE_ENV)


@pytest.fixture(autouse=True)
def scratch_home(monkeypatch, tmp_path_factory):
    for name in list(os.environ):
        if name not in _KEPT and not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    return home


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param
