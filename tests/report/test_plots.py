import sys

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import ucreg

from ..simulate import FORMULA, people


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_coefficients_show_each_fit_and_its_intervals(fits):
    ax = pyplot.subplots()[1]
    assert ucreg.plot_coefficients([fits["ra"], fits["latent"]], alpha=0.1, ax=ax) is ax
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["ra", "latent"]
    assert [label.get_text() for label in ax.get_yticklabels()] == list(
        fits["ra"].params.index[1:]
    )
    assert_allclose(ax.lines[1].get_xdata(), fits["latent"].params.iloc[1:])
    assert_allclose(
        np.array(ax.collections[1].get_segments())[:, :, 0],
        fits["latent"].conf_int(0.1).iloc[1:],
    )


def test_bootstrap_histogram_spans_the_draws(fits):
    ax = ucreg.plot_bootstrap(fits["ra"], terms="education")
    draws = fits["ra"].bootstrap_params["education"]
    assert_allclose(ax.patches[0].get_data().edges[[0, -1]], [draws.min(), draws.max()])
    with pytest.raises(ValueError, match="'education'"):
        ucreg.plot_bootstrap(fits["ra"], terms="school")


def test_diagnostics_panels_also_work_after_loading(any_fit, tmp_path):
    any_fit.save(tmp_path / "fit")
    axes = ucreg.plot_diagnostics(ucreg.load(tmp_path / "fit"))
    axes[0].figure.savefig(tmp_path / "fit.png")
    ends = [[any_fit.diagnostics.w2, any_fit.diagnostics.w1]] * (any_fit.method == "ra")
    assert [list(line.get_ydata()) for line in axes[0].lines[1:]] == ends
    predicted, observed = axes[1].lines[1].get_data()
    assert np.median(abs(predicted - observed)) < 0.04
    ax = pyplot.subplots()[1]
    assert ucreg.plot_diagnostics(any_fit, ax=ax) is ax


def test_plan_shows_power_and_disclosure(survey):
    plan = ucreg.plan_survey(
        survey.formula,
        survey.data,
        survey.target,
        survey.true_params,
        [200, 900],
        n_sim=2,
        rng=0,
    )
    ax, rows = (
        ucreg.plot_plan(plan, terms="education"),
        plan[plan["term"] == "education"],
    )
    assert_allclose(
        [line.get_ydata() for line in ax.lines[:2]], rows[["power", "disclosure"]].T
    )


def test_without_matplotlib(fits, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="'notebook' extra"):
        ucreg.plot_coefficients(fits["ra"])


def test_terms_can_be_relabelled_and_long_names_break_between_words(fits):
    terms = {"education": "years_of_schooling_completed_before_the_survey"}
    ax = ucreg.plot_coefficients(fits["ra"], terms=terms)
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        "years_of_schooling_completed_\nbefore_the_survey"
    ]


def test_quantile_plot_draws_each_term_against_q_with_the_mean():
    frame = people(200)
    parts = FORMULA, *ucreg.uncouple(frame, "y", 600, rng=0)
    model = ucreg.UncoupledQuantReg.from_formula(*parts)
    fits = [model.fit(q, n_boot=49, rng=0) for q in (0.7, 0.3)]
    mean = ucreg.UncoupledOLS.from_formula(*parts).fit(cov_type="none")
    first, _, _ = ucreg.plot_quantiles([*fits, mean])
    curve, level = first.lines[:2]
    assert curve.get_xydata().tolist() == [[f.q, f.params["x1"]] for f in fits[::-1]]
    assert level.get_ydata()[0] == mean.params["x1"]
    assert len(first.collections) == 1
    assert ucreg.plot_quantiles(fits, terms="x2").get_title("left") == "x2"
    for wrong in ([mean], [fits[0], fits[0]]):
        with pytest.raises(ucreg.InputError, match="own q"):
            ucreg.plot_quantiles(wrong)
