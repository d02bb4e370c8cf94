"""The models: they read the three data sets, and hand them to an estimator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from . import _fitting
from ._checks import options
from ._choosing import choose_method
from ._equations.families import FAMILIES
from ._estimators.latent.posteriors import Posteriors
from ._inputs.assemble import assemble
from ._inputs.checked import Inputs
from ._inputs.design.scope import capture, worth_keeping
from ._inputs.settings import KEYWORDS, Settings
from ._inputs.source import Source
from ._tables.decompose import decompose
from ._tables.tabulate import tabulate
from ._typing import Array, Seed
from ._variance.settings import InferenceSettings
from .exceptions import InputError
from .results import UncoupledResults

M = TypeVar("M", bound="_Model")


class _Model:
    """A study's data, checked and ready to fit."""

    _inputs: Inputs
    #: Where the formula's names were found, and whether the user chose that place.
    _scope: Mapping[str, Any] = {}
    _scope_given = False
    _instrumented = False
    _keywords: tuple[str, ...] = KEYWORDS

    @classmethod
    def _settings(cls, **given: Any) -> Settings:
        options.known_keywords(cls.__name__, given, cls._keywords)
        return Settings(**given)

    def _read(
        self, source: Source, target: Any, pairs: Any, settings: Settings
    ) -> None:
        self._inputs = assemble(source, target, pairs, settings)
        self._posteriors = Posteriors()

    @classmethod
    def from_formula(
        cls: type[M],
        formula: str,
        data: pd.DataFrame,
        target: Any = None,
        pairs: Any = None,
        *,
        eval_env: Any = 0,
        **kwargs: Any,
    ) -> M:
        """Make a model from a patsy formula.

        Parameters
        ----------
        formula : str
            Such as ``"np.log(wage) ~ educ + C(sex)"``. The left side is optional.
            One of its names stands for `target`, and is never looked up in `data`.
            The others are columns or constants, as in ``np.log(income / size)``.
            "latent" takes any function of the target, such as ``I(wage < 250)``.
        data : DataFrame
            The features, with unique row labels.
        target : array_like or Marginal, optional
            Target values, of any length and in any order, or their distribution.
            Without it, ``bounds=`` must give the rows' own answers.
        pairs : DataFrame or array_like, optional
            Columns ``higher`` and ``lower`` hold row labels of `data`. Optional
            columns are ``tie``, ``count``, ``list_id``, ``higher_first`` and
            ``flip_rate``. A model needs pairs or ``bounds=``.
        eval_env : int, dict or patsy.EvalEnvironment, default 0
            Where the formula's functions and constants are found. A number counts
            frames above the caller.
        **kwargs
            The constructor's keyword options.

        Returns
        -------
        model

        Raises
        ------
        AmbiguousInputError
            If the input has two readings that give different results. See `confirm`.
        """
        settings, model = cls._settings(**kwargs), object.__new__(cls)
        scope = capture(eval_env, 1)
        source = Source.of_formula(formula, data, target, scope, cls._instrumented)
        model._read(source, target, pairs, settings)
        of_frame = isinstance(eval_env, int | None)
        model._scope = worth_keeping(scope) if of_frame else scope
        model._scope_given = not of_frame or bool(eval_env)
        return model

    @property
    def endog_names(self) -> str:
        """The target's name, with any transformation."""
        return self._inputs.account.endog_name

    @property
    def exog(self) -> Array:
        """The design matrix of the rows that are regressed on."""
        return self._inputs.exog()

    @property
    def exog_names(self) -> list[str]:
        """The names of the design's columns."""
        return list(self._inputs.design.names)

    @property
    def formula(self) -> str | None:
        """The formula, or None for a model made from arrays."""
        return self._inputs.account.formula

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scope": {}}

    def __deepcopy__(self: M, memo: dict[int, Any]) -> M:
        other = object.__new__(type(self))
        vars(other).update(vars(self))  # The inputs never change, so can be shared.
        return other

    def __repr__(self) -> str:
        account = self._inputs.account
        return (
            f"<{type(self).__name__}: {account.formula or account.endog_name}, "
            f"{account.n_rows:,} rows, {account.n_pairs:,} pairs>"
        )


