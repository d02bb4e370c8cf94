"""Tabulate the parts of the gap between two domains' means, by term."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._checks import options
from .._checks.progress import steps_of
from .._inputs.checked import Inputs
from .._inputs.two_domains import read_two_domains
from .._typing import Array
from .._variance.sandwich import Sandwich
from .._variance.uncertainty import df_of_gap, wald_interval
from .solver import Solver

_PARTS, _TOTAL = ("gap", "explained", "unexplained"), "total"


def _sums(terms: list[str]) -> tuple[pd.MultiIndex, Array]:
    """Give the table's rows, and for each the parts and columns that it adds up."""
    named = list(dict.fromkeys(terms))
    cells: list[tuple[str, str | None]] = [("gap", None)]
    cells += [("explained", term) for term in [*named[1:], None]]
    cells += [("unexplained", term) for term in [*named[1:], named[0], None]]
    sums = [
        np.outer(np.array(_PARTS) == part, [term in (None, own) for own in terms])
        for part, term in cells
    ]
    # A variable may itself be called "total".
    names = {None: _TOTAL, _TOTAL: f"Q({_TOTAL!r})"}
    rows = [(part, names.get(term, term)) for part, term in cells]
    index = pd.MultiIndex.from_tuples(rows, names=["part", "term"])
    return index, np.stack(sums, axis=-1).astype(float)


@steps_of("decomposition")
def decompose(
    inputs: Inputs, by: Any, against: Any, alpha: Any, given: dict[str, Any]
) -> pd.DataFrame:
    alpha = options.alpha_level(alpha)
    solver = Solver(inputs, "decompose", ("by", "against"), given)
    decomposition, labels, terms, problem, basis = read_two_domains(inputs, by, against)
    study = solver.solve(problem, replace(inputs.equation, basis=basis), True)
    (index, sums), parts = _sums(terms), decomposition.parts(study.params)
    values, slopes, of_rows = (np.tensordot(part, sums, 2) for part in parts)

    # Each row of the table is taken alone, as together they are linearly dependent.
    influence = study.influence().widened(inputs.sampling)
    influence = influence.times(basis.to_params(np.eye(len(basis.r))))
    members = [np.flatnonzero(rows) for rows in decomposition.members]
    variances = []
    for own, of_own in zip(slopes.T, of_rows.T, strict=True):
        alone = influence.times(own[:, None])
        alone = replace(alone, rows=alone.rows + of_own[:, None])
        variances.append(Sandwich.of(alone, inputs.sampling).covariance[0, 0])
    se = np.sqrt(variances)
    each = np.array([solver.df(rows) for rows in members])
    if solver.lack_variance(members, labels, each).any():
        se *= np.nan

    of_gap = influence.rows @ slopes[:, 0] + of_rows[:, 0]
    together = solver.df(np.union1d(*members))
    df = df_of_gap(decomposition.members @ of_gap**2, each, 0, together)[1]
    cells = np.column_stack([values, se, wald_interval(values, se, alpha, df)])
    frame = pd.DataFrame(cells, index, ["estimate", "std_err", "lower", "upper"])
    return frame.rename_axis(columns=inputs.account.endog_name)
