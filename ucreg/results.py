"""The results of a fit, under statsmodels' names."""

import copy
import os
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pandas as pd

from ._checks import options
from ._checks.messages import few
from ._checks.progress import steps_of
from ._diagnostics import Checks
from ._fieldwork import rounds
from ._fieldwork.request import Request
from ._inputs.checked import Inputs
from ._inputs.design.constraints import read_combinations, read_constraints
from ._report import imputations, margeff, score, summary
from ._report.estimates import Estimates
from ._report.exog import Exog
from ._report.predictor import Predictor
from ._report.record import Record
from ._report.saved import files as saved
from ._report.saved.anonymity import require_anonymous
from ._report.saved.schema import Contents
from ._report.tables import Summary
from ._typing import Array, Seed
from ._variance.wald import term_contrasts, wald
from .diagnostics import Diagnostics
from .exceptions import InferenceWarning, InputError, _warn
from .inference import (
    TEST_COLUMNS,
    MarginsResults,
    PredictionResults,
    TermTestResults,
    TTestResults,
    WaldTestResults,
)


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
    model : UncoupledOLS, UncoupledGLM, UncoupledQuantReg or UncoupledIV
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
        return self._record.estimates.series(values)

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
        """The z statistics, or with `use_t` the t statistics."""
        return self._series(self._record.estimates.tests[0])

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of `tvalues`."""
        return self._series(self._record.estimates.tests[1])

    @property
    def bootstrap_params(self) -> pd.DataFrame:
        """The bootstrap draws, a row for each replicate."""
        draws = self._record.uncertainty.draws
        if draws is None:
            raise _NoDrawsError(
                f"bootstrap_params needs cov_type='bootstrap', not {self.cov_type!r}."
            )
        return pd.DataFrame(draws.copy(), columns=self._record.design.names)

    @property
    def n_failed(self) -> int:
        """Zero, unless a fit that an earlier release saved had failed replicates."""
        return self._record.uncertainty.n_failed

    @property
    def method(self) -> str:
        """The method that was fitted."""
        return self._record.method

    @property
    def q(self) -> float | None:
        """The quantile that was fitted, or None for a mean."""
        return self._record.account.tau

    @property
    def cov_type(self) -> str:
        """How the covariance was measured."""
        return self._record.uncertainty.cov_type

    @property
    def use_t(self) -> bool:
        """Whether tests and intervals use Student's t, and not the normal law."""
        return self.df_resid_inference is not None

    @property
    def df_resid_inference(self) -> int | None:
        """The degrees of freedom of Student's t; None for the normal distribution."""
        return self._record.uncertainty.df

    @property
    def converged(self) -> bool:
        """Whether the fit reached its solution."""
        return self._record.converged

    @property
    def nobs(self) -> int:
        """The number of rows that were regressed on."""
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
    def default_model_infos(self) -> dict[str, Callable[["UncoupledResults"], str]]:
        """The rows that statsmodels' ``summary_col`` shows under the coefficients."""
        infos: dict[str, Callable[[UncoupledResults], str]] = {
            "Method": lambda fit: fit.method,
            "Rows": lambda fit: f"{fit.nobs:,}",
            "Pairs": lambda fit: f"{fit.n_pairs:,}" if fit.n_pairs else "",
            "Absorbed": lambda fit: fit._record.account.absorbed.partition(";")[0],
            "Quantile": lambda fit: f"{fit.q:g}" if fit.q else "",
        }
        return {name: info for name, info in infos.items() if info(self)}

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

    def cov_params(self, r_matrix: Any = None, column: Any = None) -> pd.DataFrame:
        """Give the covariance of the coefficients, or of combinations of them.

        Parameters
        ----------
        r_matrix : str, array_like, Series or DataFrame, optional
            Combinations, as in `t_test`.
        column : str, int or list, optional
            Some coefficients, by name or position.

        Returns
        -------
        DataFrame
        """
        matrix, names = read_combinations(r_matrix, column, self._record.design.names)
        root = matrix @ self._record.uncertainty.factor()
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
        method : {"normal", "percentile", "basic"}, optional
            The default is "normal": the Wald interval, with Student's t if `use_t`,
            which agrees with the p-value. The others are from the bootstrap's draws.
        bias_aware : bool, default False
            Widen each side by a bound on the bias, so that the interval covers the
            linked fit with no model. The bound assumes random pairs and the fit's
            rate of wrong answers. It is wide on skewed targets.

        Returns
        -------
        DataFrame
            The lower ends in column ``0``, and the upper ends in column ``1``. With
            ``cov_type="none"`` they are NaN, with a warning.
        """
        record = self._record
        if record.uncertainty.root is None and method is None and bias_aware is False:
            options.alpha_level(alpha)
            _warn("This fit has cov_type='none', so no intervals.", InferenceWarning)
            return pd.DataFrame(np.nan, record.design.names, [0, 1])
        ends = record.uncertainty.intervals(record.params, alpha, method)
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

    def predict(
        self,
        exog: Any = None,
        transform: bool = True,
        *,
        which: str | None = None,
        offset: Any = None,
        exposure: Any = None,
    ) -> pd.Series:
        """Predict the target from features alone.

        Parameters
        ----------
        exog : DataFrame, dict or array, optional
            New rows. By default, the rows of the data.
        transform : bool, default True
            With False, `exog` is a design matrix, with the columns
            ``model.exog_names``, and the formula is not applied to it.
        which : {"linear", "mean"}, optional
            By default, the fitted regression in the target's units, through any
            link. "linear" is the linear predictor. "mean" is, for `UncoupledOLS`
            with ``method="latent"``, the conditional mean under the latent model,
            which need not be linear; for `UncoupledGLM` it is the default.
        offset, exposure : str, array_like or float, optional
            For a GLM that has them. By default they are the fit's own for its own
            rows, and are read from new rows if the model named their columns.

        Returns
        -------
        Series
            One value for each row, under its label; NaN where a feature is missing.
        """
        rows = Exog.read(self._record, self._inputs, exog, transform, offset, exposure)
        return pd.Series(self._predictor.predict(rows, which), rows.labels)

    def get_prediction(
        self,
        exog: Any = None,
        transform: bool = True,
        *,
        which: str | None = None,
        average: bool = False,
        agg_weights: Any = None,
        row_labels: Any = None,
        offset: Any = None,
        exposure: Any = None,
    ) -> PredictionResults:
        """Give predictions, or their average, with standard errors and intervals.

        Parameters
        ----------
        exog, transform, which, offset, exposure
            As in `predict`.
        average : bool, default False
            Give the mean prediction of these rows, such as an adjusted mean.
        agg_weights : str, array_like or float, optional
            The rows' weights in that mean. The fit's own rows have their survey
            weights. A weighted fit needs it with `exog`; 1 weighs rows equally.
        row_labels : list, optional
            The row labels of the result's ``summary_frame``.

        Returns
        -------
        PredictionResults
        """
        rows = Exog.read(self._record, self._inputs, exog, transform, offset, exposure)
        if options.flag("average", average):
            found = self._predictor.average(rows, which, agg_weights)
        elif agg_weights is None:
            found = self._predictor.with_errors(rows, which)
        else:
            raise InputError("agg_weights= needs average=True.")
        labels = found.labels if row_labels is None else pd.Index(pd.Series(row_labels))
        if len(labels) != len(found.labels):
            raise InputError(f"row_labels needs {len(found.labels):,} labels.")
        return PredictionResults(*found[:3], labels, self._record.uncertainty.df)

    def get_margeff(
        self,
        at: str = "overall",
        method: str = "dydx",
        atexog: dict[str, Any] | None = None,
        dummy: bool = False,
        count: bool = False,
        *,
        exog: Any = None,
        agg_weights: Any = None,
    ) -> MarginsResults:
        """Give each variable's average effect on the prediction.

        A variable moves in every term that reads it, and through any link. A factor's
        levels are each set against its reference. Standard errors come from the fit's
        covariance by the delta method, and take the rows as fixed.

        Parameters
        ----------
        at : {"overall", "mean", "median"}, default "overall"
            Average the rows' effects, or take the effect with each number at its mean
            or median and each factor at its levels' shares.
        method : {"dydx", "eydx", "dyex", "eyex"}, default "dydx"
            "ey" is the change in the prediction's logarithm, and "ex" is per change
            in the variable's, so "eyex" is an elasticity.
        atexog : dict, optional
            Values at which to hold some variables, by name.
        dummy : bool, default False
            For a 0/1 variable, give the step from 0 to 1 in place of the slope.
        count : bool, default False
            For a variable of whole numbers, none negative, give half of the step from
            one less to one more.
        exog : DataFrame, dict or array, optional
            The rows to average over; by default the fit's. A loaded fit needs it.
        agg_weights : str, array_like or float, optional
            As in `get_prediction`.

        Returns
        -------
        MarginsResults
            A variable that has no such effect is left out, with a warning.
        """
        request = margeff.Request(at, method, atexog, dummy, count)
        effects = margeff.of_fit(self._record, self._inputs, request, exog, agg_weights)
        return MarginsResults(effects)

    def score(
        self, data: Any, pairs: Any, *, weights: Any = None, unknown_ids: str = "raise"
    ) -> float:
        """Give the share of held-out answers that the predictions order rightly.

        As in ``diagnostics.concordance``, tied answers are left out, equal predictions
        count a half, and 0.5 is chance. Lists from `next_lists` are left out too.

        Parameters
        ----------
        data : DataFrame or array
            The features. For a fair test, use rows that the fit did not see.
        pairs : DataFrame or array_like
            Answers about those rows, as for the model, with any ``tie`` and ``count``.
        weights : str or array_like, optional
            These rows' survey weights; by default equal.
        unknown_ids : {"raise", "drop"}, default "raise"
            What to do with pairs that name an id that `data` lacks, such as an anchor.

        Returns
        -------
        float
        """
        return score.concordance(self._record, data, pairs, weights, unknown_ids)

    def t_test(
        self, r_matrix: Any, cov_p: None = None, use_t: bool | None = None
    ) -> TTestResults:
        """Test linear constraints one at a time, with z or t statistics.

        Parameters
        ----------
        r_matrix : str, array_like, Series, DataFrame, dict or tuple
            Constraints such as ``"educ = 0.5, exper = tenure"``; a matrix R, for
            ``R @ params = 0``; or ``(R, q)``. R may be labelled by coefficient, with
            the rest zero: a Series, a DataFrame with a row for each constraint, or
            ``{label: Series or dict}``. As in statsmodels, ``{"educ": 0.5}`` means
            ``educ = 0.5``.
        cov_p : optional
            As in statsmodels; only None.
        use_t : bool, optional
            False gives z tests. By default the tests are those of the fit.

        Returns
        -------
        TTestResults
        """
        _refuse_own_test(cov_p=cov_p, use_t=use_t and not self.use_t)
        record = self._record
        matrix, null, labels = read_constraints(r_matrix, record.design.names)
        errors = record.uncertainty.standard_errors(matrix)
        df = record.uncertainty.df if use_t is None or use_t else None
        return TTestResults(Estimates(labels, matrix @ record.params, errors, df, null))

    def wald_test(
        self,
        r_matrix: Any,
        cov_p: None = None,
        invcov: None = None,
        use_f: bool | None = None,
        df_constraints: None = None,
        *,
        scalar: bool = True,
    ) -> WaldTestResults:
        """Test linear constraints jointly, with a chi-squared statistic.

        The p-value allows for the noise in the covariance, which matters when the
        constraints are many. Too many for it are refused.

        Parameters
        ----------
        r_matrix : str, array_like, Series, DataFrame, dict or tuple
            As in `t_test`.
        cov_p, invcov, use_f, df_constraints : optional
            As in statsmodels; only None or False.
        scalar : bool
            Accepted as in statsmodels. The statistic is always a scalar.

        Returns
        -------
        WaldTestResults
        """
        _refuse_own_test(
            cov_p=cov_p, invcov=invcov, use_f=use_f, df_constraints=df_constraints
        )
        record = self._record
        matrix, null, _ = read_constraints(r_matrix, record.design.names)
        test = wald(record.params, record.uncertainty, record.account, matrix, null)
        return WaldTestResults(*test)

    def wald_test_terms(
        self,
        skip_single: bool = False,
        extra_constraints: Any = None,
        combine_terms: Any = None,
        *,
        scalar: bool = True,
    ) -> TermTestResults:
        """Test each term of the formula, with all of its columns together.

        Parameters
        ----------
        skip_single : bool, default False
            Leave out terms of one column.
        extra_constraints : list of (str, constraints), optional
            Further tests, each with its name.
        combine_terms : list of str, optional
            For each text, also test all the terms whose names contain it.
        scalar : bool
            Accepted as in statsmodels. The statistics are always scalars.

        Returns
        -------
        TermTestResults
        """
        design = self._record.design
        given = term_contrasts(
            design.terms, len(design.names), skip_single, combine_terms
        )
        if clashes := set(given) & set(extra := dict(extra_constraints or ())):
            raise InputError(f"extra_constraints repeats the name {few(clashes)}.")
        given |= extra
        tests = {name: astuple(self.wald_test(rows)) for name, rows in given.items()}
        return TermTestResults(pd.DataFrame([*tests.values()], [*tests], TEST_COLUMNS))

    def impute(
        self, m: int = 20, *, columns: Any = None, rng: Seed = None
    ) -> pd.DataFrame:
        """Draw multiple imputations of each row's target, for another package.

        **They are as sensitive as the values themselves.** They come from the latent
        model, whatever the fit's method. They stay inside each row's ``bounds``, unless
        those were randomised, and own answers and measured rows overrule the raters.

        Parameters
        ----------
        m : int, default 20
            The number of imputations.
        columns : list of str, optional
            The columns of the data to allow for, beside those of the formula and of
            ``index_formula``. An analysis is valid only for such variables. By default
            they are all usable columns, which names and restated answers are not.
        rng : int or numpy.random.Generator, optional
            The seed.

        Returns
        -------
        DataFrame
            The rows of the data, with a column for each imputation, in the target's own
            units and before the formula's left side. A measured row keeps its value. A
            row that the target does not describe is NaN. Its ``attrs`` list the columns
            that were ``"allowed_for"``, and those that were ``"left_out"``.

        Raises
        ------
        InputError
            If the fit was loaded or unpickled, and so has no rows.

        See Also
        --------
        pool : Combine the analyses.
        """
        return imputations.impute(self._checks, m, columns, rng)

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
        study = self._checks.study("next_lists")
        with steps_of("lists", self._checks.progress):
            return rounds.next_lists(study, request, max_per_row)

    def summary(
        self,
        alpha: float = 0.05,
        *,
        yname: str | None = None,
        xname: Any = None,
        title: str | None = None,
        slim: bool = False,
    ) -> Summary:
        """Report what was fitted, the coefficients, and the diagnostics.

        Parameters
        ----------
        alpha : float, default 0.05
            Intervals have level ``1 - alpha``.
        yname, title : str, optional
            The target's name, and the heading.
        xname : list or dict, optional
            A name for each coefficient, or a dict from some of their names to new ones.
        slim : bool, default False
            Leave out the tables of diagnostics. The findings stay.

        Returns
        -------
        Summary
        """
        return summary.of_fit(
            self._record, self._checks, alpha, yname, xname, title, slim
        )

    def save(self, path: str | os.PathLike[str], remove_data: bool = True) -> None:
        """Write the fit as JSON, without its rows, pairs or target sample.

        The file does reveal factor levels, spline knots and a coarse quantile grid.
        If saving fails, any file already at `path` is left whole.

        Parameters
        ----------
        path : str or path
        remove_data : bool
            Accepted as in statsmodels. The file never has the data.

        Raises
        ------
        SavedFileError
            If the formula uses a function of your own.
        AmbiguousInputError
            If a coefficient rests on one row, and so gives its value away.
        """
        rows = None
        if self._inputs is not None:
            require_anonymous(self._inputs, self._predictor.index_columns)
            rows = self._inputs.regressed_data
        mean_model, outcomes = self._predictor.mean_model, self._checks.recorded()
        saved.write(path, Contents(self._record, mean_model, outcomes), rows)

    def __deepcopy__(self, memo: dict[int, Any]) -> "UncoupledResults":
        model = copy.deepcopy(self.model, memo)
        return type(self)(model, self._record, self._checks, self._predictor)

    def __repr__(self) -> str:
        return (
            f"<UncoupledResults: {self.method} fit of "
            f"{self._record.account.endog_name}, {self.nobs:,} rows, {self.n_pairs:,} "
            "pairs; see .summary()>"
        )


def _refuse_own_test(**given: Any) -> None:
    """Let statsmodels' arguments pass only where they ask for nothing."""
    for name, value in given.items():
        if value is not None and value is not False and value is not np.False_:
            raise InputError(
                f"{name}= is not supported: tests use the fit's own covariance and "
                "degrees of freedom, so that they agree with its intervals."
            )


class _NoDrawsError(InputError, AttributeError):
    """Also an AttributeError, so that ``hasattr`` can ask."""


def load(
    path: str | os.PathLike[str], *, trusted: bool | None = None
) -> UncoupledResults:
    """Read a fit that `UncoupledResults.save` wrote.

    A saved formula is Python code. Loading, summaries and tests run none of it;
    predictions do.

    Parameters
    ----------
    path : str or path
    trusted : bool, optional
        What to do with code outside a list of known pure functions. By default the
        file opens, but whatever would run that code raises `SavedFileError`. False
        refuses the file, and True lets the code run.

    Returns
    -------
    UncoupledResults
        With the same summary, intervals and predictions, but no rows of its own.

    Raises
    ------
    SavedFileError
        If the file is damaged, is not a saved fit, has a newer format, or has code
        that ``trusted=False`` refuses.
    """
    record, mean_model, outcomes = saved.read(path, trusted)
    model = _SavedModel(
        record.account.endog_name, list(record.design.names), record.account.formula
    )
    return UncoupledResults(
        model, record, Checks(None, outcomes), Predictor(record, mean_model)
    )