class _Regression(_Model):
    def _fit(
        self, inputs: Inputs, method: str, running: tuple, given: dict[str, Any]
    ) -> UncoupledResults:
        chosen = choose_method(method, inputs, given)
        inference = InferenceSettings.read(*running)
        # An index formula may also use what is defined where `fit` is called.
        here = capture(0, 2) if "index_formula" in given else {}
        scope = (
            {**here, **self._scope} if self._scope_given else {**self._scope, **here}
        )
        fitted = _fitting.fit(
            type(self).__name__,
            inputs,
            self._posteriors,
            chosen,
            inference,
            scope,
            **given,
        )
        return UncoupledResults(self, *fitted)

    def tabulate(
        self,
        stats: Any,
        by: Any = None,
        *,
        against: Any = None,
        line: Any = None,
        relative_line: float | None = None,
        alpha: float = 0.05,
        rng: Seed = None,
        **method_options: Any,
    ) -> pd.DataFrame:
        """Estimate statistics of the target, overall or in each domain.

        They are of the target itself, before the formula's left side. They come from
        the latent model, with the domains and the line in its latent index, and they
        use the model's weights, sampling design, subset, groups and measured rows.
        A finding that is a warning, and bears on them, is raised as one.

        Parameters
        ----------
        stats : str, float or list
            Any of "mean", "total", "median", a quantile such as 0.9, "gini", "s80_s20"
            (the top fifth's total over the bottom fifth's), "poverty_rate" (the share
            strictly below the line), "poverty_gap" (the mean shortfall as a fraction of
            the line, counting the rest as zero) and "poverty_severity" (the mean square
            of that fraction).
        by : str or array_like, optional
            Each row's domain. Levels with fewer than ten rows, or with ``known`` ten
            measured rows, are pooled as "other levels", or left out if that is small.
        against : label, optional
            A level of `by`. The table then has each other level's gap: its own
            statistic less this level's.
        line : float, str or array_like, optional
            The poverty line in the target's own units, for all rows or for each.
        relative_line : float, optional
            In place of `line`, a share of the whole population's median, such as 0.6.
            The standard errors include that of the median.
        alpha : float, default 0.05
            Intervals have level ``1 - alpha``, and stay in each statistic's range.
        rng : int or numpy.random.Generator, optional
            Accepted as in `fit`. Nothing in the table is random.
        **method_options
            The options of ``fit("latent")``, except ``index_formula``.

        Returns
        -------
        DataFrame
            By ``level`` ("all" without `by`) and ``statistic``. The columns are
            ``estimate``, ``std_err``, ``lower``, ``upper``, the coefficient of
            variation ``cv``, and the number of rows ``n``. A domain that lies in one
            cluster has no standard error.
        """
        options.generator(rng)
        return tabulate(
            self._inputs, stats, by, against, line, relative_line, alpha, method_options
        )

    def decompose(
        self, by: Any, *, against: Any, alpha: float = 0.05, **method_options: Any
    ) -> pd.DataFrame:
        """Split the gap between two domains' means by term, as Oaxaca and Blinder did.

        The gap is in the formula's left side, among the rows that are regressed on. Its
        *explained* part is the difference in the domains' mean features, times the
        coefficients of a pooled fit that has the domain. The *unexplained* part
        comes of the domains' own coefficients. Standard errors include the sampling
        error of the mean features. It needs `UncoupledOLS`, without ``absorb``.

        Parameters
        ----------
        by : str or array_like
            Each row's domain, of which there are two. It may be a term of the formula,
            alone or crossed with its other terms, and those get no row.
        against : label
            The level of `by` whose mean is subtracted from the other's.
        alpha : float, default 0.05
            Intervals have level ``1 - alpha``.
        **method_options
            As in `tabulate`.

        Returns
        -------
        DataFrame
            By ``part`` ("gap", "explained" or "unexplained") and ``term``. Each
            part has the term "total". The columns are ``estimate``, ``std_err``,
            ``lower`` and ``upper``.
        """
        return decompose(self._inputs, by, against, alpha, method_options)


