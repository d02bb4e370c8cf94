"""The checked data of a study: rows, answers, target and measured values."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._typing import Array
from .anchors import Anchors
from .basis import Basis
from .distribution import Distribution
from .factor import Factor
from .group_targets import GroupTargets
from .known import Known
from .lists import Lists
from .own import OwnAnswers
from .pairs import Pairs
from .piles import are_unlike_equals
from .quantile_map import QuantileMap

#: The sd of the logarithm of a guessed tail's true mean length over the guessed one.
#: Its 95% range spans a factor of five: from a lognormal's tail to a heavy Pareto's.
TAIL_SD = 0.4
#: Read as equality, a smaller share of needless ties changes no slope visibly.
_FEW_TIES = 0.02


@dataclass(frozen=True)
class Problem:
    """What was observed. It holds neither the estimand nor the sampling design."""

    basis: Basis
    pairs: Pairs
    target: Distribution
    #: The rows' survey weights, which sum to one.
    weights: Array
    same_units: bool
    #: Further columns for the latent index, standardised.
    index_columns: Array | None = None
    #: The names of the design's columns, and then of those.
    column_names: tuple[str, ...] = ()
    #: Whether the target's sampling error allows for clusters of its own.
    target_clustered: bool = False
    #: Columns for the index that a new row would lack, such as those that describe the
    #: rows that are not regressed on.
    outside_columns: Array | None = None
    #: The indicators of a table's domains, each of which may have its own spread.
    domains: Array | None = None
    #: The same answers as `pairs`, by list; None if they have no list_id.
    lists: Lists | None = None
    #: `pairs` and `lists` without those that earlier answers chose, if there are any.
    unchosen: tuple[Pairs, Lists | None] | None = None
    #: The answers about anchors, which `pairs` and `lists` leave out.
    anchors: Anchors | None = None
    known: Known | None = None
    own: OwnAnswers | None = None
    #: Marks the rows whose survey weight shows which target value is theirs.
    linked: Array | None = None
    group_targets: GroupTargets | None = None
    #: For a guessed "top" or "bottom": `target` and `group_targets`, with that tail
    #: longer by `TAIL_SD`. For the "inside" of own answers' brackets, with an even one.
    longer_tails: dict[str, tuple[Distribution, GroupTargets | None]] = field(
        default_factory=dict
    )
    #: The factors whose effects have been swept out of `basis`.
    absorbed: tuple[Factor, ...] = ()
    #: The design's columns before that sweep, if there was one.
    unswept: Array | None = None
    #: The groups whose effects the latent index allows for, and the ends of any stated
    #: share of the latent variance that lies between them.
    grouping: Factor | None = None
    between_share: tuple[float, float] | None = None

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    def with_index(self, columns: Array, names: list[str]) -> "Problem":
        """Add to the latent index some standardised columns."""
        if self.index_columns is not None:
            columns = np.hstack([self.index_columns, columns])
        every = *self.column_names, *names
        return replace(self, index_columns=columns, column_names=every)

    def with_variables(self, variables: dict[str, Array]) -> "Problem":
        """Add to the latent index those of some variables that are not constant."""
        varying = {name: v for name, v in variables.items() if np.ptp(v)}
        if not varying:
            return self
        columns = np.column_stack([(v - v.mean()) / v.std() for v in varying.values()])
        return self.with_index(columns, list(varying))

    def with_outside(self, variables: list[Array]) -> "Problem":
        """Do the same for variables that a new row would lack."""
        columns = [(v - v.mean()) / v.std() for v in variables if np.ptp(v)]
        if not columns:
            return self
        before = [] if self.outside_columns is None else [self.outside_columns]
        return replace(self, outside_columns=np.column_stack(before + columns))

    @property
    def untransformed(self) -> "Problem":
        """The same data, before the formula's left side."""
        groups, known, own = self.group_targets, self.known, self.own
        return replace(
            self,
            target=self.target.untransformed,
            group_targets=groups and groups.untransformed,
            known=known and replace(known, values=known.raw),
            own=own and replace(own, values=own.raw),
            longer_tails={
                name: (target.untransformed, parts and parts.untransformed)
                for name, (target, parts) in self.longer_tails.items()
            },
        )

    @property
    def at_random(self) -> "Problem":
        """The problem with only the answers that no earlier answer chose."""
        return self if self.unchosen is None else self._without_chosen

    @cached_property
    def _without_chosen(self) -> "Problem":
        assert self.unchosen is not None
        pairs, lists = self.unchosen
        return replace(self, pairs=pairs, lists=lists, unchosen=None)

    @cached_property
    def quantile_map(self) -> QuantileMap:
        return QuantileMap(self.target)

    @property
    def target_df(self) -> float:
        """The degrees of freedom of the target's own design; zero if it has none."""
        parts = self.group_targets.targets if self.group_targets else []
        return sum(t.design.df for t in parts or [self.target] if t.design)

    @cached_property
    def weighted(self) -> bool:
        return bool(np.ptp(self.weights) * self.n_rows > 1e-9)

    @cached_property
    def contrasts(self) -> Pairs:
        """The rows that answers set against each other: directly, or by an anchor."""
        if self.anchors is None:
            return self.pairs
        return self.pairs.joined(self.anchors.contrasts(self.distinct_keys))

    @cached_property
    def compared(self) -> Array:
        """Mark the rows that are in some comparison."""
        return self.contrasts.row_totals(self.contrasts.count, self.n_rows) > 0

    @cached_property
    def heard_of(self) -> Array:
        """Mark the rows that are in some comparison, or gave an own answer."""
        return self.compared | (self.own is not None and self.own.bounds.answered)

    @property
    def has_target(self) -> bool:
        """Whether the target was given, and not estimated from own answers."""
        return self.own is None or self.own.has_target

    @property
    def n_answers(self) -> int:
        """The number of distinct pairs and of own answers."""
        n_own = self.own.bounds.answered.sum() if self.own else 0
        return len(self.contrasts) + int(n_own)

    def padded(self, of_rows: Array, value: float) -> Array:
        """Give each anchor a value too."""
        n_anchors = self.anchors.ranks.shape[1] if self.anchors else 0
        return np.r_[of_rows, np.full(n_anchors, value)]

    @cached_property
    def all_pairs(self) -> Pairs:
        """The answers about rows, and then those about a row and an anchor."""
        return self.pairs.joined(self.anchors.pairs) if self.anchors else self.pairs

    @property
    def all_lists(self) -> Lists:
        """All of those answers, by list."""
        if self.anchors:
            return self.anchors.lists
        return self.lists or Lists(self.pairs if len(self.pairs) else None)

    @cached_property
    def pair_weights(self) -> Array:
        """The weight of one answer in each pair. Over all answers they sum to one."""
        weights = np.ones(len(self.pairs))
        if self.weighted:
            weights = self.weights[self.pairs.first] * self.weights[self.pairs.second]
        return weights / (weights @ self.pairs.count)

    def _excess(self, observed: float, n_answers: float) -> float:
        """Return the part of a share of ties that is evidently beyond the target's."""
        target = self.target
        spread = (target.mass * target.tied - target.tie_share) ** 2
        sampled = target.mass * (self.weights @ self.weights) + target.mass_variance
        variance = 4 * spread @ sampled + observed * (1 - observed) / n_answers
        excess = observed - target.tie_share
        return excess if excess > max(_FEW_TIES, 3 * np.sqrt(variance)) else 0.0

    @cached_property
    def excess_ties(self) -> float:
        """That part, among the random answers."""
        problem = self.at_random
        shares = problem.pair_weights * problem.pairs.count
        observed = float(shares @ problem.pairs.tie_shares)
        return self._excess(observed, 1 / (shares @ shares + 1e-100))

    @cached_property
    def piled(self) -> bool:
        """Whether the ties in ranked lists are piles, and do not mean equality."""
        lists = self.unchosen[1] if self.unchosen else self.all_lists
        chains = lists.chains if lists else None
        if chains is None or chains.tie_share < _FEW_TIES:
            return False
        too_many = self._excess(chains.tie_share, chains.linked.sum()) > 0
        return too_many or are_unlike_equals(chains, self.target)

    @property
    def ties_are_equal(self) -> bool:
        return not (self.excess_ties or self.piled)

    @cached_property
    def row_keys(self) -> Array:
        """Pseudo-random numbers for the rows, which break ties between them.

        They are a hash of each row's leverage and of its neighbourhood in the graph of
        answers. So, unlike a seeded draw, they do not depend on the order of the rows
        or of the pairs, nor on the units of the features.
        """
        pairs, size = self.pairs, self.n_rows
        keys = np.sin(np.einsum("ij,ij->i", self.basis.q, self.basis.q))
        for _ in range(2):
            to_first = np.sqrt(pairs.count + pairs.wins + pairs.ties / 3)
            to_second = np.sqrt(pairs.count + pairs.losses + pairs.ties / 3)
            heard = np.bincount(pairs.first, to_first * (2 + keys[pairs.second]), size)
            heard += np.bincount(
                pairs.second, to_second * (2 + keys[pairs.first]), size
            )
            keys = np.sin(30 * (keys + np.sqrt(heard)))
        return keys

    @cached_property
    def shuffled(self) -> Array:
        """The rows in the order of those keys."""
        return np.argsort(self.row_keys, kind="stable")

    @property
    def distinct_keys(self) -> Array:
        """The same, but unrelated even for rows that are alike, such as with one dummy.

        Only the rows' order tells those apart, so it then has a slight effect.
        """
        keys, alike = np.unique(self.row_keys.round(6), return_inverse=True)
        order, place = np.argsort(alike, kind="stable"), np.empty(len(alike))
        place[order] = np.arange(len(alike)) - np.searchsorted(
            alike[order], alike[order]
        )
        return np.sin(1e3 * keys[alike] * (1 + place) + place**2)
