"""What large studies do differently, checked on small ones against the plain way."""

import multiprocessing
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ucreg
from ucreg._checks import progress
from ucreg._diagnostics import part, study
from ucreg._estimators.latent import (
    coefficients,
    parameter_posterior,
    posteriors,
    propagate,
)
from ucreg._estimators.latent import sample as latent_sample
from ucreg._estimators.latent.factors import network
from ucreg._estimators.latent.prior.tilt import Term
from ucreg._numerics import chunks

from .simulate import FORMULA, Groups, pairs_inside, people


def model_of(n, target="lognormal", per_row=2, **how):
    parts = ucreg.uncouple(people(n, 0, target), "y", int(per_row * n), rng=0, **how)
    return ucreg.UncoupledOLS.from_formula(FORMULA, *parts, same_units=True)


@pytest.mark.parametrize(
    "how",
    [{"error_rate": 0.05}, {"list_size": 4, "per_row": 0.5}, {"target": "count"}],
    ids=["pairs", "lists", "tied"],
)
def test_chunks_and_single_precision_change_nothing(how, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", 500)
    quick = model_of(2300, **how).fit("latent", cov_type="sandwich")
    monkeypatch.setattr(chunks, "CHUNK", 10**6)
    monkeypatch.setattr(chunks, "_MOST_IN_DOUBLE", 10**6)
    plain = model_of(2300, **how).fit("latent", cov_type="sandwich")
    assert (abs(quick.params - plain.params) < 1e-3 * plain.bse).all()
    assert_allclose(quick.bse, plain.bse, rtol=2e-3)


@pytest.mark.parametrize("weights", [None, "w"])
def test_sparse_levels_and_domains_change_nothing(weights, monkeypatch):
    frame = people(600, 0).assign(level=np.arange(600) % 40, w=np.arange(600) % 7 + 1)
    parts = ucreg.uncouple(frame, "y", 900, rng=0)

    def table():
        model = ucreg.UncoupledOLS.from_formula(FORMULA, *parts, weights=weights)
        return model.tabulate("mean", "level")

    def in_full(term, dtype):
        own = stored(term, dtype)
        kinds.add((term.block.name, own.is_sparse))
        return stored(term._replace(columns=own.dense()), dtype)

    quick, stored, kinds = table(), Term.stored, set()
    monkeypatch.setattr(Term, "stored", in_full)
    assert_allclose(table(), quick, rtol=1e-5)
    assert {("levels 0", True), ("domains", True)} <= kinds


def in_piles(n):
    frame, rng = people(n, 0), np.random.default_rng(0)
    rows = np.concatenate([rng.permutation(n) for _ in range(2)])
    piles = np.digitize(frame.y[rows], frame.y.quantile([0.2, 0.7])) + 1
    lists = pd.DataFrame({"list": np.arange(2 * n) // 10, "id": rows, "pile": piles})
    how = {"item": "id", "rank": "pile", "by": "list", "larger_rank_is": "higher"}
    pairs = ucreg.pairs_from_rankings(lists, **how)
    return ucreg.UncoupledOLS.from_formula(FORMULA, frame, frame.y, pairs)


def with_brackets(n):
    frame = people(n, 0, "lognormal")
    bounds = pd.qcut(frame.y, 5, precision=9).where(frame.index % 3 > 0)
    data, target, pairs = ucreg.uncouple(frame, "y", n, rng=0)
    return ucreg.UncoupledOLS.from_formula(FORMULA, data, target, pairs, bounds=bounds)


def in_groups(n):
    frame = Groups(n // 10, 0).sample(10, 1)
    pairs = pairs_inside(frame, 2 * n, 2, 0.2)
    return ucreg.UncoupledOLS.from_formula(
        FORMULA, frame, frame.y, pairs, target_by="group", groups="group"
    )


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize("model", [model_of, in_piles, with_brackets, in_groups])
def test_any_number_of_threads_gives_the_same_numbers(model, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", 150)
    # The factor of answers across groups has all 600 rows, and so counts as large.
    monkeypatch.setattr(network, "_LARGE_FACTOR", 599)
    fits = []
    for n_threads in "1", "3":
        monkeypatch.setenv("OMP_NUM_THREADS", n_threads)
        fits.append(model(600).fit(rng=0))
    assert fits[0].params.equals(fits[1].params)
    assert fits[0].conf_int().equals(fits[1].conf_int())


@pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="There is no fork."
)
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_starts_threads_of_its_own(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    values = np.arange(5.0 * chunks.CHUNK)

    def add_up():
        assert chunks.total(lambda rows: values[rows].sum(), len(values)) == sum(values)

    add_up()
    child = multiprocessing.get_context("fork").Process(target=add_up, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_curvature_from_a_sample_changes_nothing_even_for_a_rare_level(monkeypatch):
    monkeypatch.setattr(propagate, "TOLERANCE", propagate.TOLERANCE / 4)
    frame = people(6000, 0, "heteroskedastic").assign(rare=np.arange(6000) % 200 == 0)
    parts = f"{FORMULA} + rare", *ucreg.uncouple(frame, "y", 9000, rng=0)
    whole = ucreg.UncoupledOLS.from_formula(*parts).fit(cov_type="sandwich")
    monkeypatch.setattr(latent_sample, "SAMPLE_ROWS", 1000)
    monkeypatch.setattr(latent_sample, "_ROWS_PER_COEFFICIENT", 1)
    fit = ucreg.UncoupledOLS.from_formula(*parts).fit(cov_type="sandwich")
    rows, counts = fit._checks.study("").latent.state.curvature.sample
    assert len(rows) < 3000
    assert counts.sum() == pytest.approx(6000, rel=0.03)
    assert frame.rare[rows].sum() > 0.9 * frame.rare.sum()
    assert (abs(fit.params - whole.params) < 0.03 * whole.bse).all()
    assert_allclose(fit.bse, whole.bse, rtol=0.01)


@pytest.mark.usefixtures("unwarned")
@pytest.mark.parametrize("model", [model_of, in_piles, in_groups])
def test_a_response_in_few_directions_gives_the_errors_of_all(model, monkeypatch):
    made = model(1000)
    few = made.fit(cov_type="sandwich")
    monkeypatch.setattr(coefficients, "_FEW", 0)
    assert_allclose(few.bse, made.fit(cov_type="sandwich").bse, rtol=3e-3)


def test_a_parameter_that_is_ruled_out_adds_nothing_to_an_interval(monkeypatch):
    quick = model_of(500, "normal", 40).fit(cov_type="sandwich")
    assert "rate" not in quick._checks.study("").latent.uncertain
    monkeypatch.setattr(parameter_posterior, "_RULED_OUT", np.inf)
    plain = model_of(500, "normal", 40).fit(cov_type="sandwich")
    assert_allclose(quick.bse, plain.bse, rtol=1e-3)
    ends = [fit.diagnostics.error_rate_interval[1] for fit in (quick, plain)]
    assert ends[0] == pytest.approx(ends[1], rel=0.2)


def test_a_sample_needs_no_term_that_varies(monkeypatch):
    monkeypatch.setattr(latent_sample, "SAMPLE_ROWS", 1000)
    frame = people(2300, 0)
    parts = ucreg.uncouple(frame, "y", 2300, rng=0)
    table = ucreg.UncoupledOLS.from_formula("y ~ 1", *parts).tabulate("mean")
    assert table.estimate.item() == pytest.approx(frame.y.mean())


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("bend", [0, 0.4])
def test_a_random_part_of_the_rows_shows_a_curve(bend, tied, monkeypatch):
    monkeypatch.setattr(study, "PART_ROWS", 1000)
    frame = people(3000, 0, "normal")
    frame["y"] += bend * frame.x1**2
    frame["y"] = frame.y.round() if tied else frame.y
    parts = ucreg.uncouple(frame, "y", 6000, rng=0)
    model = ucreg.UncoupledOLS.from_formula(FORMULA, *parts)
    fit = model.fit("latent", index="linear", cov_type="none")
    curved = [f for f in fit.diagnostics.findings if "curved in 'x1'" in f.message]
    assert len(curved) == bool(bend)
    assert "1,000 rows" in fit.summary().notes[-1]


def test_the_part_is_random_even_where_rows_are_alike(monkeypatch):
    monkeypatch.setattr(study, "PART_ROWS", 2000)
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.integers(5, size=6000)})
    y, ends = data.x / 2 + rng.standard_normal(6000), np.arange(6000).reshape(2, -1)
    pairs = np.where(y[ends[0]].values > y[ends[1]].values, ends, ends[::-1]).T
    model = ucreg.UncoupledOLS.from_formula("x", data, y.to_numpy(), pairs)
    fit = model.fit("latent", index="linear", cov_type="none")
    assert "index-misfit" not in [f.code for f in fit.diagnostics.findings]


@pytest.mark.parametrize(("unit", "mean"), [(1, 1e10), (1e38, 0), (1e-46, 0)])
def test_single_precision_is_blind_to_the_targets_units(unit, mean):
    frame = people(2300, 0, "normal").assign(g=np.arange(2300) % 50)
    data, _, pairs = ucreg.uncouple(frame, "y", 4000, rng=0)

    def errors(y):
        means = {"target_by": "g", "group_means": y.groupby(frame.g).mean()}
        model = ucreg.UncoupledOLS.from_formula(FORMULA, data, y, pairs, **means)
        return model.fit("latent", shape="normal", cov_type="sandwich").bse

    assert_allclose(errors(frame.y * unit + mean) / unit, errors(frame.y), rtol=5e-3)


def test_a_random_part_gives_the_whole_studys_diagnostics(monkeypatch):
    whole = model_of(6000, per_row=1, noise=0.3).fit("ra", cov_type="sandwich")
    assert "random part" not in " ".join(whole.summary().notes)
    monkeypatch.setattr(part, "PART_ROWS", 2900)
    monkeypatch.setattr(part, "_LEAST_SEEDS", 100)
    fit = model_of(6000, per_row=1, noise=0.3).fit("ra", cov_type="sandwich")
    assert "random part" in fit.summary().notes[-1]
    assert fit.diagnostics.disclosure == pytest.approx(
        whole.diagnostics.disclosure, abs=0.03
    )
    assert fit.diagnostics.noise == pytest.approx(whole.diagnostics.noise, abs=0.12)
    biases = [each.diagnostics.table.bias for each in (fit, whole)]
    assert (abs(biases[0] - biases[1]) < 2.5 * fit.bse).all()
    assert biases[0].x1 < -2 * fit.bse.x1


def test_pickling_a_fit_by_ra_fits_no_latent_model(monkeypatch):
    fit = model_of(300).fit("ra", rng=0)
    with monkeypatch.context() as patch:
        patch.setattr(posteriors, "solve", None)
        copy = pickle.loads(pickle.dumps(fit))
    assert str(copy.summary()) == str(fit.summary())


def test_every_slow_step_shows_progress(monkeypatch, capsys):
    model = model_of(300)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_is_watched", lambda: True)
    model.fit(progress=False).summary()
    model_of(300).fit("ra", progress=False).summary()
    assert not capsys.readouterr().err
    model_of(300).fit("latent").impute(2)
    model.fit().summary()
    model.tabulate("median")
    shown = capsys.readouterr().err
    for title in ("estimate", "standard errors", "diagnostics", "imputations", "table"):
        assert f"{title}:" in shown


@pytest.mark.parametrize("in_a_refit", [False, True])
def test_an_interrupted_fit_can_be_run_again(in_a_refit, monkeypatch):
    advanced = propagate._advanced

    def interrupted(*args):
        state = advanced(*args)
        if args[-1] == in_a_refit:
            raise KeyboardInterrupt
        return state

    model = model_of(300)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(propagate, "_advanced", interrupted)
        model.fit("latent")
    assert progress._RUNNING.get() is None
    assert model.fit(rng=0).conf_int().equals(model_of(300).fit(rng=0).conf_int())
