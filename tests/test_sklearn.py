import doctest
import importlib
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.base import clone, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import ucreg
from ucreg._estimators.latent import propagate
from ucreg.sklearn import UncoupledRegressor, cross_val_concordance

from .simulate import all_pairs, people, point, ranked


def shuffled_study(n_rows=150, n_pairs=500, shape="normal"):
    """Give rows whose labels are all valid positions, but of other rows."""
    frame = people(n_rows, 0, shape)
    X, y, pairs = ucreg.uncouple(frame, "y", n_pairs, rng=0)
    return X.sample(frac=1, random_state=0), y, pairs


def ols(X, y, pairs, method="latent"):
    return point(ucreg.UncoupledOLS(y, X.assign(const=1.0), pairs), method).predict()


X, Y, PAIRS = shuffled_study()
METHODS = pytest.mark.parametrize("method", ["latent", "ra"])


@METHODS
@pytest.mark.parametrize("case", ["curved", "count", "marginal", "short", "lists"])
def test_a_linear_learner_is_uncoupled_ols(case, method):
    X, y, pairs = shuffled_study(
        shape=case if case in ("curved", "count") else "normal"
    )
    if case == "lists":
        pairs = ranked(people(150).y, 60, 4, 0.5, 0)
    table = ucreg.Marginal.from_distribution(stats.lognorm(0.5))
    y = {"marginal": table, "short": y[::2]}.get(case, y)
    fit = UncoupledRegressor(method=method).fit(X, y, pairs=pairs)
    assert_allclose(fit.predict(X), ols(X, y, pairs, method), atol=1e-6)


def test_ra_hands_over_the_pseudo_response():
    # A uniform target on (0, 6) has mean 3 and slope 6, and here n / m is 4 / 3.
    rows, pairs = np.arange(4.0)[:, None], [(1, 0), (2, 0), (3, 2)]
    fit = UncoupledRegressor(DecisionTreeRegressor(), "ra")
    fit.fit(rows, stats.uniform(0, 6), pairs, ids=range(4))
    assert_allclose(fit.predict(rows), 3 + 2 * np.array([-2, 1, 0, 1]), atol=1e-3)


def test_all_pairs_give_the_linked_learner():
    frame = people(40, 1, "curved")
    rows, tree = frame.drop(columns="y"), DecisionTreeRegressor(max_depth=2)
    fit = UncoupledRegressor(tree).fit(rows, np.sort(frame.y), all_pairs(frame.y))
    assert_allclose(fit.predict(rows), tree.fit(rows, frame.y).predict(rows), atol=0.02)


@METHODS
def test_redundant_columns_change_nothing(method):
    wide = X.assign(
        const=5.0, zero=0, other=1 - X.x3, both=X.x1 + X.x2, flag=X.x3.astype(bool)
    )
    fit = UncoupledRegressor(Ridge(1e-6), method).fit(wide, Y, PAIRS)
    assert_allclose(fit.predict(wide), ols(X, Y, PAIRS, method), atol=1e-5)


@pytest.mark.parametrize("met", [[], [(7, 8, False)]])
def test_a_rare_level_may_be_cut_off_from_the_rest(met):
    others = PAIRS[~PAIRS[["higher", "lower"]].isin([7, 8]).any(axis=1)]
    pairs = pd.DataFrame([*others.to_numpy(), *met], columns=PAIRS.columns)
    rare = X.assign(rare=X.index.isin([7, 8]))
    fit = UncoupledRegressor().fit(rare, Y, pairs)
    assert_allclose(fit.predict(rare), ols(X, Y, pairs), atol=0.1)


