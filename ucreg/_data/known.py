"""The rows whose target was measured."""

from dataclasses import dataclass, field

import numpy as np

from .._typing import Array


@dataclass(frozen=True)
class Known:
    rows: Array
    #: After the formula's left side.
    values: Array = field(repr=False)
    #: The part of the population that each stands for: its survey weight over its
    #: chance of being measured. They sum to one.
    shares: Array

    def on_rows(self, n_rows: int) -> tuple[Array, Array]:
        """Give every row's total and share, which are zero if it was not measured."""
        totals = np.bincount(self.rows, self.shares * self.values, n_rows)
        return totals, np.bincount(self.rows, self.shares, n_rows)
