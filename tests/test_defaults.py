"""A plain fit is right, and whatever is in doubt reaches a script and a reader."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal

import ucreg
from ucreg import AmbiguousInputError, InputError, Marginal
from ucreg._checks.readings import READINGS

from .simulate import FORMULA, draw, linked, model_of, people, slope_ratio, text_of

FRAME = people(600, 0, "lognormal")
DATA, TARGET, PAIRS = ucreg.uncouple(FRAME, "y", 1800, rng=0)
CODED = np.r_[TARGET, [9999] * 6]


def model(data=DATA, target=TARGET, pairs=PAIRS, kind=ucreg.UncoupledOLS, **options):
    return kind.from_formula(FORMULA, data, target, pairs, **options)


def test_a_plain_fit_has_the_linked_slopes_of_real_earnings():
    frame, formula, _ = draw("wage1", 3000, np.random.default_rng(0))
    with ucreg.confirm("top-coded"):  # Drawing with replacement repeats the maximum.
        made = model_of(frame, 9000, formula=formula)
    plain, ra = (
        slope_ratio(fit.params, linked(frame, formula), frame)
        for fit in (made.fit(n_boot=99), made.fit("ra", n_boot=99))
    )
    assert plain == pytest.approx(1, abs=0.04) and ra < 0.94


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (ucreg.UncoupledOLS, {}),
        (ucreg.UncoupledGLM, {"family": "gamma"}),
        (ucreg.UncoupledQuantReg, {}),
    ],
)
def test_every_model_defaults_to_latent_and_the_adaptive_correction(kind, options):
    made = model(kind=kind, known=FRAME.y[::5], **options)
    plain = made.fit(cov_type="none").params
    named = {"method": "latent", "cov_type": "none"}
    assert_series_equal(plain, made.fit(correction="adaptive", **named).params)
    assert not np.allclose(plain, made.fit(correction="full", **named).params)


@pytest.mark.parametrize("method", ["latent", "ra", "tt"])
def test_fit_raises_the_findings_that_are_warnings(method):
    with pytest.warns(ucreg.InferenceWarning) as caught:
        fit = model(target=TARGET[:40]).fit(method, cov_type="sandwich")
    raised = {str(warning.message).split("]")[0][1:] for warning in caught}
    found = {f.code for f in fit.diagnostics.findings if f.severity == "warning"}
    assert "small-target" in raised and raised <= found
    assert raised == found or method != "latent"
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize("method", ["ra", "tt"])
def test_the_paper_s_methods_warn_of_a_skewed_target_at_once(method):
    with pytest.warns(ucreg.InferenceWarning, match="approximation-bias"):
        model().fit(method, cov_type="none")


def test_a_clean_study_is_silent_and_has_no_findings(capsys):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert "No findings" in text_of(model().fit(rng=0))
    assert capsys.readouterr().err == ""


def test_confirm_holds_for_its_own_codes_and_block_only():
    with ucreg.confirm("far-out-values"), ucreg.confirm("top-coded"):
        assert Marginal.from_sample(CODED).mean() == pytest.approx(CODED.mean())
    with ucreg.confirm("top-coded"), pytest.raises(AmbiguousInputError) as caught:
        Marginal.from_sample(CODED)
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, InputError) and error.code == "far-out-values"
    assert str(error).endswith('`with ucreg.confirm("far-out-values"):`.')


@pytest.mark.parametrize("codes", [(), ("far-out",), (["top-coded"],)])
def test_confirm_lists_its_codes(codes):
    with pytest.raises(InputError, match="'far-out-values'"), ucreg.confirm(*codes):
        pass


def test_the_manual_has_every_code(request):
    manual = (request.config.rootpath / "docs" / "data.md").read_text("utf-8")
    assert [code for code in READINGS if f"`{code}`" not in manual] == []


def test_what_was_confirmed_earlier_is_in_the_summary_and_the_file(tmp_path):
    with ucreg.confirm("far-out-values", "top-coded"):
        fit = model(target=Marginal.from_sample(CODED)).fit(cov_type="none")
    fit.save(tmp_path / "fit")
    for text in map(text_of, (fit, ucreg.load(tmp_path / "fit"))):
        assert "Confirmed: far-out-values in target" in text
        assert "No findings" not in text


def test_a_confirmation_that_was_not_needed_is_not_reported():
    with ucreg.confirm(*READINGS):
        assert "Confirmed" not in text_of(model().fit(cov_type="none"))


def test_what_was_dropped_earlier_is_in_the_summary():
    asked = pd.DataFrame({"a": PAIRS.higher, "b": PAIRS.lower, "won": PAIRS.higher})
    asked["won"] = asked["won"].mask(asked.index < 7)
    counts = pd.Series([250, 200, 150, 9], ["Under 1", "1-2", "2+", "Not stated"])
    with pytest.warns(ucreg.DroppedDataWarning):
        pairs = ucreg.pairs_from_outcomes(asked, "a", "b", winner="won")
        table = Marginal.from_table(counts)
    text = text_of(model(target=table, pairs=pairs).fit(cov_type="none"))
    assert "7 questions" in text and "Not stated" in text


def test_a_failure_to_converge_is_in_the_summary():
    made = model(DATA.assign(x3=1.0 * (FRAME.y > FRAME.y.quantile(0.97))))
    with pytest.warns(ucreg.ConvergenceWarning):
        fit = made.fit("tt", link="logistic", cov_type="none")
    assert "converge" in text_of(fit) and "No findings" not in text_of(fit)