class _OfMeans(_Regression):
    def fit(
        self,
        method: str = "latent",
        *,
        cov_type: str = "bootstrap",
        n_boot: int = 999,
        rng: Seed = None,
        progress: bool | None = None,
        n_jobs: int | None = 1,
        use_t: bool | None = None,
        **method_options: Any,
    ) -> UncoupledResults:
        """Estimate the coefficients and their uncertainty.

        Parameters
        ----------
        method : {"latent", "ra", "tt"}, default "latent"
            Latent rank imputation aims at the linked fit whatever the target's shape.
            Risk approximation and target transformation (`UncoupledOLS` only) are the
            methods of Xu et al. (2019), and are biased for a skewed target.
        cov_type : {"bootstrap", "sandwich", "none"}, default "bootstrap"
            The sandwich adds up the influences of the rows, the answers and the target.
            The bootstrap reweights the same influences, and keeps its draws.
        n_boot : int, default 999
            The number of bootstrap replicates.
        rng : int or numpy.random.Generator, optional
            The bootstrap's seed. The estimate itself is not random.
        progress : bool, optional
            Whether to show progress. By default a step shows it after two seconds, in
            a terminal or a notebook, if tqdm is installed. The choice also holds for
            the result's diagnostics, imputations and later lists.
        n_jobs : int, default 1
            The number of joblib workers; -1 is all, and None is the number that
            ``joblib.parallel_config`` sets. It does not change the numbers.
        use_t : bool, optional
            Whether tests and intervals use Student's t. By default they do with
            a sampling design or ``known``, and otherwise use the normal distribution.
        **method_options
            The chosen method's own options, listed below.

        Other Parameters
        ----------------
        correction : {"adaptive", "full"}
            With ``known``: "full" gives the raters no trust. "adaptive" moves back
            towards their slopes as far as the measured rows allow, which makes the
            estimates more accurate when raters are good. It does not narrow intervals.
            The default is "adaptive" for "latent", and "full" for "ra" and "tt".
            With ``bounds`` and pairs, "full" uses the comparisons only as a feature.
        w : (float, float), optional
            "ra": the top and bottom of the line that stands in for the target. By
            default, its least-squares line in the rank.
        lam : float, optional
            "ra" and "tt": changes only the variance. The defaults are
            ``(w1 + w2) / 2`` and 0.5; 0 gives the paper's plain risks.
        link : {"marginal", "logistic"}, default "marginal"
            "tt": with "logistic", coefficients are on the log-odds of the rank.
        error_rate : float or "auto"
            The rate of answers flipped at random. "ra" takes a known rate, by default
            0. "latent" estimates it by default.
        noise : float or "auto", default "auto"
            "latent": the standard deviation of the error with which a rater sees a
            row, as a multiple of the latent value's. With 0, every answer stands by
            itself and ``list_id`` is ignored.
        shared_noise : float, default 0
            "latent": the same for an error that all raters share about a row. No
            answers can show it, so state it, for a sensitivity analysis.
        index : {"auto", "linear"}, default "auto"
            "latent": whether the latent index adds the curves, interactions and
            penalties that the answers support.
        shape : {"auto", "normal"}, default "auto"
            "latent": whether the spread, skewness and tails of the latent value may
            depend on the features, as far as the answers support that.
        index_formula : str, optional
            "latent": terms to add to the latent index, such as ``"np.log(age)"``.
            They change how the target is imputed, not which coefficients are reported.

        Returns
        -------
        UncoupledResults

        Raises
        ------
        EstimationError
            If RA's risk for an `UncoupledGLM` has no minimum, or `shared_noise` is
            more than the answers leave room for.

        Warns
        -----
        InferenceWarning
            For each finding of severity "warning". "ra" and "tt" leave those that
            need the latent model to the summary.
        """
        running = cov_type, n_boot, rng, progress, n_jobs, use_t
        return self._fit(self._inputs, method, running, method_options)


