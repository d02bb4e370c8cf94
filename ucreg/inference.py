"""What tests of constraints, predictions and margins return."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pandas as pd

from ._equations.response import Response
from ._report import numbers
from ._report.estimates import Estimates
from ._report.margeff import Effects
from ._report.tables import Summary, Table
from ._typing import Array
from ._variance.uncertainty import Df, wald_interval
from .exceptions import InputError

TEST_COLUMNS = ["statistic", "pvalue", "df_constraint"]


class TTestResults:
    """Tests of linear constraints, one at a time. `UncoupledResults.t_test` makes it.

    Attributes
    ----------
    effect, sd : ndarray
        Each constraint's left side, and its standard error.
    tvalue, statistic : ndarray
        The z or t statistics, under both of statsmodels' names.
    pvalue : ndarray
        Two-sided p-values.
    """

    def __init__(self, estimates: Estimates) -> None:
        self._estimates, (z, p) = estimates, estimates.tests
        self.effect, self.sd = estimates.values, estimates.errors
        # As in statsmodels, one constraint's p-value works as a plain number.
        self.tvalue = self.statistic = z.squeeze()
        self.pvalue = p.squeeze()

    def conf_int(self, alpha: float = 0.05) -> Array:
        """Give Wald intervals for the effects.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        ndarray
            A row for each constraint, with the lower and upper end.
        """
        return self._estimates.intervals(alpha)

    def summary_frame(self, alpha: float = 0.05, *, xname: Any = None) -> pd.DataFrame:
        """Give the tests as a frame, with statsmodels' column names.

        Parameters
        ----------
        alpha : float, default 0.05
        xname : list or dict, optional
            New labels for the constraints.

        Returns
        -------
        DataFrame
        """
        names = ["coef", "std err", "z", "P>|z|", "Conf. Int. Low", "Conf. Int. Upp."]
        return self._estimates.renamed(xname).frame(alpha, names)

    def summary(
        self, alpha: float = 0.05, *, xname: Any = None, title: str | None = None
    ) -> Summary:
        """Give the tests as a printable table.

        Parameters
        ----------
        alpha : float, default 0.05
        xname : list or dict, optional
            New labels for the constraints.
        title : str, optional

        Returns
        -------
        Summary
        """
        table = self._estimates.renamed(xname).table(alpha, "coef")
        return Summary("Test for Constraints" if title is None else title, [table], [])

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

    def summary(self, *, title: str | None = None) -> Summary:
        """Give the test as a printable table.

        Parameters
        ----------
        title : str, optional

        Returns
        -------
        Summary
        """
        title = "Wald Test" if title is None else title
        row = pd.DataFrame([astuple(self)], ["All constraints"], TEST_COLUMNS)
        return TermTestResults(row).summary(title=title)


@dataclass(frozen=True, repr=False, eq=False)
class TermTestResults:
    """A joint test for each term. `UncoupledResults.wald_test_terms` makes it.

    Attributes
    ----------
    table : DataFrame
        Columns ``statistic``, ``pvalue`` and ``df_constraint``.
    """

    table: pd.DataFrame

    @property
    def statistic(self) -> Array:
        """The chi-squared statistics, in the order of `table`."""
        return np.array(self.table["statistic"])

    @property
    def pvalues(self) -> Array:
        """The p-values."""
        return np.array(self.table["pvalue"])

    @property
    def df_constraints(self) -> Array:
        """The degrees of freedom."""
        return np.array(self.table["df_constraint"])

    def summary(self, *, title: str | None = None) -> Summary:
        """Give the tests as a printable table.

        Parameters
        ----------
        title : str, optional

        Returns
        -------
        Summary
        """
        table = Table.of_columns(
            "",
            list(self.table.index),
            ("chi2", numbers.statistics(self.statistic)),
            ("P>chi2", numbers.probabilities(self.pvalues)),
            ("df", [str(count) for count in self.df_constraints]),
        )
        return Summary("Wald Tests of Terms" if title is None else title, [table], [])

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
        self,
        linear: Array,
        se: Array,
        response: Response,
        index: pd.Index,
        df: int | None = None,
    ) -> None:
        self._linear, self._se = linear, response.widen(linear, se)
        self._response, self._index, self._df = response, index, df
        self.predicted_mean = np.array(response(linear))
        self.se_mean = np.array(response.standard_error(linear, self._se))

    @property
    def predicted(self) -> Array:
        """Another name for `predicted_mean`."""
        return self.predicted_mean

    @property
    def se(self) -> Array:
        """Another name for `se_mean`."""
        return self.se_mean

    @property
    def var_pred_mean(self) -> Array:
        """The square of `se_mean`."""
        return self.se_mean**2

    @property
    def row_labels(self) -> pd.Index:
        """The row labels of `summary_frame`."""
        return self._index.copy()

    def conf_int(self, alpha: float = 0.05, *, obs: bool = False) -> Array:
        """Give intervals for the fitted value, not for one person's target.

        They are Wald intervals of the linear predictor, sent through any link.

        Parameters
        ----------
        alpha : float, default 0.05
        obs : bool, default False
            True is refused: it needs the residuals.

        Returns
        -------
        ndarray
            A row for each prediction, with the lower and upper end.
        """
        if obs:
            raise InputError("obs=True needs residuals, which uncoupled data lack.")
        return self._response(wald_interval(self._linear, self._se, alpha, self._df))

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give the predictions as a frame, with the rows' labels.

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


class MarginsResults:
    """Average effects of variables. `UncoupledResults.get_margeff` makes it.

    A number's effect has its name. A factor has one for each level but the reference,
    named as in ``"sector[public vs finance]"``.
    """

    def __init__(self, effects: Effects) -> None:
        self._effects, self._estimates = effects, effects.estimates

    @property
    def margeff(self) -> pd.Series:
        """The effects."""
        return self._estimates.series(self._estimates.values)

    @property
    def margeff_se(self) -> pd.Series:
        """Their standard errors; NaN with ``cov_type="none"``."""
        return self._estimates.series(self._estimates.errors)

    @property
    def df_resid_inference(self) -> Df:
        """The degrees of freedom of Student's t; None for the normal distribution."""
        return self._estimates.df

    @property
    def margeff_cov(self) -> pd.DataFrame:
        """Their covariance."""
        if (root := self._effects.root) is None:
            raise InputError(
                "This fit has cov_type='none', so its margins have no covariance. "
                "Refit with cov_type='bootstrap'."
            )
        return pd.DataFrame(root @ root.T, self._estimates.names, self._estimates.names)

    @property
    def tvalues(self) -> pd.Series:
        """The z or t statistics."""
        return self._estimates.series(self._estimates.tests[0])

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of the z or t statistics."""
        return self._estimates.series(self._estimates.tests[1])

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give Wald intervals for the effects in these rows.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        DataFrame
            The lower ends in column ``0``, and the upper ends in column ``1``.
        """
        return pd.DataFrame(self._estimates.intervals(alpha), self._estimates.names)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give the effects as a frame, with statsmodels' column names.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        DataFrame
        """
        # "Cont." is how statsmodels spells it.
        names = ["Std. Err.", "z", "Pr(>|z|)", "Conf. Int. Low", "Cont. Int. Hi."]
        return self._estimates.frame(alpha, [self._effects.heading, *names])

    def summary(
        self, alpha: float = 0.05, *, xname: Any = None, title: str | None = None
    ) -> Summary:
        """Give the effects as a printable table.

        Parameters
        ----------
        alpha : float, default 0.05
        xname : list or dict, optional
            New labels for the effects.
        title : str, optional

        Returns
        -------
        Summary
        """
        effects = self._effects
        table = self._estimates.renamed(xname).table(alpha, effects.heading)
        return Summary(
            "Marginal Effects" if title is None else title,
            [Table.of_phrases(effects.about), table],
            list(effects.notes),
        )

    def __repr__(self) -> str:
        return self.summary().as_text()
