"""Refuse to save coefficients from which one row's value can be read.

A fitted value is a weighted sum of the rows' values, in which a row's own weight is its
leverage. So a row whose leverage is near one is predicted by its own value: its
measured one, or the one that the answers imply.
"""

import numpy as np

from ..._checks.messages import counted, few
from ..._checks.notes import ambiguous
from ..._inputs.checked import Inputs
from ..._numerics.matrices import whiten
from ..._typing import Array

_MOST_LEVERAGE = 0.95


def _leverage(columns: Array, weights: Array) -> Array:
    scaled = columns * np.sqrt(weights)[:, None]
    inverse = np.linalg.pinv(scaled.T @ scaled, 1e-12, hermitian=True)
    return np.asarray(np.einsum("ij,ij->i", scaled @ inverse, scaled))


def require_anonymous(inputs: Inputs, index_columns: Array | None) -> None:
    """`index_columns` are those of an index formula, which a file also predicts by."""
    problem, known = inputs.problem, inputs.problem.known
    inside = problem.basis.inside
    columns, weights = problem.basis.q[inside], problem.weights[inside]
    fits = [(columns, weights)]
    if known is not None:
        fits.append((columns, known.on_rows(problem.n_rows)[1][inside]))
    if index_columns is not None:
        fits.append((whiten(np.hstack([columns, index_columns]))[0], weights))
    exposed = np.max([_leverage(*fit) for fit in fits], axis=0) > _MOST_LEVERAGE
    if exposed.any():
        labels = inputs.data.index[inputs.rows.regressed][exposed]
        ambiguous(
            "identifying-coefficient",
            "the saved fit",
            f"The file would give away the value of {counted(len(labels), 'row')}, "
            f"{few(labels)}: a coefficient rests on that one person, as it does for a "
            "level with only one row, or only one measured row. Merge such levels, and "
            "fit again.",
        )
