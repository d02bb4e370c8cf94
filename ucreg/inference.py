"""What tests of constraints and predictions return."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ._estimands.response import Response
from ._inference.uncertainty import normal_interval, z_test
from ._report.summary import estimates_table
from ._report.tables import Summary
from ._typing import Array


class TTestResults:
    """z tests of linear constraints, one at a time. `UncoupledResults.t_test` makes it.

    Attributes
    ----------
    effect, sd : ndarray
        Each constraint's left side, and its standard error.
    tvalue, statistic : ndarray
        The z statistics, under both of statsmodels' names.
    pvalue : ndarray
        Two-sided p-values.
    """

    def __init__(
        self, labels: list[str], effect: Array, sd: Array, null: Array
    ) -> None:
        self._labels, self._null, self.effect, self.sd = labels, null, effect, sd
        z, p = z_test(effect - null, sd)
        # As in statsmodels, one constraint's p-value works as a plain number.
        self.tvalue = self.statistic = z.squeeze()
        self.pvalue = p.squeeze()

    def conf_int(self, alpha: float = 0.05) -> Array:
        """Give normal intervals for the effects.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        ndarray
            A row for each constraint, with the lower and upper end.
        """
        return normal_interval(self.effect, self.sd, alpha)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give the tests as a frame, with statsmodels' column names.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        DataFrame
        """
        parts = [
            self.effect,
            self.sd,
            np.ravel(self.tvalue),
            np.ravel(self.pvalue),
            self.conf_int(alpha),
        ]
        names = ["coef", "std err", "z", "P>|z|", "Conf. Int. Low", "Conf. Int. Upp."]
        return pd.DataFrame(np.column_stack(parts), self._labels, names)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Give the tests as a printable table.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        Summary
        """
        table = estimates_table(
            self._labels, self.effect, self.sd, self._null, self.conf_int(alpha), alpha
        )
        return Summary("Test for Constraints", [table], [])

    def __repr__(self) -> str:
        return self.summary().as_text()


@dataclass(frozen=True)
class WaldTestResults:
    """A joint chi-squared test. `UncoupledResults.wald_test` makes it.

    Attributes
    ----------
    statistic, pvalue : float
    df_denom : int
        The degrees of freedom, under statsmodels' name.
    """

    statistic: float
    pvalue: float
    df_denom: int


@dataclass(frozen=True, repr=False, eq=False)
class TermTestResults:
    """A joint test for each term. `UncoupledResults.wald_test_terms` makes it.

    Attributes
    ----------
    table : DataFrame
        Columns ``statistic``, ``pvalue`` and ``df_constraint``.
    """

    table: pd.DataFrame

    def summary_frame(self) -> pd.DataFrame:
        """Give the table with statsmodels' display names.

        Returns
        -------
        DataFrame
        """
        return self.table.set_axis(["chi2", "P>chi2", "df constraint"], axis=1)

    def __repr__(self) -> str:
        return self.summary_frame().to_string()


class PredictionResults:
    """Predictions with their uncertainty. `UncoupledResults.get_prediction` makes it.

    Attributes
    ----------
    predicted_mean, se_mean : ndarray
        One value for each row, in the target's units.
    """

    def __init__(
        self, linear: Array, se: Array, response: Response, index: pd.Index
    ) -> None:
        self._linear, self._se = linear, response.widen(linear, se)
        self._response, self._index = response, index
        self.predicted_mean = np.array(response(linear))
        self.se_mean = np.array(response.standard_error(linear, self._se))

    def conf_int(self, alpha: float = 0.05) -> Array:
        """Give intervals for the fitted value, not for one person's target.

        They are normal intervals of the linear predictor, sent through any link.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        ndarray
            A row for each prediction, with the lower and upper end.
        """
        return self._response(normal_interval(self._linear, self._se, alpha))

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give the predictions as a frame, on the rows' index.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        DataFrame
            Columns ``mean``, ``mean_se``, ``mean_ci_lower`` and ``mean_ci_upper``.
        """
        values = np.column_stack(
            [self.predicted_mean, self.se_mean, self.conf_int(alpha)]
        )
        return pd.DataFrame(
            values, self._index, ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
        )
