"""Check the rows' own answers, and lay them on the target."""

from dataclasses import replace

import numpy as np

from .._checks.messages import counted
from .._checks.notes import dropped
from .._data.own import Bounds, EstimatedTarget, OwnAnswers
from .._typing import Array
from ..exceptions import InputError
from .known import SPARE_ROWS, refuse_impossible
from .left_columns import Left
from .mistakes.codes import check_codes
from .rows import Rows
from .target.own import of_own_answers
from .target.reading import Target


def among_ranked(bounds: Bounds, rows: Rows, n_terms: int) -> Bounds:
    """Keep the answers of the rows that are ranked, if they are enough."""
    if n_lost := bounds.answered[~rows.ranked].sum():
        dropped([f"{counted(n_lost, 'own answer')} (dropped row)"])
    if (size := bounds.answered[rows.regressed].sum()) < n_terms + SPARE_ROWS:
        raise InputError(
            f"bounds has {counted(size, 'usable answer')}, too few for "
            f"{counted(n_terms, 'coefficient')}; it needs at least "
            f"{n_terms + SPARE_ROWS}."
        )
    bounds = bounds.at(rows.ranked)
    told = bounds.at(bounds.answered)
    if told.lower.max() < told.upper.min():
        raise InputError(
            "Every answer in bounds allows the same values, such as "
            f"{told.nearest_to(np.zeros(len(told.lower))).max():g}, so they do not tell "
            "the rows apart. Check which column holds which end."
        )
    check_codes("bounds", bounds.lower[bounds.exact])
    return bounds


def estimate_target(
    bounds: Bounds, matrix: Array, rows: Rows, weights: Array
) -> tuple[Target, EstimatedTarget]:
    """`matrix` is the design of the rows that are regressed on."""
    varying = matrix[:, np.ptp(matrix, axis=0) > 0]
    features = np.zeros((len(rows.inside), varying.shape[1]))
    features[rows.inside] = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    features = np.column_stack([features, rows.inside])
    return of_own_answers(bounds, features, rows.ranking_weights(weights))


def read_own(
    bounds: Bounds,
    target: Target,
    estimated: EstimatedTarget | None,
    left: Left,
    same_units: bool,
) -> OwnAnswers:
    if estimated is None:
        sure = bounds.at(bounds.answered & (bounds.flips == 0))
        nearest = sure.nearest_to(np.full(len(sure.lower), target.distribution.mean))
        if len(nearest):
            refuse_impossible("bounds", nearest, target, same_units, exact=False)
    own = OwnAnswers.of(bounds, target.distribution)
    values = own.raw.copy()
    if left.of_target is not None and own.fixed.any():
        values[own.fixed] = left.of_target.at(own.raw[own.fixed], "values of bounds")
    return replace(own, values=values, estimated=estimated)
