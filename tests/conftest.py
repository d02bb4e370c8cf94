import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import ucreg
from ucreg._diagnostics import Checks

matplotlib.use("Agg")
settings.register_profile(
    "quick",
    max_examples=12,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_configure():
    # Parallel workers start after this, and would each take every core for BLAS.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def unwarned(monkeypatch):
    """Save refits the search for warnings. Diagnostics are still there on request."""
    monkeypatch.setattr(Checks, "warnings", lambda self: [])


@pytest.fixture(scope="session")
def survey():
    return ucreg.datasets.salary_survey(600, 2000, rng=3)


@pytest.fixture(scope="session")
def fits(survey):
    """A bootstrapped fit of each kind to one survey."""
    parts = survey.formula, survey.data, survey.target, survey.pairs
    model = ucreg.UncoupledOLS.from_formula(*parts)
    glm = ucreg.UncoupledGLM.from_formula(*parts, family="gamma")
    options = {"n_boot": 199, "rng": 0}
    return {
        method: model.fit(method, **options) for method in ("ra", "tt", "latent")
    } | {
        "logistic": model.fit("tt", link="logistic", **options),
        "glm": glm.fit("latent", **options),
    }


@pytest.fixture(params=["ra", "tt", "latent", "logistic", "glm"])
def any_fit(request, fits):
    return fits[request.param]


@pytest.fixture(scope="session")
def real_data():
    """The folder with the uci, villages and gss data, which are not distributed."""
    folder = os.environ.get("UCREG_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip(
            "UCREG_DATA does not name a folder with the uci, villages and gss data"
        )
    return Path(folder)
