"""The results of a fit, under statsmodels' names."""

import copy
import os
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ._checks import options
from ._diagnostics import Checks
from ._estimators import METHODS
from ._fieldwork import rounds
from ._fieldwork.request import Request
from ._inference.contrasts import wald
from ._inference.uncertainty import z_test
from ._inputs.assemble import Inputs
from ._inputs.design.constraints import read_constraints
from ._report import summary
from ._report.predictor import Predictor
from ._report.record import Record
from ._report.saved import files as saved
from ._report.saved.schema import Contents
from ._report.tables import Summary
from ._typing import Array, Seed
from .diagnostics import Diagnostics
from .exceptions import InputError
from .inference import PredictionResults, TermTestResults, TTestResults, WaldTestResults

_NEED_LINKS = (
    "resid",
    "ssr",
    "mse_resid",
    "rsquared",
    "rsquared_adj",
    "llf",
    "aic",
    "bic",
)
_INSTEAD = {
    "f_test": "use wald_test, which is chi-squared",
    "df_resid": "tests use the normal distribution",
    "summary2": "use summary",
    "get_margeff": "take differences of predict",
}


@dataclass(frozen=True)
class _SavedModel:
    """What a loaded fit knows of its model."""

    endog_names: str
    exog_names: list[str]
    formula: str | None


