"""Let the rows' own answers overrule the raters, as far as the two disagree.

The *cautious* fit c has only the own answers as evidence. What the comparisons and the
groups' targets say of a row is one more feature, so no bias in them can bias it. The
*joint* fit u takes the comparisons as unbiased answers too, and is the more precise.

If the raters are right, u - c has the covariance D = C - U of the two fits' distances
from the linked fit (Hausman, 1978). Before any answer they are as likely to be right as
to have the bias of `corrected`. The *trust* is the posterior mean weight of u, and the
estimate and its variance are those of the mixture of the two fits.

Raters who contradict the own answers too often, or in favour of some features, get no
trust. That is the only check if those answers are coarse, as when they tell only who is
in the tails. The cautious fit is then an extrapolation, and no standard for the other.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._data.problem import Problem
from .._equations import Equation
from .._numerics.matrices import clipped, gram
from .._typing import Array
from .._variance.designs import SamplingDesign
from .._variance.influence import Influence
from .._variance.sandwich import Sandwich
from .base import Estimate
from .corrected import BIAS_SCALES, mean_precision
from .latent.cells import moments
from .latent.contradictions import contradictions_pvalue
from .latent.given import Given
from .latent.linearised.influence import influence
from .latent.method import estimate_of, settings_of
from .latent.posterior import Posterior
from .latent.posteriors import Posteriors

#: D is a difference of two estimates, and is taken as at least this part of C.
_LEAST_GAIN = 0.25
#: Raters must explain this part of what the own answers leave unknown, to be a feature.
#: Less would gain under a twentieth in error, and may cost as much through misfit.
_LEAST_HELP = 0.1
#: A fit with less weight than this is left out.
_SLIGHT = 0.005
#: The level of the test of the raters' contradictions.
_LEVEL = 1e-3


def _mixed(
    first: Influence, second: Influence, weight: float, sampling: SamplingDesign
) -> Influence:
    """Return an influence with their mean variance; `weight` is the second's."""
    parts = (1 - weight, first), (weight, second)
    gaps = second.rows - first.rows
    dependence = sum(share * part.dependence for share, part in parts)
    census = None
    if first.in_a_census is not None and second.in_a_census is not None:
        census = (1 - weight) * first.in_a_census + weight * second.in_a_census
    others = {
        f"{name} {number}": np.sqrt(share) * effects
        for number, (share, part) in enumerate(parts)
        for name, effects in part.others.items()
    }
    return replace(
        first,
        rows=first.rows + weight * gaps,
        dependence=dependence + weight * (1 - weight) * gram(sampling.deviations(gaps)),
        others=others,
        in_a_census=census,
    )


@dataclass(frozen=True)
class TwoFits:
    problem: Problem
    given: Given
    posteriors: Posteriors

    def _of_groups(self) -> list[Array]:
        """Return what the groups' means and any absorbed effects say of each row."""
        problem, groups = self.problem, self.problem.group_targets
        columns = [] if problem.unswept is None else list(problem.unswept.T)
        if groups is not None:
            means = np.where(groups.has_mean, groups.means, np.nanmean(groups.means))
            ranks = np.searchsorted(np.sort(means), means)
            columns += [part[groups.factor.codes] for part in (means, ranks)]
        return columns

    def _of_raters(self) -> list[Array]:
        """Return where the comparisons alone place each row, how surely, and its group.

        They say least of those whom raters most favour. Without the second column, that
        would bring their bias back in.
        """
        by_raters = self.posteriors(replace(self.problem, own=None), self.given)
        (mean, variance), groups = by_raters.moments(), self.problem.grouping
        of_group = [groups.means(mean)[groups.codes]] if groups else []
        return [mean, np.sqrt(variance), *of_group]

    def _by_own_answers(self, features: list[Array]) -> Posterior:
        alone = replace(
            self.problem.with_outside(features),
            pairs=self.problem.pairs.at(slice(0)),
            lists=None,
            unchosen=None,
            anchors=None,
            group_targets=None,
            grouping=None,
            between_share=None,
        )
        given = replace(self.given, error_rate=0.0, noise=0.0, shared_noise=0.0)
        return self.posteriors(alone, given)

    @cached_property
    def without_raters(self) -> Posterior:
        return self._by_own_answers(self._of_groups())

    @cached_property
    def cautious(self) -> Posterior:
        if not len(self.problem.contrasts):
            return self.without_raters
        helped = self._by_own_answers(self._of_groups() + self._of_raters())
        before, after = (
            moments(state.posterior, state.prior.cells.level_scores)[1].mean()
            for state in (self.without_raters.fit.state, helped.fit.state)
        )
        return helped if after < (1 - _LEAST_HELP) * before else self.without_raters

    @cached_property
    def joint(self) -> Posterior:
        return self.posteriors(self.problem, self.given)

    @property
    def joinable(self) -> bool:
        """Groups' effects blur the cells, which could then not stand for amounts."""
        problem = self.problem
        random = problem.own is not None and problem.own.joinable
        return random and len(problem.contrasts) > 0 and problem.grouping is None

    def trust(self, equation: Equation, sampling: SamplingDesign | None) -> float:
        """Return the weight that the joint fit earns; none if no design is given."""
        problem, slopes = self.problem, equation.basis.slopes()
        assert problem.own is not None
        if not (sampling and self.joinable):
            return 0.0
        if problem.own.fixed.all() or not self.joint.fit.converged:
            return 0.0
        if contradictions_pvalue(self.joint.fit) < _LEVEL:
            return 0.0
        if problem.own.are_coarse or not len(slopes):
            return float(problem.own.are_coarse)
        found, errors = [], []
        for posterior in self.cautious, self.joint:
            coef = posterior.solve(equation).coef
            own = influence(posterior, equation, coef, sampling, given_rows=True)
            found.append(slopes @ coef)
            errors.append(slopes @ Sandwich.of(own, sampling).covariance @ slopes.T)
        errors[0] += np.eye(len(slopes)) * (1e-8 * errors[0].trace() + 1e-100)
        gained = clipped(errors[0] - errors[1], errors[0], _LEAST_GAIN, 1)
        scales = np.r_[0 * BIAS_SCALES, BIAS_SCALES]
        precision = mean_precision(
            found[1], found[0], gained, errors[0].trace(), scales
        )
        weight = float(np.trace(gained @ precision)) / len(slopes)
        return weight if _SLIGHT < weight < 1 - _SLIGHT else float(round(weight))

    def estimate(self, equation: Equation, trust: float, problem: Problem) -> Estimate:
        """Solve with this weight on the joint fit, for a problem like the fits' own."""
        if problem is not self.problem:
            return replace(self, problem=problem).estimate(equation, trust, problem)
        settings = settings_of(self.given)
        main = estimate_of(self.joint if trust > 0.5 else self.cautious, equation)
        main = replace(main, given=self.given, settings=settings, trust=trust)
        if not (weight := min(trust, 1 - trust)):
            return main
        other = estimate_of(self.cautious if trust > 0.5 else self.joint, equation)
        gap = other.coef - main.coef

        def mixed_influence(sampling: SamplingDesign) -> Influence:
            mixed = _mixed(
                main.influence(sampling), other.influence(sampling), weight, sampling
            )
            between = np.sqrt(weight * (1 - weight)) * gap[None]
            return replace(mixed, others=mixed.others | {"trust": between})

        return replace(
            main,
            coef=main.coef + weight * gap,
            influence=mixed_influence,
            stand_in=lambda: (1 - weight) * main.stand_in() + weight * other.stand_in(),
        )
