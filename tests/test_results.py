import maketables
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.iolib.summary2 import summary_col

import ucreg

from .simulate import confirmed, model_of, people, point


def test_every_output_shares_the_draws(any_fit, survey):
    fit, draws = any_fit, any_fit.bootstrap_params
    assert (
        list(draws)
        == list(fit.params.index)
        == fit.model.exog_names
        == list(survey.true_params.index)
    )
    pd.testing.assert_frame_equal(fit.cov_params(), draws.cov())
    assert_allclose(fit.bse, draws.std())
    assert_allclose(fit.pvalues, 2 * stats.norm.sf(abs(fit.params / fit.bse)))
    ends = draws.quantile([0.05, 0.95]).T.to_numpy()
    assert list(fit.conf_int()) == [0, 1]
    assert_allclose(fit.conf_int(0.1, method="percentile"), ends)
    assert_allclose(
        fit.conf_int(0.1, method="basic"),
        2 * fit.params.to_numpy()[:, None] - ends[:, ::-1],
    )
    assert_allclose(
        fit.conf_int(0.1).T,
        stats.norm.interval(0.9, fit.params, fit.bse),
    )
    assert (fit.nobs, fit.n_pairs, fit.n_target, fit.df_model) == (600, 2000, 600, 5)


def test_outputs_are_fresh_copies(fits):
    fit = fits["ra"]
    before = fit.summary().as_text()
    for output in (
        fit.params,
        fit.bse,
        fit.bootstrap_params,
        fit.cov_params(),
        fit.diagnostics.table,
    ):
        output.iloc[:] = 0
        output.index.name = "changed"
    fit.model.exog_names.clear()
    assert fit.summary().as_text() == before
    assert fit.params.index.name is None


def as_statsmodels(fit):
    oracle = smf.ols(fit.model.formula, fit.model._inputs.data.assign(salary=1.0))
    results = LikelihoodModelResults(
        oracle, fit.params.to_numpy(), fit.cov_params().to_numpy()
    )
    results.df_resid = np.inf
    return results


@pytest.mark.parametrize(
    "constraint",
    [
        "education = 4",
        ("education = 2 * experience, C(sector)[T.public] = -3"),
        np.eye(6)[1:3],
    ],
)
def test_constraints_agree_with_statsmodels(fits, constraint):
    fit, oracle = fits["latent"], as_statsmodels(fits["latent"])
    ours, theirs = fit.t_test(constraint), oracle.t_test(constraint, use_t=False)
    assert_allclose(ours.summary_frame(), theirs.summary_frame())
    assert list(ours.summary_frame()) == list(theirs.summary_frame())
    assert f"{ours.effect[0]:.4f}" in repr(ours)
    ours, theirs = (
        fit.wald_test(constraint),
        oracle.wald_test(constraint, use_f=False, scalar=True),
    )
    assert_allclose(
        [ours.statistic, ours.pvalue, ours.df_denom],
        [theirs.statistic, theirs.pvalue, theirs.df_denom],
    )


def test_terms_are_tested_jointly(fits):
    fit = fits["ra"]
    table = fit.wald_test_terms().table
    assert list(table["df_constraint"]) == [1, 2, 1, 1, 1]
    assert table.loc["education", "statistic"] == pytest.approx(
        fit.tvalues["education"] ** 2
    )
    assert table.loc["C(sector)", "pvalue"] == pytest.approx(
        fit.wald_test(np.eye(6)[1:3]).pvalue
    )


def test_redundant_and_bad_constraints(fits):
    fit = fits["ra"]
    assert fit.wald_test("education = 1, 2 * education = 2").df_denom == 1
    with pytest.raises(ValueError, match="contradict"):
        fit.wald_test("education = 1, education = 2")
    with pytest.raises(ValueError, match="'experience'"):
        fit.t_test("experiense = 0")


def test_prediction_intervals_match_the_draws(any_fit, survey):
    fit, new = any_fit, survey.data.head(20)
    frame = fit.get_prediction(new).summary_frame()
    assert list(frame) == ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
    assert_allclose(frame["mean"], fit.fittedvalues.head(20))
    x = smf.ols(survey.formula, survey.data.assign(salary=1.0)).exog[:20]
    draws = fit._record.response(x @ fit.bootstrap_params.to_numpy().T)
    ratio = frame["mean_se"] / draws.std(axis=1, ddof=1)
    # The logistic link also carries the noise of the target's quantiles.
    # Through a log link, the delta method is right only to first order.
    assert ratio.between(*((1, 2) if fit._record.scale else (0.96, 1.04))).all()
    assert_allclose(
        frame["mean_ci_upper"] - frame["mean_ci_lower"],
        3.92 * frame["mean_se"],
        rtol=0.1,
    )


def test_a_fit_without_intervals_goes_into_summary_col(fits):
    fit = point(fits["ra"].model)
    with pytest.warns(ucreg.InferenceWarning, match="cov_type='none'"):
        text = summary_col([fit], stars=True).as_text()
    assert f"{fit.params['education']:.4f} " in text
    assert "(nan)" in text