class UncoupledOLS(_OfMeans):
    """Linear regression from features, an unlinked target and pairwise comparisons.

    The aim is the *linked fit*: the coefficients that least squares would give if
    each row's target were known. Most models are made with `from_formula`.

    Parameters
    ----------
    target : array_like, Marginal or None
        Target values, of any length and in any order, or their distribution. With None,
        `bounds` gives it, and refusal is assumed to depend only on the features.
    exog : DataFrame or array_like
        The design matrix as it is to be used: no constant is added.
    pairs : DataFrame or array_like, optional
        Columns ``higher`` and ``lower`` hold row labels of `exog`, or row numbers
        from 0 if it is an array. Optional columns are ``tie``, ``count``, the
        ``flip_rate`` of `randomize_answers`, ``higher_first`` for whether the higher
        was shown first, and ``list_id``, which answers share if they came from one
        rater on one occasion. An (m, 2) array has the higher in its first column. A
        model needs `pairs` or `bounds`.
    bounds : (str, str), DataFrame, str or array_like, optional
        Each row's own answer, that ``lower <= y < upper`` in the target's own units.
        Equal ends are an exact value, a missing end is open, and two missing ends are
        no answer. It is two columns or their names; a frame with the columns ``lower``
        and ``upper``, such as that of `randomize_brackets`; or one column of intervals
        or of brackets' labels. Own answers overrule raters, and need "latent".
    anchors : dict or Series, optional
        The ids in `pairs` that are no rows but vignettes or amounts, and their values
        in the target's own units, as in ``{"vignette 1": 20_000}``. Raters see them
        with their usual noise. They tell the levels of groups, and need "latent".
    groups : str, list of str or array_like, optional
        Each row's cluster, for cluster inference. A Series is matched by label. Several
        columns give multiway clustering, which for nested ones is that on the outer.
    weights : str or array_like, optional
        Each row's survey weight. A pair weighs the product of its rows' weights.
        `target` must then describe the population too.
    same_units : bool, default False
        Whether `target` holds these same rows' values, shuffled, and not an
        independent sample. It narrows latent intervals. Those of RA and TT use it
        only with `groups`, and otherwise their intercept's is too wide when it is true.
    missing : {"drop", "raise"}, default "drop"
        What to do with missing features, ids and target values. A dropped row leaves
        the regression, but is still ranked.
    unknown_ids : {"raise", "drop"}, default "raise"
        What to do with pairs that name an id that the rows lack.
    known : Series, dict, str or array_like, optional
        The measured target of a random few rows, by label and on the target's own
        scale; NaN is not measured. Every method then aims at the linked fit, whatever
        raters rank, and the summary tests the raters.
    known_weights : Series, dict, str or array_like, optional
        One over each row's chance of being measured, where that was not equal.
    target_by : str or array_like, optional
        The column whose levels have their own target or mean. `target` may then be
        ``{level: sample or Marginal}``, or a pandas SeriesGroupBy. With one pooled
        target and no means, it names groups whose levels come from pairs across them,
        `anchors`, `known` or `between_share`. It needs "latent".
    group_means : Series or dict, optional
        The target's mean by level of `target_by`, on its own scale, beside one pooled
        target. With `same_units` they are these rows' means, and otherwise their
        population's. Some may be missing.
    absorb : str, list of str or array_like, optional
        Columns whose fixed effects are fitted, and not reported. "ra" can absorb them
        if pairs are drawn at random among all rows.
    between_share : float or (float, float), optional
        The share of the latent variance that lies between the groups that pairs stay
        in. Intervals widen over a range.
    subset : str or array_like of bool, optional
        The rows to regress on. All rows are still ranked, because `target` describes
        them all. Rows with a missing feature or a zero weight are treated alike.
    strata : str, list of str or array_like, optional
        Each row's sampling stratum. The clusters of `groups` are nested within them.
    fpc : str, float or array_like, optional
        By row, its stratum's sampling fraction (up to 1) or its population's count of
        first-stage units, for the finite-population correction. Unequal fractions need
        `weights`.
    replicate_weights : list of str or DataFrame, optional
        A survey's replicate weights, on the scale of `weights`, in place of `groups`,
        `strata` and `fpc`. They may be zero or negative.
    replicate_scale : float or array_like, optional
        The factor on the replicates' squared deviations from the estimate, for all or
        for each. It is required with `replicate_weights`, to whose names a Series is
        matched.

    Examples
    --------
    >>> survey = ucreg.datasets.salary_survey(rng=0)
    >>> model = ucreg.UncoupledOLS.from_formula(
    ...     survey.formula, survey.data, survey.target, survey.pairs
    ... )
    >>> results = model.fit()
    >>> results.nobs, results.n_pairs
    (1000, 3000)
    """

    def __init__(
        self,
        target: Any,
        exog: Any,
        pairs: Any = None,
        *,
        bounds: Any = None,
        anchors: Any = None,
        groups: Any = None,
        weights: Any = None,
        same_units: bool = False,
        missing: str = "drop",
        unknown_ids: str = "raise",
        known: Any = None,
        known_weights: Any = None,
        target_by: Any = None,
        group_means: Any = None,
        absorb: Any = None,
        between_share: float | tuple[float, float] | None = None,
        subset: Any = None,
        strata: Any = None,
        fpc: Any = None,
        replicate_weights: Any = None,
        replicate_scale: Any = None,
    ) -> None:
        given = locals()
        settings = Settings(**{name: given[name] for name in KEYWORDS})
        self._read(Source.of_arrays(target, exog), target, pairs, settings)


