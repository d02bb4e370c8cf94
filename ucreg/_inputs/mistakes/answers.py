"""Refuse answers whose pattern belies what they are said to be."""

import numpy as np

from ..._data.problem import Problem
from ..._typing import Array
from ...exceptions import InputError

#: The bound is tried on these parts of the pairs, those with the surest predictions.
_PARTS = (1, 0.5, 0.2, 0.05)
#: So many standard errors over the bound are no accident.
_IMPOSSIBLE = 4
#: A row's own answers count for as much as its features once it has so many.
_PRIOR_ANSWERS = 4


def _scores(problem: Problem, seen: Array) -> Array:
    """Guess each row's net share of wins from its features and the `seen` pairs."""
    pairs, q, n_rows = problem.pairs, problem.basis.filled, problem.n_rows
    net = pairs.row_totals(seen * pairs.net / pairs.count, n_rows, -1)
    degree = pairs.row_totals(1.0 * seen, n_rows)
    linear = q @ (net @ q) / max(degree.sum(), 1)
    return np.asarray(linear + (net - degree * linear) / (degree + _PRIOR_ANSWERS))


def check_flips(problem: Problem) -> None:
    """Refuse answers that are more consistent than their flip rates allow.

    An answer that is flipped with chance f agrees with any prediction with chance at
    most 1 - f, if the prediction has not seen it. So each half of the pairs predicts
    the other, and the surest predictions are held to that bound.
    """
    pairs = problem.pairs
    if not pairs.flips.any():
        return
    odd, gaps = np.arange(len(pairs)) % 2 == 1, np.empty(len(pairs))
    for half in (odd, ~odd):
        scores = _scores(problem, ~half)
        gaps[half] = (scores[pairs.first] - scores[pairs.second])[half]
    order = np.argsort(-np.abs(gaps))
    order = order[pairs.flips[order] > 0]
    for part in _PARTS:
        at = order[: int(np.ceil(part * len(order)))]
        some = pairs.at(at)
        agreed = np.where(gaps[at] > 0, some.wins, some.losses).sum()
        most = some.count @ (1 - some.flips)
        sd = np.sqrt(some.count @ (some.flips * (1 - some.flips)))
        if agreed > most + _IMPOSSIBLE * sd:
            raise InputError(
                "The answers are more consistent than their flip_rate allows: "
                f"{agreed / some.count.sum():.0%} of {some.count.sum():,.0f} agree "
                "with a prediction from the others, where flips would leave at most "
                f"{most / some.count.sum():.0%}. So the slopes and epsilon would be "
                "wrong. A coin that replaces the answer by a random one with chance c "
                "flips it with chance c / 2, and an answer that was not randomised has "
                "the rate 0."
            )
