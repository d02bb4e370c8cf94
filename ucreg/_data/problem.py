"""The checked arrays that every estimator works from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._typing import Array
from .basis import Basis
from .distribution import Distribution
from .factor import Factor
from .known import Known
from .lists import Lists
from .margins import Margins
from .pairs import Pairs
from .strata import Strata

#: The sd of the logarithm of a guessed tail's true mean length over the guessed one.
#: Its 95% range spans a factor of five: from a lognormal's tail to a heavy Pareto's.
TAIL_SD = 0.4


@dataclass(frozen=True)
class Problem:
    basis: Basis
    pairs: Pairs
    target: Distribution
    #: Survey weights of the rows, with mean one.
    weights: Array
    #: Each row's cluster, numbered from zero.
    groups: Array | None
    same_units: bool
    family: str
    #: Further columns for the latent index, standardised.
    index_columns: Array | None = None
    #: The names of the design's columns, and then of those.
    column_names: tuple[str, ...] = ()
    #: The target with its guessed top tail longer by `TAIL_SD`, if it has one.
    longer_tail: Distribution | None = None
    #: The same answers as `pairs`, by list; None if they have no list_id.
    lists: Lists | None = None
    #: `pairs` and `lists` without those that earlier answers chose, if there are any.
    unchosen: tuple[Pairs, Lists | None] | None = None
    #: The part of the answers that chose them that is no longer among `pairs`.
    lacking: float = 0.0
    known: Known | None = None
    strata: Strata | None = None
    #: The factors whose effects have been swept out of `basis`.
    absorbed: tuple[Factor, ...] = ()
    #: The groups whose levels the latent index allows for, and the ends of any stated
    #: share of the latent variance that lies between them.
    grouping: Factor | None = None
    between_share: tuple[float, float] | None = None
    #: What each row's linear predictor has with no coefficient.
    offset: Array | float = 0.0
    #: The quantile that is fitted, if it is not the mean.
    tau: float | None = None

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    @property
    def at_random(self) -> "Problem":
        """The problem with only the answers that no earlier answer chose."""
        return self if self.unchosen is None else self._without_chosen

    @cached_property
    def _without_chosen(self) -> "Problem":
        assert self.unchosen is not None
        pairs, lists = self.unchosen
        return replace(self, pairs=pairs, lists=lists, unchosen=None, lacking=0.0)

    def linear(self, coef: Array) -> Array:
        return self.basis.q @ coef + self.offset

    @cached_property
    def shares(self) -> Array:
        """The part of the population that each row stands for."""
        return self.weights / self.n_rows

    @cached_property
    def margins(self) -> Margins:
        return Margins(self.target)

    @property
    def pointwise(self) -> bool:
        """Whether the fit turns on the target's shape at a point, such as a line."""
        return self.family == "quantile" or not self.margins.increasing

    @cached_property
    def weighted(self) -> bool:
        return bool(np.ptp(self.weights) > 1e-9)

    @cached_property
    def nodes(self) -> Array:
        """Each row's independent unit: its cluster, or itself."""
        return np.arange(self.n_rows) if self.groups is None else self.groups

    @cached_property
    def n_nodes(self) -> int:
        return int(self.nodes.max()) + 1

    @property
    def lost_to_effects(self) -> float:
        """The factor by which absorbed effects shrink residuals, unless in clusters."""
        factors = [
            f
            for f in self.absorbed
            if self.groups is None or not f.nested_in(self.groups)
        ]
        singletons = max((np.sum(f.counts == 1) for f in factors), default=0)
        left = max(self.n_rows - sum(map(len, factors)), 1)
        return float(np.sqrt((self.n_rows - singletons) / left))

    @cached_property
    def pair_weights(self) -> Array:
        """The weight of one answer in each pair. Over all answers they sum to one."""
        weights = np.ones(len(self.pairs))
        if self.weighted:
            weights = self.weights[self.pairs.first] * self.weights[self.pairs.second]
        return weights / (weights @ self.pairs.count)

    @cached_property
    def inside(self) -> Array:
        """Whether each pair stays inside one cluster."""
        if self.groups is None:
            return np.zeros(len(self.pairs), dtype=bool)
        return self.groups[self.pairs.first] == self.groups[self.pairs.second]

    def links(self) -> tuple[Array, Array, Array]:
        """Number the pairs of nodes: each pair's link, and each link's two nodes."""
        if self.groups is None:
            return np.arange(len(self.pairs)), self.pairs.first, self.pairs.second
        a, b = self.groups[self.pairs.first], self.groups[self.pairs.second]
        key = np.minimum(a, b) * self.n_nodes + np.maximum(a, b)
        keys, link = np.unique(key, return_inverse=True)
        return link, keys // self.n_nodes, keys % self.n_nodes
