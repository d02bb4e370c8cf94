"""Make a table of the target's statistics by domain, with one latent fit for all."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from . import _fitting
from ._checks import options
from ._checks.progress import steps_of
from ._diagnostics import CHECKS, Checks, Kind
from ._diagnostics.study import Study
from ._equations.statistics import SHARES, Domains
from ._estimators import METHODS
from ._estimators.base import Estimate
from ._estimators.latent.method import given_of
from ._estimators.latent.posteriors import Posteriors
from ._estimators.overruled import TwoFits
from ._inputs.checked import Inputs
from ._inputs.domains import read_domains, read_statistics
from ._typing import Array
from ._variance.designs import SamplingDesign
from ._variance.influence import Influence
from ._variance.ranges import interval_within
from ._variance.settings import InferenceSettings
from ._variance.uncertainty import critical_value
from .exceptions import InferenceWarning, _warn

_LATENT = METHODS["latent"]
#: A standard error under this fraction of the target's spread is rounding.
_NO_ERROR = 1e-9
_COLUMNS = ["estimate", "std_err", "lower", "upper", "cv", "n"]
#: The checks that bear on a table: those of the study, and those of each statistic.
_OF_THE_STUDY = tuple(k for k, (_, kind) in CHECKS.items() if Kind.TABLE in kind)
_OF_EACH = ("group_spread", "tails", "quantile")


def _as_total(domains: Domains, estimate: Estimate) -> Estimate:
    """Add to the influence on each domain's mean that through its estimated size."""
    q, weights = domains.basis.q, domains.problem.weights
    of_sizes = weights[:, None] * q / (weights @ q) * estimate.coef

    def influence(sampling: SamplingDesign) -> Influence:
        of_means = estimate.influence(sampling)
        return replace(of_means, rows=of_means.rows + of_sizes)

    return replace(estimate, influence=influence)


def _range(statistic: str | float, raw: Array) -> tuple[float, float]:
    if statistic == "poverty_rate":
        return 0, 1
    if raw[0] < 0:
        return 0 if statistic in SHARES else -np.inf, np.inf
    is_share = statistic == "mean" and raw[-1] <= 1
    return 0, 1 if is_share or statistic in SHARES else np.inf


def _columns(study: Study, domains: Domains, statistic: Any, alpha: float) -> Array:
    problem, codes = domains.problem, domains.codes + 1
    sizes = bearing = np.bincount(codes)[1:]
    if problem.known is not None:
        bearing = np.bincount(codes[problem.known.rows])[1:]
    low, high = _range(statistic, problem.target.raw)
    value, se = np.clip(study.params, low, high), study.uncertainty.standard_errors()
    if statistic == "total":
        people = study.inputs.population * np.bincount(codes, problem.weights)[1:]
        value, se = value * people, se * people
    df = np.minimum(bearing - 1, study.uncertainty.df or np.inf)
    ends = interval_within(value, se, critical_value(alpha, df), bearing, low, high)
    if (bearing < sizes).any() and (se < _NO_ERROR * study.equation.target.sd).any():
        _warn(
            f"In some domain all the measured rows are alike in {statistic!r}, so its "
            "standard error is zero and means nothing. Measure more rows there.",
            InferenceWarning,
        )
    cv = se / np.where(value == 0, np.nan, np.abs(value))
    return np.array([value, se, *ends, cv, sizes])


@steps_of("table")
def tabulate(
    inputs: Inputs, stats: Any, by: Any, line: Any, alpha: Any, rng: Any, given: dict
) -> pd.DataFrame:
    statistics = read_statistics(stats, line is not None)
    alpha = options.alpha_level(alpha)
    allowed = [name for name in _LATENT.options if name != "index_formula"]
    options.known_keywords("tabulate", given, ("by", "line", "correction", *allowed))
    inference = InferenceSettings.read("sandwich", rng=rng)
    (domains, labels), posteriors = read_domains(inputs, by, line), Posteriors()
    of_model = {name: given[name] for name in allowed if name in given}
    fits = TwoFits(domains.problem, given_of(**of_model), posteriors)
    posterior = fits.cautious if fits.problem.own else fits.joint
    account = replace(inputs.account, increasing=True, by_row=False)
    blocks: list[Array] = []
    findings = []
    for statistic in statistics:
        equation = domains.equation(statistic, posterior.values_for)
        problem = domains.problem_for(equation)
        own = replace(inputs, problem=problem, equation=equation, account=account)
        adjust = partial(_as_total, domains) if statistic == "total" else None
        study = _fitting.study_of(
            own, problem, posteriors, _LATENT, inference, given, adjust
        )
        checks = Checks(study)
        names: tuple[str, ...] = _OF_EACH if blocks else _OF_THE_STUDY + _OF_EACH
        if statistic in ("mean", "total", "gini"):
            names += ("extremes",)
        findings += [checks[name].finding for name in names]
        blocks.append(_columns(study, domains, statistic, alpha))

    index = pd.MultiIndex(
        [pd.Index(labels, tupleize_cols=False), pd.Index(statistics, dtype=object)],
        np.indices((len(labels), len(statistics))).reshape(2, -1),
        names=["level", "statistic"],
    )
    cells = np.array(blocks).transpose(2, 0, 1).reshape(len(index), -1)
    table = pd.DataFrame(cells, index, _COLUMNS).astype({"n": int})
    for finding in {
        f.code: f for f in findings if f and f.severity == "warning"
    }.values():
        _warn(str(finding), InferenceWarning)
    return table.rename_axis(columns=inputs.target_name)
