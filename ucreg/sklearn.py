"""Fit any scikit-learn regressor from features, an unlinked target and comparisons.

This module needs scikit-learn, and ``import ucreg`` does not load it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

try:
    from sklearn import get_config
    from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import KFold, check_cv
    from sklearn.pipeline import Pipeline
    from sklearn.utils import _safe_indexing
    from sklearn.utils.validation import check_is_fitted, indexable
except ImportError as error:
    raise ImportError(
        "ucreg.sklearn needs scikit-learn. Install it, or the extra ucreg[sklearn]."
    ) from error

from ._checks import options
from ._checks.messages import counted, few
from ._checks.notes import dropped
from ._checks.progress import steps_of
from ._data.pairs import Pairs
from ._data.problem import Problem
from ._estimators import METHODS
from ._estimators.base import Method
from ._inputs.assemble import assemble
from ._inputs.columns import as_series
from ._inputs.comparisons.pairs import Answers, read_pairs
from ._inputs.comparisons.tally import at_random, tally
from ._inputs.learner_features import encode
from ._inputs.settings import Settings
from ._inputs.source import Source
from ._typing import Array
from .exceptions import ConvergenceWarning, InputError, _warn

__all__ = ["UncoupledRegressor", "cross_val_concordance"]

#: Folds for the learner's prediction of each row from the other rows.
_CROSS_FITS = 5
#: Predictions this close, as a part of their size, differ only by rounding.
_CONSTANT = 1e-13


class UncoupledRegressor(RegressorMixin, BaseEstimator):
    """Any regressor, fitted to a stand-in for each row's unknown target.

    The risks of RA and of latent rank imputation are least squares on a stand-in, over
    any class of functions. With a linear learner the predictions are those of
    `ucreg.UncoupledOLS` with a constant. There are no intervals or diagnostics.

    Parameters
    ----------
    learner : regressor or Pipeline, optional
        It is cloned, and given `X` unchanged. By default, ``LinearRegression()``. Its
        loss should aim at the mean, as squared error does.
    method : {"latent", "ra"}, default "latent"
        The stand-in: each row's expected target given the answers, or RA's
        pseudo-response, which is noisier and needs random pairs.
    shape : {"auto", "normal"}, default "auto"
        For "latent", as in `ucreg.UncoupledOLS.fit`.

    Attributes
    ----------
    learner_ : regressor
        The fitted learner. It has seen the stand-ins, and may keep them, as nearest
        neighbours and deep trees do. Guard it as you would guard the pairs.
    n_features_in_, feature_names_in_
        The learner's, if it has them.

    Examples
    --------
    >>> from sklearn.ensemble import HistGradientBoostingRegressor
    >>> survey = ucreg.datasets.salary_survey(300, 900, rng=0)
    >>> X = survey.data[["education", "experience"]]
    >>> model = UncoupledRegressor(HistGradientBoostingRegressor(max_iter=20))
    >>> model.fit(X, survey.target, pairs=survey.pairs).predict(X).shape
    (300,)
    """

    # With metadata routing on, a pipeline hands these over without being asked.
    __metadata_request__fit = {"pairs": True, "ids": True}
    __metadata_request__score = {"pairs": True, "ids": True}

    def __init__(
        self, learner: Any = None, method: str = "latent", shape: str = "auto"
    ) -> None:
        self.learner = learner
        self.method = method
        self.shape = shape

    def fit(
        self, X: Any, y: Any, pairs: Any = None, *, ids: Any = None
    ) -> "UncoupledRegressor":
        """Find each row's stand-in, and fit a clone of the learner to those.

        Parameters
        ----------
        X : DataFrame, Series, array, sparse matrix or list
            The rows, in any form that the learner takes.
        y : array_like or Marginal
            Target values, of any length and in any order, or their distribution.
        pairs : DataFrame or array_like
            As in `ucreg.UncoupledOLS`. Its ids are the row labels of `X`, or
            those in `ids`.
        ids : array_like, optional
            Each row's label, in order. It is required if `X` has none: give
            ``range(len(X))`` if pairs hold row numbers.

        Returns
        -------
        self
        """
        method = _checked_method(self.method)
        learner = _checked_learner(self.learner)
        answers, every = _read(X, pairs, ids)
        if method.needs_random_pairs:
            answers = at_random(answers, f"method={method.name!r}")
        features = encode(X, tally(answers, every).pairs, len(every))
        source = replace(Source.of_arrays(y, features.columns), original=features.table)
        inputs = assemble(source, y, answers, Settings())
        problem, equation = inputs.problem, inputs.equation
        given = {"shape": self.shape} if method.has_posterior else {}
        run = steps_of("stand-ins")(method.fit)
        estimate = run(problem, equation, **given)
        if estimate.posterior is not None and not features.complete:
            # An index that lacks what the learner reads would shrink its effects.
            predicted = _cross_fitted(learner, X, estimate.stand_in())
            problem = _with_index_column(problem, predicted)
            estimate = run(problem, equation, **given)
        if not estimate.converged:
            _warn(
                f"The {method.name} fit did not converge, so the learner's predictions "
                "cannot be trusted. Use more pairs or fewer columns, or method='ra'.",
                ConvergenceWarning,
            )
        learner.fit(X, np.array(estimate.stand_in()))
        self.learner_ = learner
        return self

    def predict(self, X: Any) -> Array:
        """Predict the target, in its own units.

        Parameters
        ----------
        X : DataFrame, Series, array, sparse matrix or list
            Rows in the form that `fit` was given.

        Returns
        -------
        ndarray
        """
        check_is_fitted(self)
        return np.asarray(self.learner_.predict(X))

    def score(
        self,
        X: Any,
        y: Any = None,
        pairs: Any = None,
        *,
        ids: Any = None,
        sample_weight: None = None,
    ) -> float:
        """Give the share of answers that the predictions put in the right order.

        Tied answers, and lists that earlier answers chose, are left out. Equal
        predictions count as half right. R² would need each row's own target.

        Parameters
        ----------
        X, pairs, ids
            As in `fit`. For a fair score, none of the rows was used in fitting.
        y : ignored
            It is not linked to the rows.
        sample_weight : None
            Pipelines pass it. Weights are refused.

        Returns
        -------
        float
            0.5 is chance.
        """
        if sample_weight is not None:
            raise InputError(
                "score takes no sample_weight; it counts each answer once."
            )
        answers, every = _read(X, pairs, ids)
        tallied = tally(at_random(answers, "A score"), every)
        dropped(tallied.dropped)
        return _concordance(self.predict(X), tallied.pairs)

    def __sklearn_tags__(self) -> Any:
        """Take whatever features the learner takes."""
        from sklearn.utils import get_tags  # Only releases that have it ask for tags.

        tags, learner = super().__sklearn_tags__(), _checked_learner(self.learner)
        if hasattr(learner, "__sklearn_tags__"):
            tags.input_tags = get_tags(learner).input_tags
        return tags

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the learner was fitted to."""
        return int(self.learner_.n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns that the learner was fitted to."""
        return np.asarray(self.learner_.feature_names_in_)


def cross_val_concordance(
    estimator: Any, X: Any, y: Any, pairs: Any, cv: Any = 5, *, ids: Any = None
) -> Array:
    """Score an estimator on comparisons between rows that it has not seen.

    Each fold is fitted to the pairs among its training rows, and scored on those among
    its test rows. A pair with a row on each side is used for neither. Every fold gets
    the whole of `y`.

    Parameters
    ----------
    estimator : UncoupledRegressor, or a Pipeline that ends in one
        It is cloned for each fold.
    X, y, pairs, ids
        As in `UncoupledRegressor.fit`.
    cv : int, splitter, iterable or None, default 5
        The number of folds, 5 for None, of rows shuffled alike in every call; or a
        scikit-learn splitter that needs only `X`; or (train, test) row positions, such
        as ``GroupKFold().split(X, groups=village)``.

    Returns
    -------
    ndarray
        Each fold's `UncoupledRegressor.score`.
    """
    regressor, prefix = _last_step(estimator)
    (answers, every), (X,) = _read(X, pairs, ids), indexable(X)
    dropped(tally(answers, every).dropped)
    scored, scores = at_random(answers, "A score"), []
    if _checked_method(regressor.method).needs_random_pairs:
        answers = scored  # Or every fold would warn of the same lists.
    for train, test in _folds(cv, X, scored, len(every)):
        features = _safe_indexing(X, train)
        # The labels show whether an earlier step of a pipeline has moved the rows.
        labels = features.index if isinstance(X, pd.DataFrame | pd.Series) else train
        given = {f"{prefix}pairs": _among(answers, train), f"{prefix}ids": labels}
        fitted = clone(estimator).fit(features, y, **given)
        held_out = tally(_among(scored, test), every[test]).pairs
        scores.append(_concordance(fitted.predict(_safe_indexing(X, test)), held_out))
    return np.array(scores)


def _read(X: Any, pairs: Any, ids: Any) -> tuple[Answers, Array]:
    """Find the pairs' people among the rows of X, and give a mask of all those rows.

    Rows without labels are never taken to be numbered from zero, because they may be
    what a pipeline has left of a frame.
    """
    if pairs is None:
        raise InputError(
            "pairs= is needed, as y is not linked to the rows of X. A pipeline's fit "
            "takes it as stepname__pairs=; to score one, use cross_val_concordance."
        )
    if not getattr(X, "shape", None) and not isinstance(X, list | tuple):
        raise InputError(f"X must be a DataFrame, an array or a list; got {X!r:.60}.")
    every = np.ones(X.shape[0] if hasattr(X, "shape") else len(X), dtype=bool)
    labelled = isinstance(X, pd.DataFrame | pd.Series)
    if ids is None and not labelled:
        raise InputError(
            "X has no row labels, so pairs needs ids=, with each row's label. If pairs "
            f"holds row numbers from 0, pass ids=range({len(every)})."
        )
    if ids is None:
        return read_pairs(pairs, pd.DataFrame(X), []), every
    index = pd.Index(as_series(ids, "ids").infer_objects(), name="ids")
    own = X.index if labelled else pd.RangeIndex(len(every))
    numbered = own.equals(pd.RangeIndex(len(index)))
    if not numbered and own.tolist() != index.tolist():
        raise InputError(
            f"ids must label the {counted(len(own), 'row')} of X, as any labels of its "
            f"own do, which begin {few(own, 3)}. It has {len(index):,} labels: "
            f"{few(index, 3)}."
        )
    if isinstance(pairs, Answers):  # Those of one fold, whose rows have been found.
        return pairs, every
    return read_pairs(pairs, pd.DataFrame(index=index), []), every


def _among(answers: Answers, rows: Array) -> Answers:
    """Keep the answers that compare two of some rows, which are numbered anew."""
    answers = replace(answers, rows=pd.Index(rows).get_indexer(answers.rows))
    higher, lower = answers.ends
    return answers.at((higher >= 0) & (lower >= 0) & (higher != lower))


def _checked_method(name: Any) -> Method:
    return METHODS[options.choice("method", name, ("latent", "ra"))]


def _checked_learner(learner: Any) -> Any:
    """Give an unfitted copy."""
    if learner is None:
        return LinearRegression()
    usable = all(hasattr(learner, name) for name in ("fit", "predict", "get_params"))
    if isinstance(learner, type) or not usable or is_classifier(learner):
        raise InputError(
            "learner must be a scikit-learn regressor, such as Ridge(), even for a 0/1 "
            f"target; got {learner!r:.60}."
        )
    return clone(learner)


def _shuffled(n_folds: int) -> Any:
    """Split rows that may be sorted, the same way every time."""
    return KFold(n_folds, shuffle=True, random_state=0)


def _cross_fitted(learner: Any, X: Any, values: Array) -> Array:
    """Predict each row's value by a learner that has not seen it."""
    (X,), predicted = indexable(X), np.empty(len(values))
    for train, test in _shuffled(min(_CROSS_FITS, len(values))).split(values):
        fitted = clone(learner).fit(_safe_indexing(X, train), values[train])
        try:
            predicted[test] = np.ravel(fitted.predict(_safe_indexing(X, test)))
        except ValueError as error:
            raise InputError(
                "X has text or many columns, so the learner must predict rows that it "
                f"was not fitted to, and it could not: {error}. For rare categories, "
                "give the encoder handle_unknown='ignore'."
            ) from error
    return predicted


def _with_index_column(problem: Problem, column: Array) -> Problem:
    if np.allclose(column, column[0], rtol=_CONSTANT, atol=0):
        return problem
    return problem.with_variables({"learner": column})


def _concordance(predicted: Array, pairs: Pairs) -> float:
    predicted = np.ravel(predicted)
    if not np.isfinite(predicted).all():
        raise InputError("The learner's predictions are not all finite.")
    return pairs.concordance(predicted)


def _last_step(estimator: Any) -> tuple[UncoupledRegressor, str]:
    """Also give the prefix under which a pipeline hands it keywords."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    if not isinstance(estimator, UncoupledRegressor):
        raise InputError(
            "estimator must be an UncoupledRegressor, or a Pipeline that ends in one, "
            f"since y is not linked to the rows; got {estimator!r:.60}."
        )
    return estimator, "" if get_config()["enable_metadata_routing"] else prefix


def _folds(cv: Any, X: Any, answers: Answers, n_rows: int) -> list[tuple[Array, Array]]:
    """Split the rows, and check every fold before any is fitted."""
    if not hasattr(cv, "split") and not np.iterable(cv) or isinstance(cv, str):
        cv = _shuffled(options.whole("cv", 5 if cv is None else cv, 2))
    positions = np.arange(n_rows)
    folds = [(positions[a], positions[b]) for a, b in check_cv(cv).split(X)]
    if not folds:
        raise InputError("cv gave no folds. A generator of splits can be used once.")
    for number, (train, test) in enumerate(folds, 1):
        if len(np.union1d(train, test)) < len(train) + len(test):
            raise InputError(
                f"Fold {number} of cv has a row twice, or in both its training and "
                "its test rows."
            )
        for name, rows in (("training", train), ("test", test)):
            own = _among(answers, rows)
            if not own.count[~own.tie].any():
                raise InputError(
                    f"No answer orders two of the {counted(len(rows), f'{name} row')} "
                    f"of fold {number}. Use fewer folds, or keep the rows of a list "
                    "or group together with GroupKFold."
                )
    return folds