def test_pairs_inside_groups_are_refused():
    inside = PAIRS[X.x3[PAIRS.higher].to_numpy() == X.x3[PAIRS.lower].to_numpy()]
    with pytest.raises(ucreg.InputError, match="'x3' never differs within a pair"):
        UncoupledRegressor(method="ra").fit(X, Y, inside)
    villages = pd.DataFrame({"village": np.arange(150) // 6}, dtype=str)
    neighbours = [(i, i + 1) for i in range(149) if i % 6 < 5]
    with pytest.raises(ucreg.InputError, match="never differs within a pair"):
        UncoupledRegressor().fit(villages, Y, neighbours)


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_a_learner_reads_categories_and_missing_values(dtype):
    gaps = X.x2.where(X.index % 5 > 0)
    raw = X.assign(x2=gaps, x3=X.x3.map({0: "no", 1: "yes"}).astype(dtype))
    prepare = make_column_transformer(
        (OneHotEncoder(drop="first"), ["x3"]),
        remainder=SimpleImputer(strategy="median", add_indicator=True),
    )
    fit = UncoupledRegressor(make_pipeline(prepare, LinearRegression()))
    by_hand = X.assign(x2=gaps.fillna(gaps.median()), gap=1.0 * gaps.isna())
    assert_allclose(
        fit.fit(raw, Y, PAIRS).predict(raw), ols(by_hand, Y, PAIRS), atol=1e-6
    )


def test_dates_count_as_numbers():
    dated = X.assign(x1=pd.Timestamp("2020-01-01") + pd.to_timedelta(X.x1, unit="D"))
    days = FunctionTransformer(lambda f: f.assign(x1=f.x1.dt.date.map(str).rank()))
    fit = UncoupledRegressor(make_pipeline(days, DecisionTreeRegressor()))
    plain = UncoupledRegressor(DecisionTreeRegressor()).fit(X, Y, PAIRS)
    assert_allclose(
        fit.fit(dated, Y, PAIRS).predict(dated), plain.predict(X), atol=1e-6
    )


@pytest.mark.parametrize("form", ["series", "list", "wide"])
def test_text_keeps_its_effects(form):
    # With one pair a row, an index that is blind to the words halves their effects.
    rng = np.random.default_rng(0)
    has = rng.random((600, 12)) < 0.3
    mean = has[:, :3] @ [2, -1.5, 1]
    text = [" ".join(f"w{k}" for k in np.flatnonzero(row)) for row in has]
    frame = pd.DataFrame({"text": text, "y": rng.normal(mean, 0.7)})
    data, y, pairs = ucreg.uncouple(frame, "y", 600, rng=0)
    rows, learner = data.text, make_pipeline(CountVectorizer(), Ridge())
    if form == "wide":
        rows, learner = sparse.coo_matrix(np.c_[has, np.zeros((600, 300))]), Ridge()
    rows = list(rows) if form == "list" else rows
    fit = UncoupledRegressor(learner).fit(rows, y, pairs, ids=data.index)
    assert np.polyfit(mean, fit.predict(rows), 1)[0] == pytest.approx(1, abs=0.15)


def test_a_learner_that_cannot_predict_new_names_is_told_why():
    learner = make_pipeline(OneHotEncoder(), Ridge())
    with pytest.raises(ucreg.InputError, match="handle_unknown='ignore'"):
        UncoupledRegressor(learner).fit(X[["x1"]].astype(str), Y, PAIRS)


def test_clone_set_params_and_pickle():
    model = UncoupledRegressor(Ridge(), "ra")
    with pytest.raises(NotFittedError):
        model.predict(X)
    fit = clone(model).set_params(learner__alpha=0, method="latent").fit(X, Y, PAIRS)
    assert is_regressor(fit) and not hasattr(fit.learner, "coef_")
    assert list(fit.feature_names_in_) == list(X) and fit.n_features_in_ == 3
    stored = pickle.dumps(fit)
    assert_allclose(pickle.loads(stored).predict(X), ols(X, Y, PAIRS), atol=1e-6)
    assert len(stored) < 8 * len(X)  # Too small to hold a value for each row.


def test_labels_are_never_taken_for_positions():
    steps, expected = (
        [("scale", StandardScaler()), ("fit", UncoupledRegressor())],
        ols(X, Y, PAIRS),
    )
    pipe = Pipeline(steps)
    for pairs in (PAIRS, PAIRS[["higher", "lower"]].to_numpy()):
        with pytest.raises(ucreg.InputError, match=r"no row labels.*ids=range\(150\)"):
            pipe.fit(X, Y, fit__pairs=pairs)
    pipe.fit(X, Y, fit__pairs=PAIRS, fit__ids=X.index)
    assert_allclose(pipe.predict(X), expected, atol=1e-6)
    framed = clone(pipe).set_output(transform="pandas").fit(X, Y, fit__pairs=PAIRS)
    assert_allclose(framed.predict(X), expected, atol=1e-6)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = clone(pipe).fit(X, Y, pairs=PAIRS, ids=X.index)
        assert_allclose(routed.predict(X), expected, atol=1e-6)
        score = routed.score(X, pairs=PAIRS, ids=X.index)
    assert score == pytest.approx(agreement(expected, PAIRS))


def agreement(predicted, pairs):
    return np.mean([predicted[a] > predicted[b] for a, b in pairs.to_numpy()[:, :2]])


def test_score_counts_answers_and_ignores_y():
    fit = UncoupledRegressor(method="ra").fit(X, Y, PAIRS)
    rows = pd.DataFrame({"x1": [0, 1, 1, 2], "x2": 0, "x3": 0}, index=list("abcd"))
    pairs = pd.DataFrame(
        [("b", "a", 0, 3), ("a", "d", 0, 1), ("b", "c", 0, 1), ("d", "c", 1, 9)],
        columns=["higher", "lower", "tie", "count"],
    )
    assert fit.score(rows, Y, pairs) == fit.score(rows, pairs=pairs) == 3.5 / 5
    with pytest.raises(ucreg.InputError, match="y is not linked"):
        fit.score(X, Y)
    with pytest.raises(ucreg.InputError, match="no sample_weight"):
        fit.score(rows, pairs=pairs, sample_weight=np.ones(4))
    with pytest.raises(ValueError, match="ids that data lacks"):
        cross_val_score(fit, X, Y, params={"pairs": PAIRS}, error_score="raise")


@pytest.mark.parametrize("form", ["frame", "tuples", "array", "pipeline", "routed"])
def test_cross_validation_is_separate_studies(form):
    folds, expected = list(KFold(2).split(X)), []
    for train, test in folds:
        seen, unseen = (
            PAIRS[PAIRS.higher.isin(ids) & PAIRS.lower.isin(ids)]
            for ids in (X.index[train], X.index[test])
        )
        model = ucreg.UncoupledOLS(Y, X.iloc[train].assign(const=1), seen)
        expected.append(agreement(point(model).predict(X.assign(const=1)), unseen))
    model, rows, pairs, ids = UncoupledRegressor(method="ra"), X, PAIRS, None
    if form == "tuples":
        rows = X.set_axis(pd.MultiIndex.from_product([["a"], X.index]))
        pairs = [(("a", a), ("a", b)) for a, b in PAIRS.to_numpy()[:, :2]]
    elif form == "array":
        rows, ids = X.to_numpy(), X.index
    elif form != "frame":
        model = make_pipeline(StandardScaler(), make_pipeline(model))
    with sklearn.config_context(enable_metadata_routing=form == "routed"):
        scores = cross_val_concordance(model, rows, Y, pairs, folds, ids=ids)
    assert_allclose(scores, expected)


def test_a_learner_that_memorises_rows_scores_as_chance():
    X, y, pairs = shuffled_study(300, 6000)
    noise = X[[]].assign(u=np.random.default_rng(1).random(300))
    model = UncoupledRegressor(DecisionTreeRegressor(), "ra")
    assert model.fit(noise, y, pairs).score(noise, pairs=pairs) > 0.85
    scores = cross_val_concordance(model, noise, y, pairs)
    assert len(scores) == 5 and scores.mean() == pytest.approx(0.5, abs=0.07)


def test_only_latent_uses_lists_that_answers_chose():
    kinds = np.where(np.arange(len(PAIRS)) < 300, "random", "chosen")
    pairs = PAIRS.assign(
        list_id=[f"{k}-0123abcd-from300-{j}" for j, k in enumerate(kinds)]
    )
    latent, first = UncoupledRegressor().fit(X, Y, pairs), PAIRS.head(300)
    assert_allclose(latent.predict(X), ols(X, Y, pairs), atol=1e-6)
    with pytest.warns(ucreg.DroppedDataWarning, match="200 pairs .*'ra' needs"):
        ra = UncoupledRegressor(method="ra").fit(X, Y, pairs)
    assert_allclose(ra.predict(X), ols(X, Y, first, "ra"))
    with pytest.warns(ucreg.DroppedDataWarning, match="200 pairs"):
        assert ra.score(X, pairs=pairs) == ra.score(X, pairs=first)
        scores = cross_val_concordance(ra, X, Y, pairs, 2)
    assert_allclose(scores, cross_val_concordance(ra, X, Y, first, 2))


def test_dropped_pairs_are_announced_once():
    pairs = pd.concat(
        [PAIRS, pd.DataFrame({"higher": [1, None], "lower": 1, "tie": 0})]
    )
    with pytest.warns(ucreg.DroppedDataWarning, match="missing id.*itself") as caught:
        fit = UncoupledRegressor(method="ra").fit(X, Y, pairs)
    assert len(caught) == 1
    assert_allclose(fit.predict(X), ols(X, Y, PAIRS, "ra"))


def test_a_fit_that_does_not_settle_warns(monkeypatch):
    monkeypatch.setattr(propagate, "MAX_SWEEPS", 2)
    with pytest.warns(ucreg.ConvergenceWarning):
        UncoupledRegressor().fit(X, Y, PAIRS)


@pytest.mark.parametrize(
    ("settings", "given", "message"),
    [
        ({"method": "tt"}, {}, "'latent', 'ra'"),
        ({"learner": LogisticRegression()}, {}, "regressor"),
        ({"learner": Ridge}, {}, "regressor"),
        ({}, {"pairs": None}, "pairs= is needed"),
        ({}, {"X": "x1"}, "X must be"),
        ({}, {"X": X.head(100)}, "ids that data lacks"),
        ({}, {"X": X.assign(y=X.x1**2)}, "names the target"),
        ({}, {"ids": range(9)}, "150 rows.*9 labels"),
        ({}, {"ids": range(150)}, "labels of its own"),
        ({}, {"X": X.to_numpy(), "ids": [0] * 150}, "must be unique"),
    ],
)
def test_fit_refuses_bad_input(settings, given, message):
    with pytest.raises(ucreg.InputError, match=message):
        UncoupledRegressor(**settings).fit(**{"X": X, "y": Y, "pairs": PAIRS} | given)


@pytest.mark.parametrize(
    ("estimator", "cv", "message"),
    [
        (Ridge(), 5, "must be an UncoupledRegressor"),
        (UncoupledRegressor(), 1, "at least 2"),
        (UncoupledRegressor(), 75, "2 test rows of fold 1"),
        (UncoupledRegressor(), iter([]), "no folds"),
        (UncoupledRegressor(), [(range(100), range(90, 150))], "in both"),
    ],
)
def test_cross_validation_refuses_bad_input(estimator, cv, message):
    with pytest.raises(ucreg.InputError, match=message):
        cross_val_concordance(estimator, X, Y, PAIRS, cv)


def test_without_scikit_learn_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    monkeypatch.delitem(sys.modules, "ucreg.sklearn")
    with pytest.raises(ImportError, match=r"ucreg\[sklearn\]"):
        importlib.import_module("ucreg.sklearn")


def test_no_cv_means_five_folds():
    scores = cross_val_concordance(UncoupledRegressor(method="ra"), X, Y, PAIRS, None)
    assert len(scores) == 5


def test_tags_are_the_learners():
    utils = pytest.importorskip("sklearn", "1.6").utils
    tags = utils.get_tags(UncoupledRegressor(DecisionTreeRegressor()))
    assert tags.estimator_type == "regressor"
    assert tags.input_tags.allow_nan
    assert not utils.get_tags(UncoupledRegressor()).input_tags.allow_nan


def test_docstring_example():
    outcome = doctest.testmod(ucreg.sklearn, extraglobs={"ucreg": ucreg})
    assert outcome.attempted and not outcome.failed


def test_a_fold_whose_rows_a_pipeline_moves_is_refused():
    steps = (
        FunctionTransformer(pd.DataFrame.sort_index),
        UncoupledRegressor(method="ra"),
    )
    with pytest.raises(ucreg.InputError, match="labels of its own"):
        cross_val_concordance(make_pipeline(*steps), X, Y, PAIRS, cv=2)
