"""The latent index x'g: its columns, its penalty, and its value for new rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._data.margins import Margins
from ..._data.problem import Problem
from ..._estimands.response import MeanModel, Response
from ..._numerics.gram import Gram
from ..._numerics.matrices import whiten
from ..._typing import Array
from .effects import GroupEffects, needs_random_effects

#: The prior precision of each whitened coefficient near zero: half of one row's worth.
_PRIOR_PRECISION = 0.5
#: The conditional mean is tabulated this many sd of e beyond the rows' own index.
_CURVE_REACH = 3
#: Enough points, and cells of the target, that interpolation adds no visible error.
_CURVE_POINTS, _CURVE_CELLS = 401, 1000


def _feature_columns(problem: Problem) -> Array:
    """Give the columns of the index that a new row would also have."""
    extra = problem.index_columns
    return problem.basis.q if extra is None else np.hstack([problem.basis.q, extra])


def _with_weights(x: Array, weights: Array) -> Array:
    """Add the rows' weights, which sampling on the target makes evidence about it.

    The products make the weighted residuals balance, as the weighted regression needs.
    """
    standard = np.column_stack([np.log(weights), weights])
    standard = (standard - standard.mean(axis=0)) / standard.std(axis=0)
    return whiten(np.hstack([x, standard, x * standard[:, 1:]]))[0]


@dataclass(frozen=True)
class Index:
    """Whitened columns x, and their coefficients g in standard deviations of e."""

    x: Array
    coef: Array
    effects: GroupEffects | None = None
    #: A stated share of the variance of z that lies between the effects' groups.
    between_share: float | None = None

    @classmethod
    def of(cls, problem: Problem, has_levels: bool) -> "Index":
        x, strata, share = (
            _feature_columns(problem),
            problem.strata,
            problem.between_share,
        )
        factor = problem.grouping if needs_random_effects(problem, has_levels) else None
        if factor is not None and share is None and not problem.absorbed:
            # The groups' mean features let effects be related to them (Mundlak, 1978).
            x = np.hstack([x, factor.means(x)[factor.codes]])
        elif factor is None and strata is not None:
            x = strata.factor.demeaned(x)  # The groups' means give all the rest.
            factor = strata.factor if has_levels else None
        x = whiten(x)[0]
        if problem.weighted:
            x = _with_weights(x, problem.weights)
        effects = None if factor is None else GroupEffects.of(factor)
        return cls(x, np.zeros(x.shape[1]), effects, share and sum(share) / 2)

    @cached_property
    def value(self) -> Array:
        """Each row's x'g, with its group's effect."""
        linear, effects = self.x @ self.coef, self.effects
        return (
            linear if effects is None else linear + effects.value[effects.factor.codes]
        )

    @property
    def latent_variance(self) -> float:
        """The variance of z."""
        return float(self.at_variance(self.coef))

    def at_variance(self, coef: Array) -> Array:
        """Give the variance that z would have, for coefficients in each row."""
        between = 0 if self.effects is None else self.effects.prior_variance
        return np.asarray(1 + between + np.sum(coef**2, axis=-1))

    def stated_effect_variance(self) -> float:
        """Give the effects' variance that makes up `between_share`."""
        assert self.effects is not None and self.between_share is not None
        within = 1 + self.effects.factor.within_variance(self.x @ self.coef)
        return within / (1 - self.between_share) - 1 - float(self.coef @ self.coef)

    @property
    def penalty(self) -> Array:
        """The precision matrix of a weak prior on g, which keeps separated data finite.

        It falls as g grows, as that of Student's t does, so that it does not hold
        back an index that really explains nearly everything.
        """
        size = len(self.coef)
        heavy_tail = 1 + float(self.coef @ self.coef) / (2 * size + 2)
        return _PRIOR_PRECISION / heavy_tail * np.eye(size)


def mean_model(problem: Problem, mean: Array, variance: Array) -> MeanModel:
    """Give E h(x'g + e) for new rows, from the posterior moments of the rows' z.

    New rows have no survey weight, so g is refitted on the features alone.
    """
    x, centre, rotation = whiten(_feature_columns(problem))
    shares, columns = problem.shares, np.column_stack([np.ones(len(x)), x])
    coef = Gram(columns).least_squares(shares[None], (shares * mean)[None])[0]
    residual_sd = np.sqrt(shares @ ((mean - columns @ coef) ** 2 + variance))
    slopes, index = rotation @ coef[1:] / residual_sd, x @ coef[1:] / residual_sd
    grid = np.linspace(
        np.floor(index.min()) - _CURVE_REACH,
        np.ceil(index.max()) + _CURVE_REACH,
        _CURVE_POINTS,
    )
    # The grid's points have no share, so they read h off without shaping it.
    both, weights = np.r_[grid, index], np.r_[0 * grid, shares]
    margins = Margins(problem.target.coarse(_CURVE_CELLS))
    curve = margins.means_of_normals(both, np.ones(len(both)), weights)[: len(grid)]
    n_terms = len(problem.basis.r)
    return MeanModel(
        np.r_[problem.basis.to_params(slopes[:n_terms]), slopes[n_terms:]],
        -float(centre @ slopes),
        Response("table", np.array([grid, np.maximum.accumulate(curve)])),
    )
