"""A random part of a large study, for the latent fit behind the checks of RA.

A random sample of the answers would compare each row far less often than the study
does, and so show nothing of noise or disclosure. So the part is a snowball sample: some
random *seeds*, the rows that they were compared with, and those rows' own partners.
"""

from dataclasses import replace

import numpy as np

from .._data.basis import Basis
from .._equations import is_plain
from .._estimators.latent.posteriors import Posteriors
from .._typing import Array
from .._variance.designs import SamplingDesign
from ..exceptions import InputError
from .study import PART_ROWS, Study

#: Fewer seeds would leave the disclosure over two points out.
_LEAST_SEEDS = 600


def _snowball(study: Study) -> tuple[Array, Array]:
    """Mark the part's rows, and its seeds."""
    pairs, n_rows = study.problem.pairs, study.problem.n_rows
    keys = np.empty(n_rows)
    keys[np.argsort(study.problem.row_keys)] = np.arange(n_rows)
    # Each row joins with the first seed that is within two answers of it.
    joins = keys
    for _ in range(2):
        before, joins = joins, joins.copy()
        np.minimum.at(joins, pairs.first, before[pairs.second])
        np.minimum.at(joins, pairs.second, before[pairs.first])
    n_seeds = np.partition(joins, PART_ROWS)[PART_ROWS]
    return joins < n_seeds, keys < n_seeds


def part_of(study: Study) -> Study | None:
    """Return None unless any rows of this study would be a study of the same kind."""
    problem = study.problem
    special = problem.lists, problem.grouping, problem.known, problem.index_columns
    if (
        study.method.name != "ra"
        or problem.basis.n_rows < max(2 * PART_ROWS, problem.n_rows)
        or any(extra is not None for extra in special)
        or not (is_plain(study.equation) and study.sampling.simple)
    ):
        return None
    rows, seeds = _snowball(study)
    if seeds.sum() < _LEAST_SEEDS:
        return None
    try:
        own = Basis.of(problem.basis.q[rows], study.names)
    except InputError:  # It has missed a rare level.
        return None
    pairs, number = problem.pairs, np.cumsum(rows) - 1
    pairs = pairs.at(rows[pairs.first] & rows[pairs.second])
    part = replace(
        problem,
        basis=replace(own, r=own.r @ problem.basis.r),
        pairs=replace(pairs, first=number[pairs.first], second=number[pairs.second]),
        weights=problem.weights[rows] / problem.weights[rows].sum(),
        same_units=False,
        linked=None if problem.linked is None else problem.linked[rows],
    )
    inputs = replace(
        study.inputs,
        problem=part,
        equation=replace(study.equation, basis=part.basis, weights=part.weights),
        sampling=SamplingDesign.independent(part.n_rows),
    )
    return replace(
        study,
        problem=part,
        answered=part,
        estimate=replace(study.estimate, coef=own.r @ study.estimate.coef),
        inputs=inputs,
        posteriors=Posteriors(),
        whole=study,
        typical=seeds[rows],
    )
