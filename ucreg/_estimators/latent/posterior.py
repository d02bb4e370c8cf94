"""Each row's distribution of the target, given the answers.

The posterior knows nothing of the estimand, or of how the rows were sampled. It is of
ranks, and the target's atoms turn those into values: raw ones in `draw`, and elsewhere
the left side's, which are tabulated on the same atoms.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from ..._data.factor import Factor
from ..._data.problem import Problem
from ..._data.quantile_map import QuantileMap
from ..._equations.base import Equation, Solution
from ..._equations.row_wise import Pointwise
from ..._numerics.normal import even_scores
from ..._typing import Array
from . import settled
from .cells import moments
from .marginals import Marginals, Transitions, transitions
from .solve import LatentFit

#: A smaller weight changes no digit.
_ROUNDING = 1e-17


@dataclass(frozen=True)
class Posterior:
    fit: LatentFit
    #: The problem as it was given. Its target may differ from the one that was fitted.
    observed: Problem

    @cached_property
    def problem(self) -> Problem:
        """The problem, with any shares of common values that the rows have revised."""
        state = self.fit.state
        if state.shares is None:
            return self.observed
        target = state.shares.revised(self.observed.target, state.prior.cells)
        return replace(self.observed, target=target)

    @cached_property
    def transitions(self) -> Transitions:
        return transitions(self.fit.state)

    @cached_property
    def marginals(self) -> Marginals:
        chances = self.transitions.carried(self.fit.state.posterior)
        return Marginals.of(chances, self.observed.weights)

    @cached_property
    def nearby(self) -> dict[str, "Posterior"]:
        """The posteriors with each uncertain parameter of the answers moved in turn."""
        return {name: replace(self, fit=fit) for name, fit in self.fit.nearby.items()}

    def moments(self) -> tuple[Array, Array]:
        """Return each row's posterior mean and variance of z."""
        state = self.fit.state
        mean, variance = state.moments
        return mean, variance + state.left_out * state.prior.unit**2

    @cached_property
    def _settled(self) -> float:
        """The weight of the order that the net wins give all rows."""
        everyone = Factor(
            np.zeros(self.observed.n_rows, np.intp), self.observed.weights
        )
        return float(settled.weights(self.fit, everyone)[0])

    @cached_property
    def _settled_in_groups(self) -> Array | float:
        """The weight of dealing each group's own values out by rank."""
        groups = self.observed.group_targets
        if groups is None or groups.values is None:
            return 0.0
        return settled.weights(self.fit, groups.factor)

    @cached_property
    def _wins(self) -> Array:
        return settled.net_wins(self.fit)

    def _towards_wins(self, ranks: Array) -> Array:
        """Move ranks towards those of the net wins, as far as the order is settled."""
        if self._settled < _ROUNDING:
            return ranks
        shares = np.bincount(self._wins, self.observed.weights)
        by_wins = (np.cumsum(shares) - shares / 2)[self._wins]
        return ranks + self._settled * (by_wins - ranks)

    def ranks(self, normal: Array) -> Array:
        """Return each row's quantiles at some normal scores, as ranks."""
        return self._towards_wins(self.marginals.ranks(normal))

    @cached_property
    def _mapped(self) -> Array:
        """Each row's expected target, under the pooled target or its group's own."""
        problem, groups = self.problem, self.problem.group_targets
        values = self.marginals.means(problem.quantile_map)
        if self._settled > _ROUNDING:
            shares = np.bincount(self._wins, problem.weights)
            by_wins = problem.quantile_map.means_of_levels(shares)[self._wins]
            values += self._settled * (by_wins - values)
        for rows, target in groups.own_shapes() if groups else ():
            values[rows] = self.marginals.among(rows).means(QuantileMap(target))
        return values

    @cached_property
    def stretch(self) -> Array:
        """The factor on each row's distance from its group's mean, if that is known.

        The model gives the n rows of a group independent residuals, whose own mean then
        varies too. That takes a part of the variance within groups, which the known
        mean gives back to the rows. If the mean is the population's, then the rows' own
        differs from it, and they show only 1 - 1/n of the variance about it.
        """
        problem, state = self.problem, self.fit.state
        groups = problem.group_targets
        assert groups is not None
        cells, factor = state.prior.cells, groups.factor
        values = problem.quantile_map.means_of_levels(cells.mass)
        values = (values - problem.target.mean) / problem.target.sd
        mean, before = moments(state.prior.chances, values)
        after = moments(state.posterior, values)[1]
        # Answers inside a group say nothing of that mean, unless they are about ties.
        shown = self.fit.answers.marked * (cells.mass @ (cells.tied * cells.in_heap))
        unshown = state.effects[0].inside * (1 - shown)
        of_mean = (after + unshown * (before - after)) / factor.counts[factor.codes]
        weights = problem.weights * groups.is_small[factor.codes]
        within = weights @ (before + factor.demeaned(mean) ** 2) + 1e-300
        square = 1 / max(1 - weights @ of_mean / within, 1e-3)
        if not problem.same_units:
            square *= factor.within_share
        return np.where(groups.is_small, np.sqrt(square), 1)[factor.codes]

    @cached_property
    def matched(self) -> Array:
        """Expected targets, such that a group's rows average to what is known of it."""
        groups = self.problem.group_targets
        if groups is None:
            return self._mapped
        factor = groups.factor
        values = self._mapped + (self.stretch - 1) * factor.demeaned(self._mapped)
        if not groups.raw:
            values += np.nan_to_num(groups.means - factor.means(values))[factor.codes]
        if groups.values is not None:
            exact = groups.dealt(self.fit.state.moments[0])[0]
            values += self._settled_in_groups * (exact - values)
        return values

    @cached_property
    def expected(self) -> Array:
        """Each row's expected target, if its group's mean may be another sample's."""
        problem, groups = self.problem, self.problem.group_targets
        if groups is None or problem.same_units:
            return self.matched
        inside = groups.factor.demeaned(self.matched)
        values = self.matched + (groups.within_scale - 1) * inside
        return values + groups.sampling_deviations(problem.basis.filled, values)

    def _even_scores(self, count: int) -> Array:
        return even_scores(count, self.fit.state.moments[0])

    def _points(self, count: int) -> Array:
        problem, groups = self.problem, self.problem.group_targets
        ranks = self.ranks(self._even_scores(count))
        values = problem.quantile_map.values_by_rank(ranks, problem.weights)
        if groups is None:
            return values
        left = groups.factor.within_share if problem.same_units else 1
        scale = self.stretch * np.sqrt(left) * (1 - self._settled_in_groups)
        values = self.expected + scale * (values - self._mapped)
        for rows, target in groups.own_shapes():
            own = QuantileMap(target)
            values[:, rows] = own.values_by_rank(ranks[:, rows], problem.weights[rows])
        return values

    @cached_property
    def _points_by_count(self) -> dict[int, Array]:
        return {}

    def values(self, count: int) -> Array:
        """Return `count` evenly spread values for each row, or with 0 their mean."""
        if count and count not in self._points_by_count:
            self._points_by_count[count] = self._points(count)
        return self._points_by_count[count] if count else self.expected

    def _on_atoms(self, count: int) -> Array:
        """Return points that are values of the target, however groups shifted them."""
        problem, groups = self.problem, self.problem.group_targets
        values, weights = self.values(count), problem.weights
        if groups is None:
            return values
        moved = problem.quantile_map.quantiles_by_rank(values, weights)
        for rows, target in groups.own_shapes(every=groups.values is not None):
            own = QuantileMap(target)
            moved[:, rows] = own.quantiles_by_rank(values[:, rows], weights[rows])
        return moved

    def values_for(self, equation: Equation) -> Array:
        """A step in a left side may lie at a heap, which must then stay in place."""
        if isinstance(equation.left, Pointwise):
            return self._on_atoms(equation.n_points)
        return self.values(equation.n_points)

    @cached_property
    def _solved(self) -> dict[int, tuple[Equation, Solution]]:
        return {}

    def solve(self, equation: Equation) -> Solution:
        key = id(equation)  # Keeping the equation keeps its id unique.
        if key not in self._solved:
            self._solved[key] = equation, equation.fit(self.values_for(equation))
        return self._solved[key][1]

    def own_values_at(self, normal: Array) -> Array | None:
        """Deal each group's own raw values out by rank, if the study holds them."""
        groups = self.problem.group_targets
        if groups is None or groups.values is None:
            return None
        ranks = self.ranks(normal * (1 - self._settled_in_groups))
        return np.array([groups.dealt(own)[1] for own in ranks])

    def draw(self, rng: np.random.Generator) -> Array:
        """Draw a proper imputation of every row's raw target (Rubin, 1987).

        The model's parameters are drawn first, then the targets' sampling error, and
        then the rows, each from its own marginal posterior.
        """
        problem, groups = self.observed, self.observed.group_targets
        if groups is not None and not problem.same_units:
            problem = replace(problem, group_targets=(groups := groups.redrawn(rng)))
        drawn = Posterior(self.fit.redrawn(rng, problem=problem), problem)
        state, normal = drawn.fit.state, rng.standard_normal(problem.n_rows)
        if (own := drawn.own_values_at(normal[None])) is not None:
            return own[0]
        if groups is not None and problem.same_units:  # Their averages are known.
            normal -= (groups.has_mean * groups.factor.means(normal))[
                groups.factor.codes
            ]
        fitted = Marginals.of(state.posterior, problem.weights)
        ranks = drawn._towards_wins(fitted.ranks(normal)).clip(1e-12, 1 - 1e-12)
        places = special.ndtri(ranks) * np.sqrt(state.prior.variance)
        places += sum(effects.draw(rng) for effects in state.effects)
        target = drawn.problem.target
        target = target if problem.same_units else target.redrawn(rng)
        values = QuantileMap(target).raw.quantiles_by_rank(places, problem.weights)
        for rows, target in groups.own_shapes() if groups else ():
            raw = QuantileMap(target).raw
            values[rows] = raw.quantiles_by_rank(places[rows], problem.weights[rows])
        return values
