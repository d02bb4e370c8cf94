"""The rows whose target was measured."""

from dataclasses import dataclass, field

import numpy as np

from .._typing import Array


@dataclass(frozen=True)
class Known:
    rows: Array
    #: After the formula's left side, and before it.
    values: Array = field(repr=False)
    raw: Array = field(repr=False)
    #: Each row's survey weight over its chance of being measured. Over the rows that
    #: are regressed on, they have the same sum as the survey weights.
    weights: Array

    def on_rows(self, n_rows: int) -> tuple[Array, Array]:
        """Return every row's total and weight; zero if it was not measured."""
        totals = np.bincount(self.rows, self.weights * self.values, n_rows)
        return totals, np.bincount(self.rows, self.weights, n_rows)
