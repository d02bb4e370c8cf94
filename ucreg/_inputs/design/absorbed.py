"""A design with fixed effects swept out of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._data.factor import Factor, sweep
from ..._typing import Array
from ...exceptions import InputError
from .base import Design

#: A column that keeps less than this part of its spread is absorbed, but for rounding.
_ABSORBED = 1e-7


@dataclass(frozen=True)
class AbsorbedDesign:
    """The columns that the effects leave, about their means."""

    whole: Design
    kept: Array
    centre: Array

    @classmethod
    def of(
        cls, whole: Design, matrix: Array, factors: list[Factor]
    ) -> tuple["AbsorbedDesign", Array]:
        """Give the design, and its swept matrix. `matrix` is overwritten."""
        centre = np.average(matrix, axis=0, weights=factors[0].weights)
        kept = np.ptp(matrix, axis=0) > 0
        for j in np.flatnonzero(kept):
            column = matrix[:, j] - centre[j]
            size = column.std()
            swept = sweep(factors, column / size)
            matrix[:, j], kept[j] = swept * size, swept.std() > _ABSORBED
        if not kept.any():
            raise InputError(
                "absorb= leaves no coefficient: its effects absorb "
                f"{few(whole.names)}. Use terms that vary within its groups."
            )
        return cls(whole, kept, centre[kept]), np.ascontiguousarray(matrix[:, kept])

    @property
    def names(self) -> list[str]:
        return [
            name for name, kept in zip(self.whole.names, self.kept, strict=True) if kept
        ]

    @property
    def absorbed(self) -> list[str]:
        return [name for name in self.whole.names if name not in self.names]

    @property
    def terms(self) -> dict[str, slice]:
        before = np.r_[0, np.cumsum(self.kept)].tolist()
        spans = {
            t: (before[s.start], before[s.stop]) for t, s in self.whole.terms.items()
        }
        return {term: slice(a, b) for term, (a, b) in spans.items() if b > a}

    def transform(self, exog: Any) -> tuple[Array, pd.Index]:
        matrix, labels = self.whole.transform(exog)
        return matrix[:, self.kept] - self.centre, labels