def test_labelled_contrasts_are_matched_by_name(fits):
    fit, weights = fits["ra"], {"experience": -2.0, "education": 1.0}
    expected = fit.t_test("education = 2 * experience")
    shuffled = pd.Series(weights).reindex(fit.params.index[::-1], fill_value=0)
    for contrast in (
        pd.Series(weights),
        shuffled,
        shuffled.to_frame().T,
        [shuffled],
        {"gap": weights},
        pd.Series([0, 0, 0, 1, -2, 0]),
        pd.Series([0, 0, 0, 1, -2, 0])[::-1],
    ):
        assert_allclose(fit.t_test(contrast).summary_frame(), expected.summary_frame())
        assert fit.wald_test(contrast).statistic == pytest.approx(expected.tvalue**2)
    both = {"gap": weights, "school": {"education": 1}}
    test = fit.t_test((both, pd.Series({"school": 4, "gap": 0})))
    assert list(test.summary_frame().index) == ["gap", "school = 4"]
    assert_allclose(test.tvalue, [expected.tvalue, fit.t_test("education = 4").tvalue])
    assert_allclose(fit.t_test({"education": 4}).tvalue, test.tvalue[1])


def test_contrasts_with_wrong_labels(fits):
    fit = fits["ra"]
    for contrast, message in [
        (pd.Series({"educ": 1, "experience": 1}), "names 'educ'"),
        (pd.Series([1, 1], ["education"] * 2), "each coefficient once"),
        (pd.Series({"education": np.nan}), "finite"),
        (fit.params.to_frame("a"), "names 'a'"),
        (({"a": {"education": 1}}, pd.Series({"b": 1})), "labelled as"),
        (pd.Series({"education": "a"}), "Cannot read"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.t_test(contrast)
    test = confirmed(
        "Relabel",
        lambda: fit.t_test(pd.Series([0, 0, 0, 1, 0, 0], list("abcdef"))),
    )
    assert_allclose(test.effect, fit.params["education"])


def test_term_options_agree_with_statsmodels(fits):
    fit, oracle = fits["ra"], as_statsmodels(fits["ra"])
    options = True, [("both", np.eye(6)[3:5])], ["experience"]
    ours, theirs = fit.wald_test_terms(*options), oracle.wald_test_terms(*options)
    assert list(ours.table.index) == list(theirs.table.index)
    for name in ("statistic", "pvalues", "df_constraints"):
        assert_allclose(getattr(ours, name), getattr(theirs, name).astype(float))
    shown = [f"{theirs.statistic[0]:.3f}", f"{theirs.pvalues[0]:.3f}", "2"]
    assert ours.summary().tables[0].data[1][1:] == shown
    test = fit.wald_test(np.eye(6)[1:3], use_f=False)
    assert test.summary().tables[0].data[1][1:] == shown
    for part in ({"r_matrix": np.tri(6)[2:4]}, {"column": [3, 1]}):
        assert_allclose(fit.cov_params(**part), oracle.cov_params(**part))


def test_predictions_from_a_design_matrix(any_fit, survey):
    fit, model = any_fit, smf.ols(survey.formula, survey.data.assign(salary=1.0))
    matrix = pd.DataFrame(model.exog[:3], columns=model.exog_names)
    expected = fit.get_prediction(survey.data.head(3))
    for exog in (matrix.to_numpy(), matrix.iloc[:, ::-1]):
        assert_allclose(fit.predict(exog, transform=False), expected.predicted_mean)
        found = fit.get_prediction(exog, transform=False, row_labels=list("abc"))
        assert_allclose(found.predicted, expected.predicted_mean)
        assert_allclose([found.se**2, found.var_pred_mean], [expected.se_mean**2] * 2)
        assert list(found.summary_frame().index) == list(found.row_labels) == [*"abc"]


def test_a_design_matrix_is_refused_where_it_is_not_enough():
    frame, quick = people(150), {"noise": 0, "index": "linear"}
    model = model_of(frame, 400, formula="y ~ x1", absorb="x3")
    with pytest.raises(ValueError, match="transform=False.*absorb="):
        point(model, "latent", **quick).predict([[1.0]], transform=False)
    model = model_of(frame, 400, formula="y ~ x1")
    fit = point(model, "latent", index_formula="x2", **quick)
    with pytest.raises(ValueError, match="transform=False.*index_formula"):
        fit.predict([[1.0, 1.0]], transform=False, which="mean")


def test_regression_table_tools():
    frame = people(300)
    ours, linked = (
        model_of(frame, 900).fit("latent", n_boot=99, rng=0),
        smf.ols("y ~ x1 + x2 + x3", frame).fit(),
    )
    text = summary_col(
        [ours, linked], stars=True, info_dict={"N": lambda r: f"{r.nobs:.0f}"}
    ).as_text()
    assert f"{ours.params['x1']:.4f}***" in text
    assert f"({ours.bse['x1']:.4f})" in text
    table = maketables.ETable([ours, linked]).make(type="tex")
    assert f"{ours.params['x1']:.3f}" in table
    assert "300" in table


def test_table_tools_show_absorbed_effects_and_the_quantile():
    frame = people(300).assign(firm=np.arange(300) % 10)
    parts = "y ~ x1", *ucreg.uncouple(frame, "y", 900, rng=0)
    fits = [
        ucreg.UncoupledOLS.from_formula(*parts, absorb="firm").fit("latent", rng=0),
        ucreg.UncoupledQuantReg.from_formula(*parts).fit(q=0.25, rng=0),
    ]
    plain = ucreg.UncoupledOLS.from_formula(*parts).fit(rng=0)
    table = summary_col([*fits, smf.ols("y ~ x1", frame).fit()]).tables[0]
    assert table.loc["Absorbed"].tolist() == ["'firm' (10 levels)", "", ""]
    assert table.loc["Quantile"].tolist() == ["", "0.25", ""]
    assert not {"Absorbed", "Quantile"} & set(
        summary_col([plain, plain]).tables[0].index
    )
    infos = fits[0].default_model_infos | fits[1].default_model_infos
    rows = {name: list(map(info, fits)) for name, info in infos.items()}
    text = maketables.ETable(fits, custom_model_stats=rows).make(type="tex")
    assert "(10 levels)" in text
    assert "0.25" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ols"}, "'ra', 'tt', 'latent'"),
        ({"cov_type": "HC1"}, "'bootstrap', 'sandwich', 'none'"),
        ({"link": "logistic"}, "no option 'link'.*'w', 'lam', 'error_rate'"),
        ({"method": "tt", "error_rate": 0.1}, "'link', 'lam'"),
        ({"index_formula": "x1"}, "no option 'index_formula'"),
        ({"nboot": 99}, "'n_boot'"),
        ({"method": "tt", "link": "probit"}, "'marginal', 'logistic'"),
        ({"n_boot": 1}, "n_boot"),
        ({"n_boot": 9.5}, "whole number"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"rng": "seed"}, "rng"),
        ({"error_rate": 0.5}, "below 0.5"),
        ({"error_rate": "auto"}, "finite number"),
        ({"method": "latent", "error_rate": "high"}, "'auto'"),
        ({"method": "latent", "index_formula": "x9"}, "x9"),
        ({"w": (1, 2)}, "exceed"),
        ({"w": 1}, "two numbers"),
        ({"lam": np.nan}, "lam"),
    ],
)
def test_bad_options_list_what_is_allowed(options, message):
    with pytest.raises(ValueError, match=message):
        model_of(people(50), 200).fit(**{"method": "ra"} | options)


