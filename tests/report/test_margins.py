import pickle

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import ucreg

from ..simulate import all_pairs, model_of, people, point

FAMILIES = {"binomial": "binary", "poisson": "lognormal"}
CURVED = (
    "y ~ bs(x1, df=4) + np.log(size) * C(g, Treatment('b')) + x2 * x3 + I(x2**2)"
    " + I((kids - 2) * (kids > 2)) + kids"
)


def population(n, shape="lognormal"):
    rng = np.random.default_rng(1)
    return people(n, 0, shape).assign(
        g=rng.choice(list("abc"), n),
        size=np.exp(2 * rng.standard_normal(n)),
        kids=rng.integers(0, 6, n),
        w=rng.integers(1, 5, n),
    )


def quick(frame, formula, **options):
    return model_of(frame, 1500, formula=formula, **options).fit(cov_type="sandwich")


@pytest.fixture(scope="module")
def frame():
    return population(300)


@pytest.fixture(scope="module")
def curved(frame):
    target = ucreg.Marginal.from_sample(frame.y, weights=frame.w)
    model = model_of(
        frame, 1500, formula=CURVED, family="poisson", weights="w", target=target
    )
    return model.fit("latent", noise=0, index="linear", n_boot=49, rng=0)


@pytest.fixture(scope="module", params=FAMILIES)
def linked(request):
    """A fit to all pairs, and statsmodels' to the linked rows with its covariance."""
    frame, formula = population(90, FAMILIES[request.param]), "y ~ x1 + x3 + kids"
    model = model_of(
        frame, None, formula=formula, family=request.param, same_units=True
    )
    ours = model.fit("latent", n_boot=19, rng=0)
    family = getattr(sm.families, request.param.title())()
    theirs = smf.glm(formula, frame, family=family).fit()
    theirs._results.cov_params_default = ours.cov_params().to_numpy()
    return ours, theirs


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dummy": True, "count": True},
        {"method": "eydx", "dummy": True},
        {"method": "eyex"},
        {"method": "dyex", "at": "mean"},
        {"at": "mean", "dummy": True},
        {"at": "median"},
    ],
    ids=str,
)
def test_all_pairs_give_statsmodels_margins(linked, options):
    ours, theirs = (fit.get_margeff(**options).summary_frame() for fit in linked)
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-4, atol=1e-6)


def test_atexog_and_averages_equal_statsmodels(linked):
    ours, theirs = linked
    assert_allclose(
        ours.get_margeff(atexog={"x1": 0.5}).summary_frame(),
        theirs.get_margeff(atexog={1: 0.5}).summary_frame(),
        rtol=1e-4,
        atol=1e-6,
    )
    weights = np.arange(1, 91) / 45.5
    ours, theirs = (
        fit.get_prediction(which="mean", average=True, agg_weights=weights)
        for fit in linked
    )
    assert_allclose(ours.predicted, theirs.predicted, rtol=1e-4)
    assert_allclose(ours.se, theirs.se, rtol=1e-4)


def test_a_square_and_a_product_follow_the_calculus(frame):
    fit = quick(frame, "y ~ x1 * x3 + I(x1**2)")
    mean, found = frame.mean(numeric_only=True), fit.get_margeff()
    test = fit.t_test(
        np.array([[0, 1, 0, mean.x3, 2 * mean.x1], [0, 0, 1, mean.x1, 0]])
    )
    assert_allclose(found.summary_frame(), test.summary_frame(), rtol=1e-7)
    assert_allclose(np.diag(found.margeff_cov), test.sd**2)
    b = fit.params
    assert fit.get_margeff("mean", atexog={"x1": 2}).margeff["x1"] == pytest.approx(
        b["x1"] + b["x1:x3"] * mean.x3 + 4 * b["I(x1 ** 2)"]
    )


