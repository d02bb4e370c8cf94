"""What one sweep over the answers says about the answer model's parameters."""

from dataclasses import dataclass

import numpy as np

from ..._typing import Array

#: However alike the index and the rate act, this part of the information is kept, so
#: that a Newton step stays bounded.
_LEAST_KEPT = 0.1


@dataclass(frozen=True)
class Evidence:
    """Sums over answers, so that blocks of answers add up."""

    #: The score for the rate's log odds, and its observed information.
    score: float
    curvature: float
    #: The outer products of the answers' scores: for the rate, and for stretching the
    #: index, which can explain the same answers as a lower rate does.
    products: Array
    #: From an engine that knows equality: the expected number of pairs of unequals,
    #: and of those among them that were called tied.
    n_unequal: float | None = None
    n_stray: float = 0.0

    @classmethod
    def of(cls, rate: Array, stretch: Array, curvature: float) -> "Evidence":
        scores = np.array([rate, stretch])
        return cls(float(rate.sum()), curvature, scores @ scores.T)

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.score + other.score,
            self.curvature + other.curvature,
            self.products + other.products,
            None if self.n_unequal is None else self.n_unequal + (other.n_unequal or 0),
            self.n_stray + other.n_stray,
        )

    @property
    def information(self) -> float:
        """The information on the rate's log odds, with the index's scale unknown."""
        (own, both), (_, stretch) = self.products
        alone = max(self.curvature, float(own))
        return max(alone - both**2 / (stretch + 1e-9), _LEAST_KEPT * alone)
