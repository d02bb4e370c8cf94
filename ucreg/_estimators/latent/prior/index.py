"""The latent index x'g: its columns and their penalties."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...._data.factor import Factor
from ...._data.problem import Problem
from ...._equations.curves import Curves
from ...._numerics.matrices import whiten
from ...._typing import Array
from .effects import GroupEffects, needs_random_effects
from .shape import Shape
from .shape_terms import Terms
from .tilts import Tilts

#: The prior precision of each whitened coefficient near zero: half of one row's worth.
_PRIOR_PRECISION = 0.5
#: With this many terms, and fewer answers than this for each, they need a real penalty.
_MANY_TERMS, _ANSWERS_PER_TERM = 10, 10
#: A direction of the curves with less prior variance than this is rounding.
_NO_VARIANCE = 1e-9


class Choice(NamedTuple):
    """The curves that an index kept, each with a prior variance of one."""

    curves: Curves
    #: The degrees of freedom that each of their blocks uses.
    df: Array


def column_values(problem: Problem, rows: Array | slice) -> Array:
    """Return some rows of the design, beside those of the index formula."""
    own, extra = problem.basis.filled[rows] @ problem.basis.r, problem.index_columns
    return own if extra is None else np.hstack([own, extra[rows]])


def feature_columns(problem: Problem) -> Array:
    """Return the columns of the index that a new row would also have."""
    own, extra = problem.basis.filled, problem.index_columns
    return own if extra is None else np.hstack([own, extra])


def _all_columns(problem: Problem) -> Array:
    """Add those of the rows that are not regressed on, which have their own slopes."""
    own, outside = feature_columns(problem), problem.outside_columns
    return own if outside is None else np.hstack([own, outside])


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
    #: The groups whose means have been taken out of the columns.
    within: Factor | None = None
    #: An estimated prior precision for the linear terms, where they are many.
    ridge: float | None = None
    #: Any curves, which are the last columns, and those columns' prior precisions.
    choice: Choice | None = None
    curve_penalty: Array = field(default_factory=lambda: np.zeros(0))
    #: The distribution of e, unless it is standard normal.
    shape: Shape | None = None
    #: What groups' means have added to each row.
    offset: Array | float = 0.0

    @classmethod
    def of(cls, problem: Problem, has_levels: bool, auto: bool) -> "Index":
        x, share = _all_columns(problem), problem.between_share
        groups = problem.group_targets
        factor = problem.grouping if needs_random_effects(problem, has_levels) else None
        within = None
        if factor is not None and share is None and not problem.absorbed:
            # The groups' mean features let effects be related to them (Mundlak, 1978).
            x = np.hstack([x, factor.means(x)[factor.codes]])
        elif factor is None and groups is not None:
            within = groups.factor
            x = within.demeaned(x)  # The groups' means give all the rest.
            factor = groups.factor if has_levels else None
        x = whiten(x)[0]
        if problem.weighted:
            x = _with_weights(x, problem.weights)
        effects = None if factor is None else GroupEffects.of(factor)
        size = x.shape[1]
        many = size >= max(_MANY_TERMS, len(problem.pairs) / _ANSWERS_PER_TERM)
        ridge = float(size) if auto and many else None  # As if x'g had e's variance.
        return cls(x, np.zeros(size), effects, share and sum(share) / 2, within, ridge)

    def with_curves(self, problem: Problem, choice: Choice) -> "Index":
        """Add the curves, turned so that they are white and their penalty diagonal."""
        curves, n_rows = choice.curves, len(self.x)
        columns = curves(column_values(problem, slice(None))[:, curves.columns])
        columns = self.within.demeaned(columns) if self.within else columns
        columns -= columns.mean(axis=0) + self.x @ (self.x.T @ columns / n_rows)
        variances, axes = np.linalg.eigh(columns.T @ columns / n_rows)
        kept = variances > _NO_VARIANCE
        white = (axes[:, kept] / np.sqrt(variances[kept])).T @ columns.T
        x = np.vstack([self.x.T, white]).T
        return replace(
            self,
            x=x,
            coef=np.zeros(x.shape[1]),
            choice=choice,
            curve_penalty=1 / variances[kept],
        )

    def with_shape(self, problem: Problem) -> "Index":
        """Let e's distribution depend on the features, and on the index as it is."""
        features = _all_columns(problem)
        if problem.weighted:
            features = np.column_stack([features, np.log(problem.weights)])
        # A function of an index that was fitted closely to these residuals would fit
        # them again. That rules out group effects, and an index of many terms.
        linear = self.x @ self.coef
        usable = linear * (self.ridge is None)
        domains = features[:, :0] if problem.domains is None else problem.domains
        terms = Terms.of(
            self.x, self.coef, np.diag(self.penalty), usable, features, domains
        )
        return replace(self, shape=Shape.normal(Tilts.of(linear), terms))

    def moved(self, change: Array) -> "Index":
        """Add a change to the parameters: to g, or else to those of the shape."""
        if self.shape is None:
            return replace(self, coef=self.coef + change)
        return replace(self, shape=replace(self.shape, coef=self.shape.coef + change))

    @property
    def parameter_penalty(self) -> Array:
        """The prior precision of each parameter: of g, or of the shape, g's first."""
        return np.diag(self.penalty) if self.shape is None else self.shape.terms.penalty

    @property
    def prior_errors(self) -> Array:
        """Independent errors, in rows, that the prior adds to the parameters' scores.

        One is that of an estimated penalty on g. A variance that rests on d degrees of
        freedom has a log with variance 2 / d.
        """
        df = self.choice.df[self.choice.df > 0].mean() if self.choice else _MANY_TERMS
        linear = np.full(len(self.coef) - len(self.curve_penalty), self.ridge or 0.0)
        own = np.sqrt(2 / max(df, 1)) * np.r_[linear, self.curve_penalty] * self.coef
        widening = self.shape.terms.widening if self.shape else 1
        errors = np.diag(np.sqrt(self.parameter_penalty * widening))
        return np.vstack([errors, np.pad(own, (0, len(errors) - len(own)))])

    @property
    def mean(self) -> Array:
        """Each row's prior mean of z."""
        return self.value + self.shape.moments[0] if self.shape else self.value

    @property
    def variance(self) -> Array | float:
        return self.shape.moments[1] if self.shape else 1.0

    @cached_property
    def value(self) -> Array:
        """Each row's x'g, with its group's effect."""
        linear, effects = self.x @ self.coef + self.offset, self.effects
        return (
            linear if effects is None else linear + effects.value[effects.factor.codes]
        )

    @property
    def latent_variance(self) -> float:
        """The variance of z."""
        between = 0 if self.effects is None else self.effects.prior_variance
        return float(1 + between + self.coef @ self.coef)

    def stated_effect_variance(self) -> float:
        """Return the effects' variance that makes up `between_share`."""
        assert self.effects is not None and self.between_share is not None
        within = 1 + self.effects.factor.within_variance(self.x @ self.coef)
        return within / (1 - self.between_share) - 1 - float(self.coef @ self.coef)

    @property
    def penalty(self) -> Array:
        """The diagonal precision matrix of the prior on g.

        That of the linear terms is weak, and only keeps separated data finite. It falls
        as g grows, as that of Student's t does, so that it does not hold back an index
        that really explains nearly everything.
        """
        size = len(self.coef) - len(self.curve_penalty)
        heavy_tail = 1 + float(self.coef[:size] @ self.coef[:size]) / (2 * size + 2)
        linear = max(self.ridge or 0, _PRIOR_PRECISION / heavy_tail)
        return np.diag(np.r_[np.full(size, linear), self.curve_penalty])