class UncoupledResults:
    """Coefficients, intervals, predictions and diagnostics of a fit.

    A model's ``fit`` and `load` make it. Every attribute is a fresh copy, and all of
    them share one set of bootstrap draws. There is no ``resid``, ``rsquared``,
    ``llf`` or ``aic``, because those need each row's own target.

    Attributes
    ----------
    model : UncoupledOLS or UncoupledGLM
        After `load`, a stand-in with only ``endog_names``, ``exog_names`` and
        ``formula``.
    """

    def __init__(
        self,
        model: Any,
        record: Record,
        checks: Checks,
        predictor: Predictor,
    ) -> None:
        self.model, self._record, self._checks = model, record, checks
        self._predictor = predictor

    @property
    def _inputs(self) -> Inputs | None:
        return None if isinstance(self.model, _SavedModel) else self.model._inputs

    def _series(self, values: Array) -> pd.Series:
        return pd.Series(np.array(values), index=self._record.design.names)

    @property
    def params(self) -> pd.Series:
        """The coefficients."""
        return self._series(self._record.params)

    @property
    def bse(self) -> pd.Series:
        """The standard errors; NaN with ``cov_type="none"``."""
        return self._series(self._record.errors)

    @property
    def tvalues(self) -> pd.Series:
        """The z statistics."""
        return self._series(z_test(self._record.params, self._record.errors)[0])

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of the z statistics."""
        return self._series(z_test(self._record.params, self._record.errors)[1])

    @property
    def bootstrap_params(self) -> pd.DataFrame:
        """The bootstrap draws, a row for each replicate that succeeded."""
        draws = self._record.uncertainty.draws
        if draws is None:
            raise _NoDrawsError(
                f"bootstrap_params needs cov_type='bootstrap', not {self.cov_type!r}."
            )
        return pd.DataFrame(draws.copy(), columns=self._record.design.names)

    @property
    def n_failed(self) -> int:
        """The number of bootstrap replicates that had no solution."""
        return self._record.uncertainty.n_failed

    @property
    def method(self) -> str:
        """The method that was fitted."""
        return self._record.method

    @property
    def cov_type(self) -> str:
        """How the covariance was measured."""
        return self._record.uncertainty.cov_type

    @property
    def converged(self) -> bool:
        """Whether the fit reached its solution."""
        return self._record.converged

    @property
    def nobs(self) -> int:
        """The number of feature rows used."""
        return self._record.account.n_rows

    @property
    def n_pairs(self) -> int:
        """The number of answers used, with ties and repeats."""
        return self._record.account.n_pairs

    @property
    def n_target(self) -> int | None:
        """The sample size behind the target, or None if it counts as exact."""
        return self._record.account.n_target

    @property
    def df_model(self) -> int:
        """The number of coefficients, not counting a constant."""
        return self._record.df_model

    @property
    def diagnostics(self) -> Diagnostics:
        """Checks of bias, answers and disclosure, each computed on first use."""
        return Diagnostics(self._record, self._checks)

    @property
    def fittedvalues(self) -> pd.Series:
        """A prediction for each row of the data; NaN for rows that were dropped."""
        if self._inputs is None:
            raise AttributeError(
                "A loaded fit has no rows, so no fittedvalues. Use predict(data)."
            )
        return self.predict()

    def cov_params(self) -> pd.DataFrame:
        """Give the coefficients' covariance.

        Returns
        -------
        DataFrame
        """
        root, names = self._record.uncertainty.factor(), self._record.design.names
        return pd.DataFrame(root @ root.T, names, names)

    def conf_int(
        self,
        alpha: float = 0.05,
        *,
        method: str | None = None,
        bias_aware: bool = False,
    ) -> pd.DataFrame:
        """Give confidence intervals for the coefficients.

        Parameters
        ----------
        alpha : float, default 0.05
            Intervals have level ``1 - alpha``.
        method : {"percentile", "basic", "normal"}, optional
            The default is "percentile" after a bootstrap, and otherwise "normal".
        bias_aware : bool, default False
            Widen each side by a bound on the bias, so that the interval covers the
            linked fit with no model. The bound assumes random pairs and the fit's
            rate of wrong answers. It is wide on skewed targets.

        Returns
        -------
        DataFrame
            The lower ends in column ``0``, and the upper ends in column ``1``.
        """
        ends = self._record.uncertainty.intervals(self._record.params, alpha, method)
        if options.flag("bias_aware", bias_aware):
            bound = self._checks["bound"].values["bound"]
            if bound is None:
                raise InputError(
                    "bias_aware=True needs linear coefficients in the target's units; "
                    "the bound does not hold for a GLM, the logistic link or pairs "
                    "inside groups. Use method='latent', whose intervals aim at the "
                    "linked fit."
                )
            ends = ends + np.outer(bound, [-1, 1])
        return pd.DataFrame(ends, index=self._record.design.names, columns=[0, 1])

    def predict(self, exog: Any = None, *, which: str | None = None) -> pd.Series:
        """Predict the target from features alone.

        Parameters
        ----------
        exog : DataFrame, dict or array, optional
            New rows. By default, the rows of the data.
        which : {"linear", "mean"}, optional
            By default, the fitted regression in the target's units, through any
            link. "linear" is the linear predictor. "mean" is, for `UncoupledOLS`
            with ``method="latent"``, the conditional mean under the latent model,
            which need not be linear; for `UncoupledGLM` it is the default.

        Returns
        -------
        Series
            One value for each row, on its index; NaN where a feature is missing.
        """
        return self._predictor.predict(exog, self._inputs, which)

    def get_prediction(
        self, exog: Any = None, *, which: str | None = None
    ) -> PredictionResults:
        """Give predictions with standard errors and intervals.

        Parameters
        ----------
        exog : DataFrame, dict or array, optional
            New rows. By default, the rows of the data.
        which : {"linear", "mean"}, optional
            As in `predict`.

        Returns
        -------
        PredictionResults
        """
        return PredictionResults(
            *self._predictor.with_errors(exog, self._inputs, which)
        )

    def t_test(self, r_matrix: Any) -> TTestResults:
        """Test linear constraints one at a time, with z statistics.

        Parameters
        ----------
        r_matrix : str, array_like or tuple
            Constraints such as ``"educ = 0.5, exper = tenure"``; a matrix R, for
            ``R @ params = 0``; or ``(R, q)``.

        Returns
        -------
        TTestResults
        """
        record = self._record
        matrix, null, labels = read_constraints(r_matrix, record.design.names)
        return TTestResults(
            labels,
            matrix @ record.params,
            record.uncertainty.standard_errors(matrix),
            null,
        )

    def wald_test(self, r_matrix: Any, *, scalar: bool = True) -> WaldTestResults:
        """Test linear constraints jointly, with a chi-squared statistic.

        The p-value allows for the noise in the covariance, which matters when the
        constraints are many. Too many for it are refused.

        Parameters
        ----------
        r_matrix : str, array_like or tuple
            As in `t_test`.
        scalar : bool
            Accepted as in statsmodels. The statistic is always a scalar.

        Returns
        -------
        WaldTestResults
        """
        record = self._record
        matrix, null, _ = read_constraints(r_matrix, record.design.names)
        inflation = METHODS[
            "latent" if record.account.n_known else record.method
        ].inflation
        test = wald(
            record.params, record.uncertainty, record.account, matrix, null, inflation
        )
        return WaldTestResults(*test)

    def wald_test_terms(self, *, scalar: bool = True) -> TermTestResults:
        """Test each term of the formula, with all of its columns together.

        Parameters
        ----------
        scalar : bool
            Accepted as in statsmodels. The statistics are always scalars.

        Returns
        -------
        TermTestResults
        """
        unit = np.eye(len(self._record.params))
        tests = {
            term: astuple(self.wald_test(unit[span]))
            for term, span in self._record.design.terms.items()
            if len(unit[span])
        }
        columns = ["statistic", "pvalue", "df_constraint"]
        return TermTestResults(pd.DataFrame(list(tests.values()), list(tests), columns))

    def next_lists(
        self,
        n_lists: int,
        size: int = 2,
        *,
        groups: Any = None,
        across: float = 0.0,
        max_per_row: int | None = None,
        rng: Seed = None,
    ) -> pd.DataFrame:
        """Choose the next round's lists, to make these coefficients more precise.

        A list holds rows whose order is still in doubt, so it tells its reader who
        is close to whom. Keep ``list_id`` with the answers: it marks them as chosen,
        and only ``method="latent"`` can use such answers.

        Parameters
        ----------
        n_lists : int
            The number of lists.
        size : int, default 2
            The number of rows in a list.
        groups : str or array_like, optional
            Each row's group, such as a village. Lists stay inside groups.
        across : float, default 0
            The share of lists that are drawn across `groups`.
        max_per_row : int, optional
            The most comparisons that any row may be in, over the earlier rounds and
            this one. A list gives each of its rows ``size - 1``.
        rng : int or numpy.random.Generator, optional
            The seed.

        Returns
        -------
        DataFrame
            The columns of `design_lists`, with new values of ``list_id``.
        """
        request = Request.read(n_lists, size, groups, across, rng)
        return rounds.next_lists(self._inputs, self._checks, request, max_per_row)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Report what was fitted, the coefficients, and the diagnostics.

        Parameters
        ----------
        alpha : float, default 0.05
            Intervals have level ``1 - alpha``.

        Returns
        -------
        Summary
        """
        return summary.of_fit(self._record, self._checks, alpha)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit as JSON, without its rows, pairs or target sample.

        The file does reveal factor levels, spline knots and a coarse quantile grid.
        If saving fails, any file already at `path` is left whole.

        Parameters
        ----------
        path : str or path

        Raises
        ------
        SavedFileError
            If the formula uses a function of your own.
        """
        mean_model, outcomes = self._predictor.mean_model, self._checks.recorded()
        saved.write(path, Contents(self._record, mean_model, outcomes))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _NEED_LINKS:
                raise AttributeError(
                    f"There is no {name}: it needs each row's own target, which "
                    "uncoupled data do not have. For a measure of fit, see "
                    "diagnostics.concordance."
                )
            if name in _INSTEAD:
                raise AttributeError(f"There is no {name}: {_INSTEAD[name]}.")
            return object.__getattribute__(self, name)

    def __deepcopy__(self, memo: dict[int, Any]) -> "UncoupledResults":
        model = copy.deepcopy(self.model, memo)
        return type(self)(model, self._record, self._checks, self._predictor)

    def __repr__(self) -> str:
        return (
            f"<UncoupledResults: {self.method} fit of "
            f"{self._record.account.endog_name}, {self.nobs:,} rows, {self.n_pairs:,} "
            "pairs; see .summary()>"
        )


class _NoDrawsError(InputError, AttributeError):
    """Also an AttributeError, so that ``hasattr`` can ask."""


def load(path: str | os.PathLike[str]) -> UncoupledResults:
    """Read a fit that `UncoupledResults.save` wrote.

    Loading evaluates the saved formula, which is Python code. Load only files that
    you trust.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    UncoupledResults
        With the same summary, intervals and predictions, but no rows of its own.

    Raises
    ------
    SavedFileError
        If the file is truncated, is not a saved fit, or has a newer format.
    """
    record, mean_model, outcomes = saved.read(path)
    model = _SavedModel(
        record.account.endog_name, list(record.design.names), record.account.formula
    )
    return UncoupledResults(
        model, record, Checks(None, outcomes), Predictor(record, mean_model)
    )