def test_bad_requests_of_results(fits):
    fit, model = fits["ra"], fits["ra"].model
    for call, message in [
        (lambda: fit.conf_int(95), "between 0 and 1"),
        (lambda: fit.summary(alpha=0), "between 0 and 1"),
        (lambda: fit.conf_int(0.001, method="basic"), "at least 1999"),
        (lambda: fit.conf_int(method="bca"), "'percentile', 'basic', 'normal'"),
        (lambda: fit.predict(which="mean"), "latent"),
        (lambda: fits["logistic"].conf_int(bias_aware=True), "does not hold"),
        (lambda: fits["glm"].conf_int(bias_aware=True), "does not hold"),
        (lambda: point(model).conf_int(method="normal"), "cov_type='none'"),
        (lambda: point(model).get_margeff().margeff_cov, "cov_type='none'"),
        (lambda: fit.t_test("education", use_t=True), "use_t= is not supported"),
        (lambda: fit.t_test("education", np.eye(6)), "cov_p= is not supported"),
        (lambda: fit.wald_test("education", use_f=True), "use_f= is not supported"),
        (lambda: fit.wald_test_terms(combine_terms=["age"]), "'age'.*none of"),
        (lambda: fit.wald_test_terms(False, [("education", "education")]), "repeats"),
        (lambda: fit.get_prediction().conf_int(obs=True), "residuals"),
        (lambda: fit.get_prediction(row_labels=["a"]), "600 labels"),
        (lambda: fit.summary(xname=["a"]), "list of 6 names"),
        (lambda: fit.summary(xname={"age": "Age"}), "no row 'age'"),
        (lambda: fit.cov_params(column="age"), "names or positions"),
        (lambda: fit.cov_params("education", 1), "not both"),
        (lambda: fit.predict(np.ones((2, 3)), transform=False), "the model has 6"),
        (lambda: point(model).bootstrap_params, "cov_type='bootstrap'"),
        (lambda: model.fit(cov_type="sandwich").conf_int(method="basic"), "'normal'"),
        (lambda: model_of(people(50), 99, group="x3"), "'groups'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
