"""A tied target whose levels' shares the rows have helped to estimate."""

from dataclasses import dataclass, replace

import numpy as np

from ..._data.distribution import Distribution
from ..._typing import Array
from .levels import Levels


@dataclass(frozen=True)
class RevisedShares:
    """Mapping well-known levels onto a small sample's shares would mix neighbours."""

    sample: Distribution
    levels: Levels

    def _level_of(self, atoms: Distribution) -> Array:
        assert self.levels.sampled is not None
        return np.searchsorted(np.cumsum(self.levels.sampled)[:-1], atoms.ranks)

    @property
    def target(self) -> Distribution:
        assert self.levels.sampled is not None
        ratio = (self.levels.level_shares / self.levels.sampled)[
            self._level_of(self.sample)
        ]
        return replace(self.sample, mass=self.sample.mass * ratio)

    def redrawn(self, masses: Array) -> Array:
        """Turn draws of the sample's `merged` masses into draws of the revised ones.

        Only the doubt that the rows leave about their own shares remains.
        """
        levels, merged = self.levels, self.sample.merged
        level = self._level_of(merged)
        members = level[:, None] == np.arange(len(levels.level_shares))
        rows = levels.n_rows * levels.shown
        kept = (1 - levels.shown) * np.sqrt(
            levels.sample_size / (levels.sample_size + rows)
        )
        drawn = np.maximum(masses @ members, 1e-300)
        wanted = (
            levels.level_shares
            * (drawn / np.maximum(merged.mass @ members, 1e-300)) ** kept
        )
        masses = masses * (wanted / drawn)[:, level]
        return masses / masses.sum(axis=1, keepdims=True)
