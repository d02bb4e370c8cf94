"""The earlier methods that the paper compares its own with."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ._checks import options
from ._checks.messages import counted
from ._checks.notes import dropped
from ._data.distribution import Distribution
from ._data.quantile_map import QuantileMap
from ._estimators.matching import deconvolve
from ._estimators.svm import fit_svm
from ._inputs.columns import as_floats, as_frame, as_series, column_of, require
from ._inputs.design.variables import require_stable
from ._inputs.settings import Settings
from ._inputs.source import Source
from ._inputs.target.distributions import is_distribution
from ._inputs.target.reading import Target
from ._typing import Array
from .exceptions import ConvergenceWarning, InputError, _warn
from .model import _Model

__all__ = ["QuantileMatching", "QuantileMatchingResults", "SVMRank", "SVMRankResults"]


class SVMRank(_Model):
    """A linear ranking SVM, whose scores are sent through the marginal.

    It learns a direction, not coefficients in the target's units, and has no
    intervals. Its penalty depends on the columns' scales, as any SVM's does.

    Parameters
    ----------
    target, exog, pairs
        As in `ucreg.UncoupledOLS`.
    **kwargs
        As in `ucreg.UncoupledOLS`. ``groups`` and ``same_units`` concern only
        intervals, so they change nothing here. It ranks by features alone, so it has
        no ``subset``, and `target` must describe the rows that lack none.
    """

    _keywords = ("groups", "weights", "same_units", "missing", "unknown_ids")

    def __init__(self, target: Any, exog: Any, pairs: Any, **kwargs: Any) -> None:
        settings = self._settings(**kwargs)
        self._read(Source.of_arrays(target, exog), target, pairs, settings)

    @classmethod
    def _settings(cls, **given: Any) -> Settings:
        return replace(super()._settings(**given), ranks_all=False)

    def fit(self, *, C: float = 1.0) -> "SVMRankResults":
        """Minimise ``|b|^2 / 2 + C * sum(max(0, 1 - (higher - lower) @ b) ** 2)``.

        A tie counts as half an answer each way.

        Parameters
        ----------
        C : float, default 1.0
            The weight of the loss against the penalty, as in scikit-learn.

        Returns
        -------
        SVMRankResults
        """
        if options.number("C", C) <= 0:
            raise InputError(f"C must be positive; got {C!r}.")
        direction, converged = fit_svm(self._inputs.problem, C)
        if not converged:
            _warn("SVMRank did not converge. Use a smaller C.", ConvergenceWarning)
        return SVMRankResults(self, pd.Series(direction, self.exog_names), converged)


@dataclass(frozen=True, eq=False)
class SVMRankResults:
    """A fitted `SVMRank`.

    Attributes
    ----------
    model : SVMRank
    params : Series
        The score's coefficients. A constant's is zero.
    converged : bool
    """

    model: SVMRank
    params: pd.Series
    converged: bool

    def predict(self, exog: Any = None) -> pd.Series:
        """Predict the marginal's quantile at each score's rank among the model's rows.

        Parameters
        ----------
        exog : DataFrame, dict or array, optional
            New rows. By default, the rows of the data.

        Returns
        -------
        Series
            One value for each row, under its label; NaN where a feature is missing.
        """
        inputs, params = self.model._inputs, self.params.to_numpy()
        own = inputs.own_rows()
        if exog is not None:
            require_stable(inputs.design)
        matrix, labels = own if exog is None else inputs.design.transform(exog)
        known = own[0][inputs.rows.ranked] @ params
        # Rounding keeps equal rows equal, however their columns were computed.
        centre, unit = known.mean(), known.std() or 1.0
        distinct, level = np.unique(
            ((known - centre) / unit).round(7), return_inverse=True
        )
        share = np.bincount(level, inputs.problem.weights)
        scores = ((matrix @ params - centre) / unit).round(7)
        ranks = np.interp(scores, distinct, np.cumsum(share) - share / 2)
        values = inputs.problem.quantile_map.values_at(ranks + 1e-12)
        return pd.Series(np.where(np.isnan(scores), np.nan, values), labels)


class QuantileMatching:
    """Regression on one feature with no pairs, by matching quantiles.

    This is the method of Carpentier and Schlueter, "Learning relationships between
    data obtained independently" (2016). It assumes ``y = f(x) + e``, with f monotone
    and e independent of x. It removes e from the target's distribution, and gives each
    x the value of the same rank in what is left. Nothing in the data can check the
    direction, the noise, or that x matters at all. It has no intervals.

    Parameters
    ----------
    target : array_like or Marginal
        As in `ucreg.UncoupledOLS`.
    x : array_like
        The feature, for a sample of the same population. Missing values are dropped.
    increasing : bool, default True
        Whether f rises with x.
    noise : float, frozen scipy distribution or Marginal, optional
        The distribution of e in the target's units, or its standard deviation if it is
        normal. Its mean is counted as part of f, so predictions are of the mean of y.
        With none, all the target's spread is put down to x, which overstates the slope.
    """

    def __init__(
        self, target: Any, x: Any, *, increasing: bool = True, noise: Any = None
    ) -> None:
        self._sign = 1 if options.flag("increasing", increasing) else -1
        self._target, self._x = Target.of(target).distribution, _feature(x)
        self._noise = _noise(noise, self._target.sd)
        if self._x.nunique() < 2:
            raise InputError("x needs at least two different values.")
        if n_missing := self._x.isna().sum():
            dropped([f"{counted(n_missing, 'row')} (missing)"])

    def fit(self) -> "QuantileMatchingResults":
        """Deconvolve the target by non-negative least squares, and match it with x.

        Each value of x gets the mean of its share of the deconvolved distribution.

        Returns
        -------
        QuantileMatchingResults
        """
        signal = self._target
        if self._noise is not None:
            signal = deconvolve(signal, self._noise)
        knots, counts = np.unique(self._sign * self._x.dropna(), return_counts=True)
        values = QuantileMap(signal).means_of_levels(counts / counts.sum())
        return QuantileMatchingResults(self, knots, values)

    def __repr__(self) -> str:
        noise = f"noise of sd {self._noise.sd:.3g}" if self._noise else "no noise"
        direction = "increasing" if self._sign > 0 else "decreasing"
        return f"<QuantileMatching: {self._x.count():,} rows, {direction}, {noise}>"


@dataclass(frozen=True, eq=False)
class QuantileMatchingResults:
    """A fitted `QuantileMatching`.

    Attributes
    ----------
    model : QuantileMatching
    """

    model: QuantileMatching
    _knots: Array = field(repr=False)
    _values: Array = field(repr=False)

    def predict(self, x: Any = None) -> pd.Series:
        """Predict f(x), linearly between the model's values of x and flat beyond them.

        Parameters
        ----------
        x : array_like, DataFrame or dict, optional
            New values of the feature, or rows with a column of its name. By default,
            the model's own.

        Returns
        -------
        Series
            One value for each, under its label; NaN where x is missing.
        """
        own = self.model._x
        if isinstance(x, pd.DataFrame | dict) and isinstance(own.name, str):
            x = column_of(as_frame(x, "x"), own.name, "x")
        new = own if x is None else _feature([x] if np.isscalar(x) else x)
        values = np.interp(self.model._sign * new, self._knots, self._values)
        return pd.Series(values, new.index)


def _feature(x: Any) -> pd.Series:
    series = as_series(x, "x")
    values = as_floats(series, "x")
    require(~np.isinf(values), series, "x", "finite numbers")
    return pd.Series(values, series.index, name=series.name, copy=True)


def _noise(noise: Any, target_sd: float) -> Distribution | None:
    """Read the noise's distribution, which must leave some variance for x."""
    if noise is None:
        return None
    if not is_distribution(noise):
        if not np.isscalar(noise) or options.number("noise", noise) < 0:
            raise InputError(
                "noise must be a standard deviation of 0 or more, a frozen scipy "
                f"distribution or a Marginal; got {noise!r:.60}."
            )
        if noise == 0:
            return None
        from scipy import stats  # Too slow to load with the package.

        noise = stats.norm(scale=noise)
    distribution = Target.of(noise).distribution
    if distribution.sd >= target_sd:
        raise InputError(
            f"noise has a standard deviation of {distribution.sd:.3g}, and the target "
            f"only {target_sd:.3g}, which leaves nothing for x to explain. Give the "
            "noise in the target's units."
        )
    return distribution
