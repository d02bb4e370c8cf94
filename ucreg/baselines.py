"""The ranking baseline that the paper compares its methods with."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ._checks import options
from ._estimators.svm import fit_svm
from ._inputs import assemble
from .exceptions import ConvergenceWarning, InputError, _warn
from .model import _Model

__all__ = ["SVMRank", "SVMRankResults"]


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
        intervals, so they change nothing here.
    """

    def __init__(self, target: Any, exog: Any, pairs: Any, **kwargs: Any) -> None:
        self._adopt(assemble.from_arrays(target, exog, pairs, self._settings(**kwargs)))

    @options.lists_keywords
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
            One value for each row, on its index; NaN where a feature is missing.
        """
        inputs, params = self.model._inputs, self.params.to_numpy()
        own = inputs.own_rows()
        matrix, labels = own if exog is None else inputs.design.transform(exog)
        known = own[0][inputs.keep] @ params
        # Rounding keeps equal rows equal, however their columns were computed.
        centre, unit = known.mean(), known.std() or 1.0
        distinct, level = np.unique(
            ((known - centre) / unit).round(7), return_inverse=True
        )
        share = np.bincount(level, inputs.problem.weights) / len(known)
        scores = ((matrix @ params - centre) / unit).round(7)
        ranks = np.interp(scores, distinct, np.cumsum(share) - share / 2)
        values = inputs.problem.margins.values_at(ranks + 1e-12)
        return pd.Series(np.where(np.isnan(scores), np.nan, values), labels)
