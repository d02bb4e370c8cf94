"""Read what a table asks for: its statistics, its domains and a poverty line."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._checks.messages import counted, few
from .._checks.notes import dropped
from .._data.basis import Basis
from .._equations.statistics import NAMES, NEED_A_LINE, Domains
from .._typing import Array
from ..exceptions import DroppedDataWarning, InputError, _warn
from .checked import Inputs
from .columns import as_floats, each_or_all
from .design.arrays import ArrayDesign
from .groups.levels import SMALLEST_CELL
from .identification import require_index_contrasts
from .mistakes.codes import check_codes
from .mistakes.disguises import check_spellings
from .row_options import read_labels

#: The label of the one domain of a table without `by`, and of small levels together.
_EVERYONE, _OTHERS = "all", "other levels"


def read_statistics(stats: Any, has_line: bool) -> list[str | float]:
    asked = list(stats) if pd.api.types.is_list_like(stats) else [stats]
    for stat in asked or [None]:
        is_quantile = isinstance(stat, Real) and 0 < float(stat) < 1
        if not (is_quantile or isinstance(stat, str) and stat in NAMES):
            raise InputError(
                f"stats takes {few(NAMES, 10)}, and quantiles between 0 and 1, such as "
                f"0.9; got {stat!r:.60}."
            )
        if stat in NEED_A_LINE and not has_line:
            raise InputError(f"{stat!r} needs line=, a number or a column of data.")
    return list(dict.fromkeys(s if isinstance(s, str) else float(s) for s in asked))


def _read_lines(line: Any, inputs: Inputs, described: Array) -> Array:
    """Give each ranked row's line; NaN if it is missing."""
    data, raw = inputs.data, inputs.problem.target.raw
    lines = as_floats(each_or_all(line, data, "line"), "line")[inputs.rows.ranked]
    used = lines[described & ~np.isnan(lines)]
    if not len(used) or not np.all((used > 0) & (used < np.inf)):
        raise InputError(f"line must be positive and finite; got {few(np.sort(used))}.")
    check_codes("line", used)
    if used.max() <= raw[0] or used.min() > raw[-1]:
        side = "below" if used[0] <= raw[0] else "above"
        raise InputError(
            f"line is {few(np.unique(used))}, {side} every value of the target. Give "
            "it in the target's own units, before the formula's left side."
        )
    return lines


def _publishable(codes: Array, levels: list[Any], counts: Array) -> tuple[Array, list]:
    """Pool the levels with too few of the rows that count, or leave the pool out."""
    sizes = np.bincount(codes[counts & (codes >= 0)], minlength=len(levels))
    shown = sizes >= SMALLEST_CELL
    labels = [level for level, large in zip(levels, shown, strict=True) if large]
    numbers = np.where(shown, np.cumsum(shown) - 1, -1)
    if sizes[~shown].sum() >= SMALLEST_CELL:
        numbers[~shown], labels = len(labels), [*labels, _OTHERS]
    return np.r_[numbers, -1][codes], labels


def read_domains(inputs: Inputs, by: Any, line: Any) -> tuple[Domains, list[Any]]:
    """Give the domains, whose problem has them in its latent index, and their labels.

    A row that lacks a feature is still in the table, as it has a posterior.
    """
    rows, problem = inputs.rows, inputs.problem.untransformed
    described = (rows.in_subset & rows.weighted)[rows.ranked]
    column = pd.Series(_EVERYONE, range(problem.n_rows))
    if by is not None:
        column = read_labels(by, inputs.data, "by")[rows.ranked]
        check_spellings(column.name, column.dropna())
    lines = None if line is None else _read_lines(line, inputs, described)
    lacking = column.isna().to_numpy() | (lines is not None and np.isnan(lines))
    if n_lacking := np.sum(described & lacking):
        dropped([f"{counted(n_lacking, 'row')} (missing values in by= or line=)"])
    described &= ~lacking
    codes = np.full(problem.n_rows, -1)
    codes[described], levels = pd.factorize(column[described], sort=True)

    counts, people = described, "rows"
    if problem.known is not None:
        counts, people = problem.known.on_rows(len(codes))[1] > 0, "measured rows"
    codes, labels = _publishable(codes, list(levels), counts)
    rule = f"a row of a table needs at least {SMALLEST_CELL} {people}"
    if not labels:
        raise InputError(f"There is nothing to show: {rule}.")
    if len(small := levels[~levels.isin(labels)]):
        fate = f"pooled as {_OTHERS!r}" if _OTHERS in labels else "left out"
        _warn(
            f"The small levels {few(small)} are {fate}, as {rule}.", DroppedDataWarning
        )

    names = [f"{label}" for label in labels]
    indicators = 1.0 * (codes[:, None] == np.arange(len(labels)))
    if problem.known is None:
        require_index_contrasts(problem, indicators, ArrayDesign(names, True), "by=")
    variables = dict(zip((f"by[{k}]" for k in labels), indicators.T, strict=True))
    if lines is not None:
        lines = variables["line"] = np.where(described, lines, lines[described].mean())
    basis = Basis.of(indicators[codes >= 0], names).among(codes >= 0)
    problem = replace(problem.with_variables(variables), domains=indicators)
    return Domains(problem, codes, basis, lines), labels
