"""The linear terms of the index."""

import numpy as np

from ...._data.factor import Factor
from ...._data.problem import Problem
from ...._numerics.chunks import table_type
from ...._numerics.matrices import whiten
from ...._typing import Array
from .tilt import LOCATION, Block, Term

LINEAR = "linear"
#: The prior variance of a whitened coefficient. It only keeps separated data finite.
WEAK_VARIANCE = 2.0
#: With this many terms, and fewer answers than this for each, they need a real penalty.
_MANY_TERMS, _ANSWERS_PER_TERM = 10, 10


def feature_columns(problem: Problem) -> Array:
    """Return the columns of the index that a new row would also have."""
    own, extra = problem.basis.filled, problem.index_columns
    return own if extra is None else np.hstack([own, extra])


def all_columns(problem: Problem) -> Array:
    """Add those that only the fitted rows have."""
    own, outside = feature_columns(problem), problem.outside_columns
    return own if outside is None else np.hstack([own, outside])


def _with_weights(x: Array, weights: Array) -> Array:
    """Add the rows' weights, which sampling on the target makes evidence about it.

    The products make the weighted residuals balance, as the weighted regression needs.
    """
    standard = np.column_stack([np.log(weights), weights])
    standard = (standard - standard.mean(axis=0)) / standard.std(axis=0)
    return whiten(np.hstack([x, standard, x * standard[:, 1:]]))[0]


def linear_term(
    problem: Problem, within: Factor | None, penalise: bool, without: list[int]
) -> Term:
    """Whiten the columns, after leaving their means `within` groups to the effects.

    Those of the design and the further index that are listed in `without` are left out.
    """
    x = all_columns(problem)
    if without:
        design = problem.basis.standard.T
        x = np.delete(np.hstack([design, x[:, design.shape[1] :]]), without, axis=1)
    dtype = float if problem.weighted else table_type(problem.n_rows)
    x = whiten(within.demeaned(x) if within else x, dtype)[0]
    if problem.weighted:
        x = _with_weights(x, problem.weights)
    size = x.shape[1]
    many = size >= max(_MANY_TERMS, problem.n_answers / _ANSWERS_PER_TERM)
    # Many terms are expected to explain, together, as much as the residual does.
    variance = 1 / size if penalise and many else WEAK_VARIANCE
    return Term(LOCATION, x, Block(LINEAR, variance))


def is_penalised(term: Term) -> bool:
    return term.block.typical < WEAK_VARIANCE
