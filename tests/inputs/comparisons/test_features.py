import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import ucreg
from ucreg import InputError, UncoupledOLS

from ...simulate import answer, confirmed, people, point

FRAME = people(700).assign(const=1.0)
X, Y = FRAME[["const", "x1", "x2", "x3"]], FRAME["y"]
FRESH = answer(Y, np.arange(300, 500), np.arange(500, 700))
DRAWN = answer(Y, *np.random.default_rng(0).integers(300, size=(2, 900)))
DRAWN = DRAWN[~DRAWN["tie"]]


def matrices(pairs, features=X):
    return features[:300], features.loc[pairs["higher"]], features.loc[pairs["lower"]]


def arrays(pairs, features=X):
    return [part.to_numpy() for part in matrices(pairs, features)]


def published_ra(rows, higher, lower, w, lam):
    """Solve the normal equations of the paper's risk, for the squared loss."""
    pull = (w[0] - lam) * higher.mean(0) + (w[1] - lam) * lower.mean(0)
    return np.linalg.solve(rows.T @ rows / len(rows), lam * rows.mean(0) + pull / 2)


@pytest.mark.parametrize("lam", [0.0, 0.4])
@pytest.mark.parametrize("fresh", [False, True])
def test_ra_minimises_the_published_risk(fresh, lam):
    given = arrays(FRESH if fresh else DRAWN)
    data, pairs = ucreg.pairs_from_features(*given)
    found = point(UncoupledOLS(Y, data, pairs), w=(2.5, -2.0), lam=lam).params
    rows = np.vstack(given) if fresh else given[0]
    assert_allclose(found, published_ra(rows, *given[1:], (2.5, -2.0), lam))
    assert list(found.index) == ["const", "x1", "x2", "x3"]


@pytest.mark.parametrize("form", [matrices, arrays])
def test_people_in_several_pairs_are_one_row(form):
    data, pairs = ucreg.pairs_from_features(*form(DRAWN))
    assert_frame_equal(data, X[:300])
    assert_array_equal(pairs, DRAWN[["higher", "lower"]])


@pytest.mark.parametrize("label", ["p{}".format, lambda i: (i // 9, i % 9)])
def test_labels_tell_apart_people_with_equal_features(label):
    asked = pd.concat([DRAWN, FRESH, FRESH])
    index = pd.Index([label(i) for i in X.index])
    given = [part.set_axis(index[part.index]) for part in matrices(asked, X[["x3"]])]
    data, pairs = ucreg.pairs_from_features(*given)
    assert_frame_equal(data.loc[index], X[["x3"]].set_axis(index))
    assert len(data) == 700
    assert list(pairs["lower"]) == [label(i) for i in asked["lower"]]


@pytest.mark.parametrize("features", [X[["x3"]], X.round(), X.round(1)])
def test_equal_features_alone_do_not_make_one_person(features):
    given = [part.reset_index(drop=True) for part in matrices(FRESH, features)]
    data, pairs = ucreg.pairs_from_features(*given)
    assert len(data) == 700 and pairs.stack().is_unique
    assert_array_equal(data.loc[pairs["higher"]], given[1])
    assert_array_equal(data.loc[pairs["lower"]], given[2])


@pytest.mark.parametrize(
    "given", [arrays(DRAWN, X.round(1)), arrays(DRAWN[["higher", "lower"]] + 300)]
)
def test_people_who_recur_but_cannot_be_matched_are_pointed_out(given):
    data, _ = confirmed("too narrow", lambda: ucreg.pairs_from_features(*given))
    assert_array_equal(data, np.vstack(given))


def test_frames_are_matched_by_name_and_arrays_by_position():
    rows, higher, lower = matrices(FRESH, X.rename(columns=str.upper))
    data, _ = ucreg.pairs_from_features(rows.to_numpy(), higher, lower.iloc[:, ::-1])
    assert_frame_equal(data, pd.concat([rows, higher, lower], ignore_index=True))


def test_categories_and_gaps_are_kept():
    grade = pd.Categorical.from_codes(X.index % 3 - 1, ["low", "high"], ordered=True)
    features = X.assign(grade=grade)
    data, _ = ucreg.pairs_from_features(*matrices(DRAWN, features))
    assert_frame_equal(data, features[:300])


def test_one_feature_and_no_unlabelled_rows():
    data, pairs = ucreg.pairs_from_features([], [3, 4], np.array([1, 2]))
    assert data["x1"].tolist() == [3, 4, 1, 2]
    assert pairs.to_numpy().tolist() == [[0, 2], [1, 3]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((X, X[:3], X[:4]), "have 3 and 4 rows"),
        ((X, X[:0], X[:0]), "have 0 and 0 rows"),
        ((X, FRAME, X), "same columns.*'y'"),
        ((X, X, X.to_numpy()[:, 1:]), "same columns.*0, 1, 2"),
        ((X, X[["x1", "x1"]], X), "each once"),
        ((None, X, X), "unlabelled must be a DataFrame"),
        ((X, X, np.ones((2, 2, 2))), "lower must be a DataFrame"),
    ],
)
def test_bad_shapes(given, message):
    with pytest.raises(InputError, match=message):
        ucreg.pairs_from_features(*given)
