"""Sort a study's answers into factors, and say which parameters they have."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from ...._data.lists import Chains, Lists
from ...._data.piles import are_by_value, in_piles
from ...._data.problem import Problem
from ...._numerics.chunks import table_type
from ...._typing import Array
from ..cells import Cells
from ..given import Given
from ..parameters import PARAMETERS, Values
from .blurs import AcrossGroups, Looks, SharedNoise
from .cuts import Cuts, CutsByValue
from .lists import ChainFactor
from .network import Factor, Network
from .own import log_likelihood
from .pairs import pair_factors
from .piles import PileFactor
from .votes import Votes, either

#: A longer list is dealt out into hands of at most so many rows, and chains are solved
#: about so many looks at a time. Both bound the memory of their passes.
_LONGEST_CHAIN, _CHAIN_LOOKS = 100, 8192
#: The same for lists in piles, whose steps could not tell longer ones' cuts apart.
_LONGEST_PILED, _PILED_LOOKS = 50, 512
#: With fewer ties than this part of those that the target implies, lists hide some.
_ALL_MARKED = 0.8


def _in_chunks(chains: Chains, n_looks: int) -> list[Chains]:
    chunk = (np.arange(len(chains.rows)) - chains.depth) // n_looks
    return [chains.at(chunk == number) for number in np.unique(chunk)]


@dataclass(frozen=True)
class Answers:
    """The answers, with what can be measured of them before any fit."""

    problem: Problem
    given: Given
    lists: Lists
    votes: Votes

    @classmethod
    def of(cls, problem: Problem, given: Given) -> "Answers":
        """With no noise, every plain answer stands by itself, in whatever list."""
        lists = problem.all_lists
        plain = not (problem.piled or problem.anchors or lists.have_order)
        if plain and given.noise == 0:
            lists = replace(problem, lists=None).all_lists
        votes = Votes.of(lists.singles, problem.target.tie_share, given.error_rate)
        return cls(problem, given, lists, votes)

    @property
    def can_slip(self) -> float:
        """The share of the answers that are in no ranked list."""
        return self.lists.n_unranked / max(self.lists.n_answers, 1)

    def error_rate(self, rate: Array | float) -> Array:
        """Return the share of all answers that are reversed, at a shared `rate`."""
        return self.can_slip * either(rate, self.votes.slips)

    @property
    def marked(self) -> float:
        """The ties among the answers, as a part of those that the target implies."""
        observed = self.problem.at_random.all_pairs.tie_shares.mean()
        return float(min(observed / (self.problem.target.tie_share + 1e-12), 1))

    @property
    def unidentified(self) -> tuple[str, ...]:
        """The parameters that only the prior's functional form could show.

        If no row is seen twice, the noise of a look acts as the row's own residual
        does.
        """
        singles, lists = self.lists.singles, (self.lists.chains, self.lists.graphs)
        rows = [] if singles is None else [singles.first, singles.second]
        rows += [kind.rows for kind in lists if kind is not None]
        if self.problem.own is not None:
            rows.append(np.flatnonzero(self.problem.own.bounds.answered))
        n_looks = np.bincount(np.concatenate(rows))[: self.problem.n_rows]
        return ("noise",) if n_looks.max() == 1 else ()

    def start(self, cells: Cells) -> tuple[Values, tuple[str, ...]]:
        """Return the parameters' first values, and the names of those to estimate."""
        given, excess = self.given, self.problem.excess_ties
        has_ties = any(pairs.ties.any() for pairs in self.lists.unranked)
        sees_latent = given.noise != 0 or self.problem.anchors is not None
        is_free = {
            "rate": given.error_rate is None and self.can_slip > 0,
            "noise": given.noise is None,
            "detail": sees_latent and cells.in_heap.any(),
            "margin": has_ties and excess > 0,
            "order": self.lists.have_order,
            "unmarked": has_ties,
            "stray": has_ties,
        }
        values = {k: p.start * is_free.get(k, 0) for k, p in PARAMETERS.items()}
        if given.error_rate is not None:
            values["rate"] = max(self.votes.shared(given.error_rate), 0)
        if given.noise is not None:
            values["noise"] = given.noise**2 / (1 + given.noise**2)
        if has_ties:
            values["unmarked"] = max(values["unmarked"], 1 - self.marked)
        margin = np.sqrt(2) * special.ndtri((1 + excess) / 2)
        values["margin"] = float(has_ties * margin / (1 + margin))
        return values, tuple(name for name, free in is_free.items() if free)

    @cached_property
    def _keys(self) -> Array:
        return self.problem.padded(self.problem.row_keys, 0)

    def _pile_factors(self, chains: Chains) -> list[Factor]:
        hands = chains.dealt(_LONGEST_PILED, self._keys)
        weights = self.problem.padded(self.problem.weights, 1 / self.problem.n_rows)
        cuts = CutsByValue(hands, weights) if are_by_value(hands) else Cuts()
        parts = _in_chunks(hands, _PILED_LOOKS)
        return [Looks(PileFactor(part, cuts), part.rows) for part in parts]

    def _chain_factors(self, chains: Chains) -> list[Factor]:
        """A list reports all of its ties, unless it has none and many are missing."""
        owner = chains.owner
        n_ties = np.bincount(owner[:-1], chains.tied, owner[-1] + 1)[owner]
        strict = (n_ties == 0) & (self.marked < _ALL_MARKED or not self.lists.have_ties)
        factors: list[Factor] = []
        for kind in np.unique(strict):
            own = chains.at(strict == kind).dealt(_LONGEST_CHAIN, self._keys)
            parts = _in_chunks(own, _CHAIN_LOOKS)
            factors += [Looks(ChainFactor(part, kind), part.rows) for part in parts]
        return factors

    def _factors(self, lists: Lists, cells: Cells) -> list[Factor]:
        factors: list[Factor] = []
        if (singles := lists.singles) is not None:
            assert self.lists.singles is not None
            strict = not self.lists.singles.ties.any()
            factors += pair_factors(
                singles, self.votes.outvoted(singles), strict, False
            )
        if (graphs := lists.graphs) is not None:
            outvoted = Votes().outvoted(graphs.pairs)
            inner = pair_factors(graphs.pairs, outvoted, not self.lists.have_ties, True)
            looks = self._network(inner, cells, len(graphs.rows))
            factors.append(Looks(looks, graphs.rows))
        if lists.chains is not None:
            chains = lists.chains.with_ties_by(self._keys)
            piled = in_piles(chains) & self.problem.piled
            for kind in np.unique(piled):
                make = self._pile_factors if kind else self._chain_factors
                factors += make(chains.at(piled == kind))
        return factors

    def _network(
        self, factors: list[Factor], cells: Cells, size: int, own: Array | None = None
    ) -> Network:
        anchors = np.zeros((0, len(cells)))
        if self.problem.anchors:  # Raters share no error about these.
            scores = special.ndtri(self.problem.anchors.ranks.clip(1e-9, 1 - 1e-9))
            scores = scores.clip(*cells.scores[[0, -1]])
            anchors = cells.around(scores / np.hypot(1, self.given.shared_noise))
        anchors = anchors.astype(table_type(self.problem.n_rows))
        return Network(factors, size, anchors, own)

    def network(
        self, cells: Cells, groups: Array | None
    ) -> tuple[Network, AcrossGroups | None]:
        """Return the network, and its part that spans any uncertain `groups`."""
        n_rows, inside, across = self.problem.n_rows, self.lists, None
        if groups is not None:
            inside, spanning = self.lists.split(self.problem.padded(groups, -1))
            if factors := self._factors(spanning, cells):
                across = AcrossGroups(self._network(factors, cells, n_rows))
        factors = self._factors(inside, cells) + ([across] if across else [])
        if self.given.shared_noise:
            by_raters = self._network(factors, cells, n_rows)
            factors = [SharedNoise(by_raters, self.given.shared_noise)]
        own, target = self.problem.own, self.problem.target
        logs = log_likelihood(own.bounds, own.ranks_in(target), cells) if own else None
        return self._network(factors, cells, n_rows, logs), across