def test_splines_links_levels_and_weights_match_moving_the_rows(curved, frame):
    info = patsy.dmatrix(CURVED.partition("~")[2], frame).design_info

    def matrix(**values):
        return np.asarray(patsy.dmatrix(info, frame.assign(**values)))

    moves = {f"g[{g} vs b]": (matrix(g="b"), matrix(g=g), 1) for g in "ac"}
    for name in ("x1", "size", "x2", "x3", "kids"):
        x = frame[name]
        low, high = x - 1e-6 * (abs(x) + 1e-3), x + 1e-6 * (abs(x) + 1e-3)
        if name == "x1":
            low, high = low.clip(x.min()), high.clip(None, x.max())
        moves[name] = matrix(**{name: low}), matrix(**{name: high}), high - low

    def effects(b):
        return pd.Series(
            {
                name: np.average((np.exp(z @ b) - np.exp(a @ b)) / h, weights=frame.w)
                for name, (a, z, h) in moves.items()
            }
        )

    found, b = curved.get_margeff(), curved.params.to_numpy()
    assert set(found.margeff.index) == set(moves)
    assert_allclose(found.margeff[list(moves)], effects(b), rtol=1e-4)
    slopes = np.array([effects(b + d) - effects(b - d) for d in 1e-3 * np.eye(len(b))])
    variance = np.diag(slopes.T @ curved.cov_params().to_numpy() @ slopes) / 4e-6
    assert_allclose(found.margeff_se[list(moves)], np.sqrt(variance), rtol=1e-3)


def test_a_weight_counts_as_so_many_rows(curved, frame):
    repeated = frame.loc[frame.index.repeat(frame.w)]
    assert_allclose(
        curved.get_margeff("median").summary_frame(),
        curved.get_margeff("median", exog=repeated, agg_weights=1).summary_frame(),
        rtol=1e-5,
    )
    mean = curved.get_prediction(average=True)
    assert_allclose(mean.predicted, curved.predict(repeated).mean())
    assert_allclose(np.prod(mean.conf_int()), mean.predicted**2)


def test_a_loaded_fit_takes_rows(curved, frame, tmp_path):
    curved.save(tmp_path / "fit")
    loaded = ucreg.load(tmp_path / "fit")
    found = loaded.get_margeff(exog=frame, agg_weights="w")
    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(found)).summary_frame(),
        curved.get_margeff().summary_frame(),
    )
    with pytest.raises(ValueError, match="no rows of its own"):
        loaded.get_margeff()
    with pytest.raises(ValueError, match="survey weights.*agg_weights="):
        loaded.get_margeff(exog=frame)


@pytest.mark.parametrize("end", ["idxmin", "idxmax"])
def test_one_row_at_the_end_of_a_spline(frame, end, tmp_path):
    quick(frame, "y ~ bs(x1, df=4)").save(tmp_path / "fit")
    fit, x = ucreg.load(tmp_path / "fit"), frame.x1[getattr(frame.x1, end)()]
    near = x - 1e-7 * np.sign(x)
    rise = np.diff(fit.predict({"x1": [x, near]}))[0] / (near - x)
    assert_allclose(fit.get_margeff(exog={"x1": x}).margeff, rise, rtol=1e-3)


@pytest.mark.parametrize("dtype", ["float32", "int8", "Int64"])
def test_the_dtype_does_not_round_the_step(frame, dtype):
    fit = quick(frame.astype({"kids": dtype}), "y ~ x1 + I(kids**2)")
    assert fit.get_margeff().margeff["kids"] == pytest.approx(
        2 * frame.kids.mean() * fit.params.iloc[-1]
    )


@pytest.mark.parametrize(
    ("term", "name", "level"),
    [
        ("C(kids, Sum)", "kids[3 vs 0]", {"kids": [0, 3]}),
        ("I(g == 'c')", "g[c vs a]", {"g": ["a", "c"]}),
        ("flag", "flag[True vs False]", {"flag": [False, True]}),
        ("grade", "grade[a vs c]", {"grade": ["c", "a"]}),
    ],
)
def test_every_kind_of_factor_is_contrasted(frame, term, name, level):
    frame = frame.assign(flag=frame.x3 > 0, grade=pd.Categorical(frame.g, list("cba")))
    fit = quick(frame, f"y ~ x1 * {term}")
    ((column, ends),) = level.items()
    low, high = (fit.predict(frame.assign(**{column: v})).mean() for v in ends)
    assert fit.get_margeff().margeff[name] == pytest.approx(high - low)
    held = fit.get_margeff(atexog={column: ends[1]}).margeff["x1"]
    assert held == pytest.approx(
        np.diff(fit.predict({"x1": [0, 1], column: ends[1]}))[0]
    )


