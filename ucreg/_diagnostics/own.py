"""How the rows answered, what is inferred of refusers, and the raters' trust."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._checks.messages import counted
from .._estimators.overruled import TwoFits
from .._inputs.groups.levels import SMALLEST_CELL
from .study import Finding, Outcome, Study

#: Refusers whose mean rank is this near to either end can make up for little more.
_EXTREME = 0.1
#: Fewer refusers than this share are put there by chance, and move no estimate.
_FEW = 0.02
#: With less trust than this, the raters have been overruled.
_OVERRULED = 0.2


def of_answers(study: Study) -> Outcome:
    problem, own = study.problem, study.problem.own
    if own is None:
        return Outcome()
    bounds, weights = own.bounds, problem.weights
    refused = ~bounds.answered
    values: dict[str, Any] = {
        "n_exact": int(bounds.exact.sum()),
        "n_brackets": int(bounds.bracketed.sum()),
        "n_randomised": int(np.count_nonzero(bounds.flips)),
        "n_refused": int(refused.sum()),
        "has_target": problem.has_target,
    }
    if min(refused.sum(), bounds.answered.sum()) < SMALLEST_CELL:
        return Outcome(values)
    posterior = study.posterior
    raw = replace(posterior, observed=posterior.observed.untransformed).expected
    mass = posterior.fit.state.prior.cells.mass
    ranks = posterior.marginals.mean_of(np.cumsum(mass) - mass / 2)
    values["means"] = [
        np.average(raw, weights=weights * k) for k in (refused, ~refused)
    ]
    rank = np.average(ranks, weights=weights * refused)
    if (
        abs(rank - 0.5) < 0.5 - _EXTREME
        or weights @ refused < _FEW
        or not own.has_target
    ):
        return Outcome(values)
    message = (
        "To match the target, those who gave no answer must be nearly all at its "
        f"{'top' if rank > 0.5 else 'bottom'}: their mean rank is {rank:.2f}. More "
        "likely the target and the own answers measure different things, and then the "
        "estimates are biased. Compare with a fit that has no target."
    )
    return Outcome(values, Finding("extreme-refusers", message))


def of_raters(study: Study) -> Outcome:
    problem, trust = study.problem, study.own_trust
    if trust is None or not len(problem.contrasts):
        return Outcome()
    fits = TwoFits(problem, study.estimate.given, study.posteriors)
    # With full trust the cautious fit has no weight, and need not be made.
    helps = trust == 1 or fits.cautious is not fits.without_raters
    values = {"trust": trust, "joinable": fits.joinable, "helps": helps}
    slopes = study.equation.basis.slopes()
    if trust >= _OVERRULED or not len(slopes):
        return Outcome(values)
    cautious, by_raters = (
        slopes @ posterior.solve(study.equation).coef
        for posterior in (fits.cautious, study.with_free_noise)
    )
    distance = np.linalg.norm(by_raters - cautious) / np.linalg.norm(cautious)
    message = (
        f"The comparisons alone would put the slopes {distance:.0%} from those of the "
        f"{counted(problem.n_answers - len(problem.contrasts), 'own answer')}. The own "
        "answers overrule them in this fit."
    )
    return Outcome(
        values,
        Finding("rater-bias", message, "note") if distance > _OVERRULED else None,
    )


def of_coarseness(study: Study) -> Outcome:
    own, basis = study.problem.own, study.equation.basis
    if own is None or not own.are_coarse or study.own_trust or not len(basis.slopes()):
        return Outcome()
    message = (
        "Over two thirds of the own answers are one bracket. How the features act "
        "inside it is extrapolated from the others, so estimates may be off by more "
        "than the intervals show. Ask for finer brackets."
    )
    return Outcome(finding=Finding("few-answers", message))
