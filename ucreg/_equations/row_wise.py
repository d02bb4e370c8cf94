"""A left side f(y, c) that also reads each row's own columns c."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._typing import Array


@dataclass(frozen=True)
class Affine:
    """f = shift + scale * g(y), as for log(y / size). Each row's mean g is enough."""

    shift: Array
    scale: Array

    def __call__(self, values: Array) -> Array:
        return self.shift + self.scale * values

    def slopes(self, values: Array) -> Array:
        return self.scale


@dataclass(frozen=True)
class Pointwise:
    """Any other f, such as [y < line]. It is averaged over several values of y."""

    function: Callable[[Array], Array]

    def __call__(self, values: Array) -> Array:
        return self.function(values)

    def slopes(self, values: Array) -> Array:
        """Regress f on each row's values. By Stein's lemma, that is its mean slope."""
        gaps = values - values.mean(axis=0)
        squares = np.sum(gaps**2, axis=0)
        rises = np.sum(gaps * self(values), axis=0)
        return rises / (squares + 1e-12 * values.var() + 1e-300)


RowWise = Affine | Pointwise


def of_some_rows(left: RowWise, values: Array, rows: Array, n_rows: int) -> Array:
    every = np.full(n_rows, values[0])
    every[rows] = values
    return left(every)[rows]
