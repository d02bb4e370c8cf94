"""RA and TT against their risks as written, and against theory."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import ucreg
from ucreg._estimators.smooth_cdf import SmoothCdf

from ..simulate import FORMULA, linked, model_of, people, point, slope_error


class Written:
    """The three data sets as arrays, with a tie as half a pair each way."""

    def __init__(self, shape, weighted=False):
        frame = people(300, 1, shape)
        data, self.target, pairs = ucreg.uncouple(frame, "y", 900, rng=2)
        rng = np.random.default_rng(0)
        pairs["count"] = rng.integers(1, 4, len(pairs))
        w = rng.uniform(1, 3, len(data)) if weighted else np.ones(len(data))
        self.model = ucreg.UncoupledOLS.from_formula(
            FORMULA, data, self.target, pairs, weights=w
        )
        self.x, self.w = np.c_[np.ones(len(data)), data], w
        self.plus = np.r_[pairs.higher, pairs.lower]
        self.minus = np.r_[pairs.lower, pairs.higher]
        self.share = (
            np.r_[1 - pairs.tie / 2, pairs.tie / 2]
            * np.tile(pairs["count"], 2)
            * w[self.plus]
            * w[self.minus]
        )

    def minimum(self, link, lam, w1, w2, start=None):
        def risk(b):
            f = link(self.x @ b)
            by_pair = (w1 - lam) * f[self.plus] + (w2 - lam) * f[self.minus]
            return np.average(f**2 - 2 * lam * f, weights=self.w) - np.average(
                by_pair, weights=self.share
            )

        start = np.zeros(4) if start is None else start
        return optimize.minimize(risk, start, jac="3-point", options={"gtol": 1e-10}).x


@pytest.mark.parametrize(
    ("shape", "options", "weighted"),
    [
        ("lognormal", {}, False),
        ("count", {}, True),
        ("lognormal", {"lam": 0}, True),
        ("count", {"w": (4, -1)}, False),
        ("lognormal", {"w": (3, 1), "lam": 0.7}, True),
    ],
)
@pytest.mark.filterwarnings("ignore:The rows are weighted")
def test_ra_minimises_its_risk(shape, options, weighted):
    case = Written(shape, weighted)
    u = (stats.rankdata(case.target) - 0.5) / len(case.target)
    w1, w2 = (
        options.get("w") or np.linalg.lstsq(np.c_[u, 1 - u], case.target, rcond=None)[0]
    )
    fit = point(case.model, **options)
    expected = case.minimum(lambda f: f, options.get("lam", (w1 + w2) / 2), w1, w2)
    assert_allclose(fit.params, expected, atol=1e-6)
    diagnostics = fit.diagnostics
    assert_allclose([diagnostics.w1, diagnostics.w2], [w1, w2])
    assert_allclose(diagnostics.err, np.abs(case.target - w1 * u - w2 * (1 - u)).mean())
    assert_allclose(diagnostics.rank_linearity, np.corrcoef(u, case.target)[0, 1] ** 2)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("lam", [0.5, 0])
@pytest.mark.filterwarnings("ignore:The rows are weighted")
def test_logistic_tt_minimises_its_risk(lam, weighted):
    case = Written("count", weighted)
    fit = point(case.model, "tt", link="logistic", lam=lam)
    assert_allclose(fit.params, case.minimum(special.expit, lam, 1, 0), atol=1e-5)


@pytest.mark.parametrize(("shape", "lam"), [("normal", 0), ("lognormal", 0.5)])
def test_marginal_tt_minimises_its_risk(shape, lam):
    case = Written(shape)
    y = case.target.to_numpy()
    # The documented kernel, and the little that its grid adds.
    width = 0.2 * min(y.std(), stats.iqr(y) / 1.349) * np.sqrt(1 + 1 / 8)
    expected = case.minimum(
        lambda f: special.ndtr((f[:, None] - y) / width).mean(axis=1),
        lam,
        1,
        0,
        point(case.model).params,
    )
    assert_allclose(point(case.model, "tt", lam=lam).params, expected, atol=2e-3)


def test_smoothed_cdf_has_exact_derivatives():
    target = ucreg.Marginal.from_sample(people(500, 0, "lognormal").y)._distribution
    cdf, f = SmoothCdf(target), np.linspace(-2, 4, 50)
    low, here, high = (cdf(f + d) for d in (-1e-6, 0, 1e-6))
    for order in (0, 1):
        assert_allclose((high[order] - low[order]) / 2e-6, here[order + 1], atol=1e-4)


@pytest.mark.parametrize("shape", ["even", "binary"])
def test_ra_is_exact_with_all_pairs(shape):
    frame = people(60, 0, shape)
    slopes = point(model_of(frame, None)).params.iloc[1:]
    assert_allclose(slopes * 59 / 60, linked(frame).iloc[1:], rtol=1e-9)


def test_ra_tends_to_three_over_pi_on_normal_data():
    frame = people(100_000)
    ratio = point(model_of(frame, 1_000_000)).params["x1"] / linked(frame)["x1"]
    assert ratio == pytest.approx(3 / np.pi, abs=0.006)


def test_known_error_rate_is_undone():
    frame = people(5000)
    clean = point(model_of(frame, 200_000)).params
    noisy = model_of(frame, 200_000, error_rate=0.2)
    assert slope_error(point(noisy).params, clean, frame) == pytest.approx(
        0.4, abs=0.02
    )
    assert slope_error(point(noisy, error_rate=0.2).params, clean, frame) < 0.03


def test_logistic_predictions_are_clipped_quantiles(fits, survey):
    fit = fits["logistic"]
    ranks = special.expit(fit.predict(which="linear"))
    assert_allclose(
        fit.fittedvalues,
        np.quantile(survey.target, ranks),
        atol=0.1 * survey.target.std(),
    )
    far = pd.DataFrame(
        {"education": [-1e3, -1e4, 1e3, 1e4], "experience": 5, "sector": "public"}
    )
    ends = fit.predict(far)
    assert ends[0] == ends[1] < survey.target.quantile(0.01)
    assert ends[2] == ends[3] > survey.target.quantile(0.99)


def test_tt_reports_a_risk_with_no_minimum():
    data = pd.DataFrame({"x": [0.0] * 20 + [1.0] * 2})
    pairs = [(20 + k % 2, k) for k in range(20)]
    model = ucreg.UncoupledOLS.from_formula("x", data, np.arange(22.0), pairs)
    for link in ("marginal", "logistic"):
        with pytest.warns(ucreg.ConvergenceWarning, match="latent"):
            fit = point(model, "tt", link=link)
        assert not fit.converged
        assert np.isfinite(fit.params).all()
        assert "NOT CONVERGED" in fit.summary().as_text()


@ucreg.confirm("far-out-values")
def test_tt_ignores_an_outlier_when_most_values_are_equal():
    frame = people(2000).assign(y=lambda f: np.maximum(f.y - 1.4, 0))
    spoilt = frame.assign(y=frame.y.mask(frame.y == frame.y.max(), 1e5))
    plain, other = (point(model_of(f, 8000), "tt").params for f in (frame, spoilt))
    assert_allclose(other, plain, rtol=0.1)
