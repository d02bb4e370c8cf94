"""Each row's distribution of the target, given the answers.

The posterior knows nothing of the estimand, or of how the rows were sampled. It is of
ranks, and the target's atoms turn those into values: raw ones in `draw`, and elsewhere
the left side's, which are tabulated on the same atoms.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..._data.group_targets import GroupTargets
from ..._data.problem import Problem
from ..._data.quantile_map import QuantileMap
from ..._equations.base import Equation, Solution
from ..._equations.row_wise import Pointwise
from ..._numerics.normal import even_scores
from ..._typing import Array
from .engines.base import Moments
from .engines.shaped_ep import ShapedPropagation
from .given import Given
from .imputation import settled, shared_noise
from .imputation.beliefs import Beliefs, Chances, Normals
from .imputation.placing import Placement, place
from .solve import LatentFit, solve

#: A model keeps this many fits: its own, and those of its checks or of a stated range.
_KEPT_FITS = 4


@dataclass(frozen=True)
class Posterior:
    fit: LatentFit
    #: The problem as it was given. Its target may differ from the one that was fitted.
    observed: Problem

    @cached_property
    def problem(self) -> Problem:
        """The problem, with any shares of a tied target that the rows have revised."""
        levels = self.fit.final.level_beliefs()
        if levels is None or levels.levels.sampled is None:
            return self.observed
        return replace(
            self.observed, target=levels.levels.revised(self.observed.target)
        )

    @cached_property
    def _narrowing(self) -> float:
        return settled.narrowing(self.fit)

    @cached_property
    def seen(self) -> Beliefs:
        """The engine's beliefs, which are about what raters saw."""
        engine = self.fit.final
        if (levels := engine.level_beliefs()) is not None:
            return Chances(levels.chance)
        mean, variance = engine.moments()
        normal = Normals(mean[None], self._narrowing * np.sqrt(variance)[None])
        if isinstance(engine, ShapedPropagation):
            return normal.warped(engine.node_chances())
        return normal

    @cached_property
    def within_groups(self) -> Beliefs:
        """The beliefs that order the rows of one group, whose position cancels."""
        if self.fit.given.shared_noise:
            return shared_noise.without_shared_noise(self.fit, self.seen)
        return self.seen

    @cached_property
    def placement(self) -> Placement | None:
        """The groups' positions. The ordinal engine finds those as it sweeps."""
        if isinstance(self.within_groups, Chances):
            return None
        narrowing = 1.0 if self.fit.given.shared_noise else self._narrowing
        return place(self.problem, self.within_groups, self.fit.final.index, narrowing)

    @property
    def beliefs(self) -> Beliefs:
        return self.placement.beliefs if self.placement else self.within_groups

    @property
    def converged(self) -> bool:
        return self.fit.all_converged and (
            not self.placement or self.placement.converged
        )

    def moments(self) -> Moments:
        """Return each row's posterior mean and variance of z."""
        mean, variance = shared_noise.moments(self.fit)
        if self.placement is None:
            return Moments(mean, variance)
        shared = sum(of_groups[f.codes] for f, of_groups in self.placement.shared)
        return Moments(mean + self.placement.shift, variance + shared)

    @cached_property
    def _mapped(self) -> Array:
        """Each row's expected target, under the pooled target or its group's own."""
        problem, groups = self.problem, self.problem.group_targets
        values = self.beliefs.through(problem.quantile_map, problem.weights)
        if isinstance(self.beliefs, Chances):
            values = settled.towards_ranks(self.fit, problem, values)
        for rows, target in groups.own_shapes() if groups else ():
            own = self.beliefs.of(rows)
            values[rows] = own.through(QuantileMap(target), problem.weights[rows])
        return values

    def _settled_in(self, groups: GroupTargets) -> Array | float:
        """Return the weight of dealing each group's own values out by rank."""
        if groups.values is None:
            return 0.0
        return settled.within_groups(self.fit, groups.factor)

    @cached_property
    def matched(self) -> Array:
        """Expected targets, such that a group's rows average to what is known of it."""
        groups = self.problem.group_targets
        if groups is None:
            return self._mapped
        factor, values = groups.factor, self._mapped
        if not groups.raw:
            gaps = np.nan_to_num(groups.means - factor.means(values))
            values = values + gaps[factor.codes]
        if groups.values is not None:
            exact = groups.dealt(shared_noise.moments(self.fit).mean)[0]
            values = values + self._settled_in(groups) * (exact - values)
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

    def _points(self, count: int) -> Array:
        problem, groups = self.problem, self.problem.group_targets
        normal, weights = even_scores(count, self.moments().mean), problem.weights
        values = problem.quantile_map.values_by_rank(
            self.beliefs.places(normal), weights
        )
        if groups is None:
            return values
        values = self.expected + (1 - self._settled_in(groups)) * (
            values - self._mapped
        )
        places = self.within_groups.places(normal)
        for rows, target in groups.own_shapes():
            own = QuantileMap(target)
            values[:, rows] = own.values_by_rank(places[:, rows], weights[rows])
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
        if (
            id(equation) not in self._solved
        ):  # Keeping the equation keeps its id unique.
            solution = equation.fit(self.values_for(equation))
            self._solved[id(equation)] = equation, solution
        return self._solved[id(equation)][1]

    @cached_property
    def normal(self) -> "Posterior":
        """The posterior under normal residuals, of which `nearby` holds variations."""
        is_normal = self.fit.given.shape == "normal"
        return self if is_normal else Posterior(self.fit.normal, self.observed)

    @cached_property
    def nearby(self) -> dict[int, "Posterior"]:
        """That posterior with each estimated parameter of the answers moved in turn."""
        return {k: Posterior(fit, self.observed) for k, fit in self.fit.nearby.items()}

    def own_values_at(self, normal: Array) -> Array | None:
        """Deal each group's own raw values out by rank, if the study holds them."""
        groups = self.problem.group_targets
        if groups is None or groups.values is None:
            return None
        places = self.within_groups.places(normal * (1 - self._settled_in(groups)))
        return np.array([groups.dealt(place)[1] for place in places])

    def draw(self, rng: np.random.Generator) -> Array:
        """Draw a proper imputation of every row's raw target (Rubin, 1987).

        The model's parameters are drawn first, then the targets' sampling error, and
        then the rows, each from its own marginal posterior.
        """
        problem, groups = self.observed, self.observed.group_targets
        if groups is not None and not problem.same_units:
            groups = groups.redrawn(rng)
        drawn = Posterior(self.fit.redrawn(rng), replace(problem, group_targets=groups))
        normal = rng.standard_normal(problem.n_rows)
        if (own := drawn.own_values_at(normal[None])) is not None:
            return own[0]
        if groups is not None and problem.same_units:  # Their averages are known.
            normal -= (groups.has_mean * groups.factor.means(normal))[
                groups.factor.codes
            ]
        places = drawn.within_groups.places(normal)
        if drawn.placement is not None:
            places += drawn.placement.shift
            for factor, variance in drawn.placement.shared:
                places += rng.normal(0, np.sqrt(variance))[factor.codes]
        target = drawn.problem.target
        target = target if problem.same_units else target.redrawn(rng)
        values = QuantileMap(target).raw.quantiles_by_rank(places, problem.weights)
        for rows, target in groups.own_shapes() if groups else ():
            raw = QuantileMap(target).raw
            values[rows] = raw.quantiles_by_rank(places[rows], problem.weights[rows])
        return values


@dataclass
class Posteriors:
    """One model's latent fits, so that all of its equations and checks share them."""

    _fits: dict[tuple, LatentFit] = field(default_factory=dict)

    def __call__(self, problem: Problem, given: Given) -> Posterior:
        columns = problem.index_columns
        key = (
            given,
            problem.between_share,
            None if columns is None else columns.tobytes(),
        )
        fit = self._fits.get(key) or solve(problem, given)
        shared_noise.require_room(fit)
        self._fits = dict([*self._fits.items(), (key, fit)][-_KEPT_FITS:])
        return Posterior(fit, problem)

    def __reduce__(self) -> tuple[type, tuple]:
        """Pickle none of them, as they tell much of each row's target."""
        return Posteriors, ()