@pytest.mark.parametrize(
    ("terms", "why"),
    [
        ("size + I(size > 2)", "jumps"),
        ("I(size * (size > 2))", "jumps"),
        ("np.floor(np.log(size))", "jumps"),
        ("np.sqrt(size - {least})", "no finite slope"),
    ],
)
def test_what_has_no_slope_is_left_out(frame, terms, why):
    frame = frame.assign(size=frame["size"].clip(0.5, 9))
    fit = quick(frame, "y ~ x1 + " + terms.format(least=0.5))
    with pytest.warns(ucreg.InputWarning, match=f"'size' is left out.*{why}"):
        found = fit.get_margeff()
    assert found.margeff.to_dict() == pytest.approx({"x1": fit.params["x1"]})
    assert "'size' is left out" in repr(found)


def test_dates_inside_an_expression_are_no_factor(frame):
    frame = frame.assign(day=pd.date_range("2020", periods=300))
    with pytest.warns(ucreg.InputWarning, match="'day' is left out"):
        found = quick(frame, "y ~ x1 + I(day.dt.month)").get_margeff()
    assert list(found.margeff.index) == ["x1"]


def test_other_variables_are_read_as_they_were_fitted(frame):
    frame = frame.assign(gpa=(frame.kids / 10 + 2).astype("float32"))
    fit = quick(frame, "y ~ x1 + x1:I(gpa >= 2.3)")
    with pytest.warns(ucreg.InputWarning, match="'gpa' is left out"):
        found = fit.get_margeff().margeff["x1"]
    rise = fit.predict(frame.assign(x1=frame.x1 + 1)) - fit.fittedvalues
    assert found == pytest.approx(rise.mean())


def test_a_term_defined_only_near_the_rows_has_its_slope(frame):
    frame = frame.assign(age=frame.x1 + frame.w)
    fit = quick(frame, "y ~ x1 + np.log(age - x1)")
    assert fit.get_margeff().margeff["age"] == pytest.approx(
        fit.params.iloc[-1] * (1 / frame.w).mean()
    )


def test_incomplete_rows_are_left_out(frame):
    holes = frame.assign(x1=frame.x1.mask(frame.index < 30))
    with pytest.warns(ucreg.DroppedDataWarning):
        fit = quick(holes, "y ~ I(x1**2)")
    expected = 2 * holes.x1.mean() * fit.params.iloc[1]
    assert_allclose(fit.get_margeff().margeff, expected)
    with pytest.warns(ucreg.DroppedDataWarning, match="30 rows"):
        assert_allclose(fit.get_margeff(exog=holes).margeff, expected)


def test_arrays_move_a_column_at_a_time(frame):
    data, target, pairs = ucreg.uncouple(frame, "y", 900, rng=0)
    exog = np.c_[data.x1, np.ones(300), data.x3]
    fit = point(ucreg.UncoupledOLS(target, exog, pairs))
    for found in (fit.get_margeff(), fit.get_margeff("mean", exog=exog[:1])):
        assert_allclose(found.margeff, fit.params[["x1", "x2"]])
    assert found.summary().tables[1].data[0] == ["", "dy/dx"]
    assert "moves alone" in repr(found)


