"""Draw answers as the answer model says that raters give them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ..._checks import options
from ..._numerics.normal import density
from ..._typing import Array


def require_few_enough(n_lists: int, size: int) -> None:
    name = "n_pairs" if size == 2 else "The number of pairs in n_pairs such lists"
    options.within_limit(name, n_lists * size * (size - 1) // 2, options.MOST_ROWS)


def random_lists(
    n_rows: int, n_lists: int, size: int, rng: np.random.Generator
) -> Array:
    """Draw lists of different rows, each list independently of the others."""
    first = rng.integers(n_rows, size=n_lists)
    steps = np.zeros((n_lists, size), dtype=np.int64)
    for k in range(1, size):
        # The j-th free row lies beyond each taken one that has j free before it.
        free = rng.integers(1, n_rows - k + 1, size=n_lists)
        taken = np.sort(steps[:, 1:k], axis=1) - np.arange(k - 1)
        steps[:, k] = free + (taken <= free[:, None]).sum(axis=1)
    return (first[:, None] + steps) % n_rows


def normal_scores(values: Array) -> Array:
    """Return each value's z: the mean of a standard normal over its range of ranks."""
    _, level, count = np.unique(values, return_inverse=True, return_counts=True)
    heights = density(special.ndtri(np.cumsum(count)[:-1] / len(values)))
    return (-np.diff(heights, prepend=0, append=0) * len(values) / count)[level]


@dataclass(frozen=True)
class Raters:
    error_rate: float = 0.0
    #: In standard deviations of z, for each look.
    noise: float = 0.0
    #: What all raters add to each row's z.
    misjudged: Array | None = None

    def _see(self, values: Array, lists: Array, rng: np.random.Generator) -> Array:
        """Return ranks of the looks. Those that seem to share a value have one rank."""
        if not self.noise and self.misjudged is None:
            return values[lists]
        z = normal_scores(values) + (0 if self.misjudged is None else self.misjudged)
        seen = z[lists] + self.noise * rng.standard_normal(lists.shape)
        # The k-th lowest look seems to have the k-th lowest of the looks' values.
        _, level, count = np.unique(values, return_inverse=True, return_counts=True)
        seeming = np.sort(level[lists].ravel())
        new = (np.diff(seeming, prepend=-1) > 0) | (count[seeming] == 1)
        ranks = np.empty(lists.size)
        ranks[np.argsort(seen.ravel())] = np.cumsum(new)
        return ranks.reshape(lists.shape)

    def answer(
        self, values: Array, lists: Array, labels: Any, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Return the columns of the pairs that lists imply. A tie's order is random."""
        seen, (a, b) = self._see(values, lists, rng), np.triu_indices(lists.shape[1], 1)
        slips = rng.random((len(lists), len(a))) < self.error_rate
        swap = (seen[:, a] < seen[:, b]) ^ slips
        return {
            "higher": labels[np.where(swap, lists[:, b], lists[:, a]).ravel()],
            "lower": labels[np.where(swap, lists[:, a], lists[:, b]).ravel()],
            "tie": (seen[:, a] == seen[:, b]).ravel(),
            "list_id": np.repeat(np.arange(len(lists)), len(a)),
        }
