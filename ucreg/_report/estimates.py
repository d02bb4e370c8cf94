"""Named estimates, with the tests, intervals and tables of their standard errors."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._typing import Array
from .._variance.uncertainty import Df, two_sided_test, wald_interval
from . import numbers
from .tables import Table, relabel


class Estimates(NamedTuple):
    names: list[str]
    values: Array
    #: NaN if there is no covariance.
    errors: Array
    df: Df
    null: Array | float = 0.0

    @property
    def tests(self) -> tuple[Array, Array]:
        """The z or t statistics, and their p-values."""
        return two_sided_test(self.values - self.null, self.errors, self.df)

    def renamed(self, xname: Any) -> "Estimates":
        return self._replace(names=relabel("xname", xname, self.names))

    def series(self, values: Array) -> pd.Series:
        return pd.Series(np.array(values), self.names)

    def intervals(self, alpha: float) -> Array:
        return wald_interval(self.values, self.errors, alpha, self.df)

    def frame(self, alpha: float, headings: list[str]) -> pd.DataFrame:
        parts = self.values, self.errors, *self.tests, self.intervals(alpha)
        return pd.DataFrame(np.column_stack(parts), self.names, headings)

    def table(self, alpha: float, title: str, ends: Array | None = None) -> Table:
        """`ends` may give other intervals than Wald's."""
        ends = self.intervals(alpha) if ends is None else ends
        if np.isnan(self.errors).all():
            return Table.of_columns(
                "", self.names, (title, numbers.column(self.values))
            )
        letter, (statistic, p) = "z" if self.df is None else "t", self.tests
        cells = np.column_stack([self.values, ends]).ravel()
        texts = numbers.column(cells, np.repeat(self.errors, 3))
        return Table.of_columns(
            "",
            self.names,
            (title, texts[::3]),
            ("std err", numbers.column(self.errors)),
            (letter, numbers.statistics(statistic)),
            (f"P>|{letter}|", numbers.probabilities(p)),
            (f"[{alpha / 2:g}", texts[1::3]),
            (f"{1 - alpha / 2:g}]", texts[2::3]),
        )