def test_absorbed_variables_have_no_effect(frame):
    frame = frame.assign(big=1.0 * (frame.kids > 2), odd=1.0 * (frame.kids % 2))
    with pytest.warns(ucreg.DroppedDataWarning):
        model = model_of(frame, 900, formula="y ~ x1 * big + x1:odd + g", absorb="kids")
    fit = point(model, "latent", noise=0, index="linear")
    with pytest.warns(ucreg.InputWarning, match="'big' is left out.*'odd' is left"):
        found, b = fit.get_margeff().margeff, fit.params
    slope = b["x1"] + b["x1:big"] * frame.big.mean() + b["x1:odd"] * frame.odd.mean()
    assert found.to_dict() == pytest.approx(
        {"x1": slope, "g[b vs a]": b["g[T.b]"], "g[c vs a]": b["g[T.c]"]}
    )
    with pytest.raises(ValueError, match="'eydx' cannot be combined with absorb="):
        fit.get_margeff(method="eydx")


def test_a_logged_target_keeps_its_scale(frame):
    fit = ucreg.UncoupledOLS.from_formula(
        "np.log(y) ~ np.log(size) + g", frame, frame.y, all_pairs(frame.y[:40])
    ).fit(cov_type="sandwich")
    with pytest.warns(ucreg.InputWarning, match="'g' is left out.*no elasticity"):
        found = fit.get_margeff(method="dyex")
    assert_allclose(found.margeff, fit.params["np.log(size)"])
    assert "mean of np.log(y)" in repr(found)
    with pytest.raises(ValueError, match="Use method='dyex'"):
        fit.get_margeff(method="eyex")


def test_a_quantile_has_margins_and_no_mean(frame):
    data, target, pairs = ucreg.uncouple(frame, "y", 900, rng=0)
    model = ucreg.UncoupledQuantReg.from_formula("y ~ I(kids**2)", data, target, pairs)
    fit = model.fit(q=0.9, cov_type="none", noise=0, index="linear")
    found = fit.get_margeff()
    assert_allclose(found.margeff, 2 * frame.kids.mean() * fit.params.iloc[1])
    assert "0.9 quantile of y" in repr(found)
    with pytest.raises(ValueError, match="no which='mean'"):
        fit.predict(which="mean")


def test_elasticities_of_a_line(frame):
    fit = quick(frame.assign(y=frame.y + 5), "y ~ x1 + kids")
    x, fitted = np.c_[np.ones(300), frame.x1, frame.kids], fit.fittedvalues.to_numpy()
    part = frame.kids.to_numpy() / fitted
    gradient = [0, 0, part.mean()] - fit.params["kids"] * (part / fitted) @ x / 300
    found = fit.get_margeff(method="eyex")
    assert found.margeff["kids"] == pytest.approx(fit.params["kids"] * part.mean())
    assert found.margeff_se["kids"] == pytest.approx(fit.t_test(gradient).sd[0])
    with pytest.raises(ValueError, match="not positive"):
        fit.get_margeff(method="eyex", atexog={"x1": -100})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": "all"}, "got 'all'"),
        ({"at": "means"}, "'overall', 'mean', 'median'"),
        ({"method": "dxdy"}, "'dydx'"),
        ({"method": "eyex", "dummy": True}, "dummy=True cannot"),
        ({"method": "dyex", "count": True}, "count=True cannot"),
        ({"atexog": {1: 2}}, "no variable 1.*'education'"),
        ({"atexog": [1, 2]}, "must be a dict"),
        ({"atexog": {"education": [1, 2]}}, "finite number"),
        ({"atexog": {"sector": None}}, "one level"),
        ({"atexog": {"sector": "farming"}}, "farming"),
        ({"agg_weights": -1}, "not negative"),
        ({"agg_weights": 0}, "no complete row"),
    ],
)
def test_bad_requests_are_named(fits, options, message):
    with pytest.raises(ValueError, match=message):
        fits["ra"].get_margeff(**options)


def test_what_cannot_be_averaged_is_refused(fits, frame):
    unstable = quick(frame, "y ~ I(x1 - x1.mean())")
    for call, message in [
        (unstable.get_margeff, "whole column"),
        (fits["logistic"].get_margeff, "link='logistic'"),
        (lambda: fits["logistic"].get_prediction(average=True), "link='logistic'"),
        (lambda: fits["latent"].get_prediction(average=True, which="mean"), "one row"),
        (lambda: fits["ra"].get_prediction(agg_weights=1), "needs average=True"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