class UncoupledGLM(_OfMeans):
    """A generalised linear model from features, an unlinked target and comparisons.

    It is fitted by ``method="latent"`` or ``"ra"``, and has the results, intervals
    and diagnostics of `UncoupledOLS`, except the bias bound.

    Parameters
    ----------
    target, exog, pairs
        As in `UncoupledOLS`.
    family : {"poisson", "binomial", "gamma"}
        Poisson (log link) for a target that is not negative, binomial (logit link)
        for one from 0 to 1, and gamma (log link) for a positive one.
    offset : str or array_like, optional
        Each row's term in the linear predictor whose coefficient is one. If it is a
        column's name, predictions read it from new rows too.
    exposure : str or array_like, optional
        The same, given as its exponential, for a log link. The target and the pairs
        are of the counts themselves, not of rates.
    **kwargs
        The keyword options of `UncoupledOLS`. ``absorb`` is for "poisson" only.
    """

    _keywords = ("family", "offset", "exposure", *KEYWORDS)

    def __init__(
        self,
        target: Any,
        exog: Any,
        pairs: Any = None,
        *,
        family: str,
        offset: Any = None,
        exposure: Any = None,
        **kwargs: Any,
    ) -> None:
        settings = self._settings(
            family=family, offset=offset, exposure=exposure, **kwargs
        )
        self._read(Source.of_arrays(target, exog), target, pairs, settings)

    @classmethod
    def _settings(cls, **given: Any) -> Settings:
        options.choice("family", given.get("family"), FAMILIES)
        return super()._settings(**given)

    @property
    def family(self) -> str:
        """The family's name."""
        return self._inputs.equation.family


class UncoupledIV(_OfMeans):
    """Two-stage least squares from features, an unlinked target and comparisons.

    It is fitted by ``method="latent"`` or ``"ra"``, and has the results, intervals and
    diagnostics of `UncoupledOLS`, with the strength of the first stage. In
    `from_formula`, write ``"y ~ exper + [educ ~ nearc4]"`` for the endogenous ``educ``
    and its instrument ``nearc4``. As in every formula here, a constant is added.

    Parameters
    ----------
    target, pairs
        As in `UncoupledOLS`.
    exog : DataFrame or array_like
        All the regressors, the endogenous ones too. No constant is added.
    instruments : DataFrame or array_like
        All the instruments, with the exogenous columns of `exog`. The columns of
        `exog` that it lacks are endogenous.
    **kwargs
        The keyword options of `UncoupledOLS`.

    Raises
    ------
    InputError
        If the instruments are too few to identify the coefficients.
    """

    _instrumented = True

    def __init__(
        self,
        target: Any,
        exog: Any,
        pairs: Any = None,
        *,
        instruments: Any,
        **kwargs: Any,
    ) -> None:
        if instruments is None:
            raise InputError("UncoupledIV needs instruments; or use UncoupledOLS.")
        source = Source.of_arrays(target, exog, instruments)
        self._read(source, target, pairs, self._settings(**kwargs))


class UncoupledQuantReg(_Regression):
    """Quantile regression from features, an unlinked target and comparisons.

    It has the results, intervals and diagnostics of `UncoupledOLS`, except the bias
    bound, and is fitted by latent rank imputation.

    Parameters
    ----------
    target, exog, pairs
        As in `UncoupledOLS`.
    **kwargs
        The keyword options of `UncoupledOLS`, except ``absorb``.

    See Also
    --------
    plot_quantiles

    Examples
    --------
    >>> survey = ucreg.datasets.salary_survey(rng=0)
    >>> model = ucreg.UncoupledQuantReg.from_formula(
    ...     survey.formula, survey.data, survey.target, survey.pairs
    ... )
    >>> low, high = (model.fit(q, cov_type="none").params for q in (0.1, 0.9))
    >>> bool(high["education"] > 2 * low["education"])
    True
    """

    def __init__(
        self, target: Any, exog: Any, pairs: Any = None, **kwargs: Any
    ) -> None:
        settings = self._settings(**kwargs)
        self._read(Source.of_arrays(target, exog), target, pairs, settings)

    @classmethod
    def _settings(cls, **given: Any) -> Settings:
        return replace(super()._settings(**given), family="quantile")

    def fit(
        self,
        q: float = 0.5,
        *,
        method: str = "latent",
        cov_type: str = "bootstrap",
        n_boot: int = 999,
        rng: Seed = None,
        progress: bool | None = None,
        n_jobs: int | None = 1,
        use_t: bool | None = None,
        **method_options: Any,
    ) -> UncoupledResults:
        """Estimate the coefficients of one quantile, and their uncertainty.

        Parameters
        ----------
        q : float, default 0.5
            The quantile, between 0 and 1.
        method : {"latent"}, default "latent"
        cov_type : {"bootstrap", "sandwich", "none"}, default "bootstrap"
        n_boot, rng, progress, n_jobs, use_t, **method_options
            As in `UncoupledOLS.fit`, with the options of "latent".

        Returns
        -------
        UncoupledResults
        """
        if not 0 < options.number("q", q) < 1:
            raise InputError(f"q must be between 0 and 1, such as 0.9; got {q!r}.")
        running = cov_type, n_boot, rng, progress, n_jobs, use_t
        return self._fit(
            self._inputs.at_quantile(float(q)), method, running, method_options
        )
