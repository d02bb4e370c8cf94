"""What every estimand offers."""

from collections.abc import Callable
from typing import Protocol

from .._typing import Array

#: From shares and totals, a replicate in each row, to the changes in the coefficients.
#: A replicate with no solution gets NaN.
Refit = Callable[[Array, Array], Array]


class Estimand(Protocol):
    """A regression on the whitened design, of a stand-in for the unseen target.

    The stand-in comes as *totals*: each row's share of the rows times its response.
    """

    def fit(self, totals: Array) -> tuple[Array, bool]:
        """Give the coefficients, and whether the risk has a minimum."""

    def refitter(self, coef: Array) -> Refit:
        """Prepare to refit batches of replicates, starting from `coef`."""

    def separated(self, coef: Array) -> bool:
        """Tell whether the linked fit that `coef` stands for would be infinite."""
