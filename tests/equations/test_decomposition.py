"""The Oaxaca-Blinder decomposition, against statsmodels and against its definition."""

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.oaxaca import OaxacaBlinder

import ucreg

from ..simulate import own_answers
from ..variance.test_designs import model, replicates, sample

TERMS = "x1 + x2 + C(job)"


def workers(n_strata=15, size=12):
    frame = sample(n_strata, 2, size)
    rng, men = np.random.default_rng(1), frame.x3 == 1
    x1 = frame.x1 + 0.6 * men
    job = np.digitize(rng.standard_normal(len(frame)) + men, [0, 1])
    y = frame.y * np.exp(0.1 * job + 0.15 * x1 * men + 0.2 * men)
    return frame.assign(sex=np.where(men, "men", "women"), x1=x1, job=job, y=y)


FRAME = workers()


def decompose(frame=FRAME, terms=f"sex + {TERMS}", against="women", **options):
    made = model(frame, f"np.log(y) ~ {terms}", **options)
    return made.decompose("sex", against=against)


def direct(frame, weights):
    """Decompose by the definition, with one regression for each set of coefficients."""
    x, y, men = patsy.dmatrix(TERMS, frame), np.log(frame.y), frame.sex == "men"

    def solved(columns, w):
        w = np.sqrt(np.asarray(w))
        return np.linalg.lstsq(columns * w[:, None], y * w, rcond=None)[0]

    (m1, b1), (m0, b0) = (
        (np.average(x, 0, weights * own), solved(x, weights * own))
        for own in (men, ~men)
    )
    b = solved(np.c_[x, men], weights)[:-1]
    parts = {"explained": (m1 - m0) * b, "unexplained": m1 * (b1 - b) + m0 * (b - b0)}
    spans = x.design_info.term_name_slices | {"total": slice(None)}
    cells = {
        (k, t): float(v[span].sum())
        for k, v in parts.items()
        for t, span in spans.items()
    }
    del cells["explained", "Intercept"]
    return pd.Series(cells | {("gap", "total"): float(m1 @ b1 - m0 @ b0)})


def test_with_every_row_measured_the_estimates_are_statsmodels():
    found = decompose(known=FRAME.y, weights=None, target=FRAME.y)
    x = np.c_[FRAME.sex == "men", patsy.dmatrix(TERMS, FRAME)]
    unexplained, explained, gap = OaxacaBlinder(np.log(FRAME.y), x, 0).two_fold().params
    assert_allclose(
        found.estimate.xs("total", level="term"), [gap, explained, unexplained]
    )
    assert list(found.columns) == ["estimate", "std_err", "lower", "upper"]


def test_each_term_and_its_error_follow_from_the_definition():
    found = decompose(known=FRAME.y, groups="cluster")
    expected = direct(FRAME, FRAME.w)
    assert set(found.index) == set(expected.index)
    moved = [
        direct(FRAME, FRAME.w * (1 + 1e-6 * (FRAME.cluster == k))) for k in range(30)
    ]
    variances = 30 * (1e6 * pd.DataFrame(moved)).var()
    assert_allclose(found.estimate, expected[found.index])
    assert_allclose(found.std_err**2, variances[found.index], rtol=1e-4)
    assert_allclose((found.upper - found.estimate) / found.std_err, 2.04523, rtol=1e-5)


def test_replicate_weights_nearly_give_what_refitting_would():
    columns, scale = replicates("fay", FRAME)
    found = decompose(known=FRAME.y, replicate_weights=columns, replicate_scale=scale)
    each = pd.DataFrame([direct(FRAME, columns[k]) for k in columns])[found.index]
    expected = np.sqrt(scale * ((each - found.estimate) ** 2).sum())
    assert_allclose(found.std_err, expected, rtol=0.05, atol=3e-4)


@pytest.mark.parametrize(
    "terms",
    [
        TERMS,
        f"{TERMS} + x3",
        f"C(sex) * ({TERMS})",
        f"0 + C(sex) + {TERMS}",
        f"0 + {TERMS}",
        f"I(x3 * x1) + x3 + {TERMS}",
    ],
)
def test_the_group_s_own_terms_leave_however_they_are_written(terms):
    expected, found = decompose(known=FRAME.y), decompose(terms=terms, known=FRAME.y)
    same = found.index[[0, 2, 3, 4, -1]]
    assert len(found) == len(expected)
    assert_allclose(found.loc[same], expected.loc[same])


def test_the_other_reference_changes_the_signs():
    one, other = decompose(), decompose(against="men")
    assert_allclose(other.estimate, -one.estimate, atol=2e-3)
    assert_allclose(other.std_err, one.std_err, rtol=0.02)


@pytest.mark.parametrize("lacking", [0, 2])
def test_a_group_may_lack_a_level(lacking):
    frame = FRAME[(FRAME.job != lacking) | (FRAME.sex == "men")]
    totals = decompose(frame, known=frame.y).estimate.xs("total", level="term")
    assert_allclose(totals, direct(frame, frame.w).xs("total", level=1)[totals.index])


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize("told", ["pairs", "bounds", "some measured"])
def test_answers_lead_to_the_linked_parts_with_wider_intervals(told):
    frame = workers(20, 50)
    options = {
        "pairs": {"each": 3},
        "bounds": {"bounds": own_answers(frame.y, "the rich refuse", 0)},
        "some measured": {"known": frame.y[::3]},
    }[told]
    found, linked = decompose(frame, **options), decompose(frame, known=frame.y)
    assert (abs(found.estimate - linked.estimate) < 2 * found.std_err).all()
    # The mean of x2 and the gap in its slopes are both zero, and so is their product.
    ratios = (found.std_err / linked.std_err).drop(("unexplained", "x2"))
    assert ratios.between(0.9, 1.6).all()
    assert found.lower["unexplained", "x1"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "boys"}, "shown: 'men', 'women'"),
        ({"frame": FRAME.assign(sex=FRAME.cluster % 3)}, "two levels in by=.*subset="),
        (
            {"frame": FRAME.assign(sex=FRAME.index < 9), "against": True},
            "at least 10 rows",
        ),
        ({"terms": "x1 + sex:x2"}, "'sex:x2' gives the domains"),
        ({"terms": "x1 + C(x3):x2"}, "gives the domains"),
        ({"terms": "x1 + I(x3 + x2) + x2"}, "tell which domain"),
        ({"terms": "x1 + C(2 * job + x3)"}, "tell which domain"),
        ({"terms": "x1", "absorb": "job"}, "absorb="),
        ({"kind": ucreg.UncoupledQuantReg}, "needs UncoupledOLS"),
        ({"known": FRAME.y[(FRAME.job < 2) | (FRAME.x3 == 1)][::2]}, "in women"),
    ],
)
@ucreg.confirm("measured-not-random")
def test_bad_requests(options, message):
    with pytest.raises(ucreg.InputError, match=message):
        decompose(**options)
