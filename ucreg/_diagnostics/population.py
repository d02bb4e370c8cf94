"""Whether the rows, and the measured ones, are of the population of the target."""

import numpy as np
from scipy import special

from .._checks.messages import counted
from .._typing import Array
from .study import Finding, Outcome, Study

_LEVEL = 0.005
#: A mean rank that is this near a half is no matter, however sure it is.
_SAME_RANK = 0.01
#: Tables are smoothed and values rounded, so measured rows must be further off.
_PLAINLY = 0.04


def of_rows(study: Study) -> Outcome:
    """Test that the rows win half of their pairs against people that data lacks.

    Pairs that share a person are dependent, so the variance is the dyadic one.
    """
    lost = study.inputs.lost
    # The rows' own values describe them, whoever else was compared.
    own = study.problem.same_units and study.inputs.origin.is_sample
    if own or not lost.count.sum():
        return Outcome()
    net, total = lost.net, lost.count.sum()
    squares = [
        np.sum(np.bincount(ends, net) ** 2) for ends in (lost.first, lost.second)
    ]
    variance = max(sum(squares) - net @ net, net @ net, 1)
    pvalue = 2 * special.ndtr(-abs(net.sum()) / np.sqrt(variance))
    # In random pairs, this is the share of people that data lacks.
    lacking = total / (total + 2 * study.account.n_pairs)
    if pvalue >= _LEVEL or lacking * abs(net.sum()) / (2 * total) < _SAME_RANK:
        return Outcome()
    message = (
        f"The rows are the higher in {(1 + net.sum() / total) / 2:.0%} of "
        f"{counted(int(total), 'dropped pair')} with people that data lacks (p = "
        f"{max(pvalue, 1e-99):.1g}). If the target describes those people too, the "
        "rows have been given their values, and every coefficient is wrong. Keep "
        "everyone in data, and choose the rows to regress on with subset=."
    )
    if study.problem.weighted:
        message += " Ignore this if the rows' weights make them stand for everyone."
    return Outcome(finding=Finding("other-population", message))


def of_measured(study: Study) -> Outcome:
    """Test that the measured values have the target's mean rank, and its spread."""
    problem, known = study.problem, study.problem.known
    if known is None:
        return Outcome()
    # The target says nothing of a subset, if that is where the rows were measured.
    outside = ~problem.basis.regressed
    share = np.average(outside[known.rows], weights=known.weights)
    if share < problem.weights @ outside / 2 - _SAME_RANK:
        return Outcome()
    target, weights = problem.target.untransformed, known.weights / known.weights.sum()
    values, under = target.values, np.r_[0, np.cumsum(target.mass)]

    def features(at: Array) -> Array:
        margin = 1e-3 * target.sd
        ranks = under[np.searchsorted(values, [at - margin, at + margin])].mean(axis=0)
        return np.column_stack([ranks, 2 * np.abs(ranks - 0.5)])

    of_target, own = features(target.values), features(known.raw)
    centre = target.mass @ of_target
    gaps, rows = weights @ own - centre, np.zeros((problem.n_rows, 2))
    rows[known.rows] = weights[:, None] * (own - weights @ own)
    independent = weights @ weights * (target.mass @ (of_target - centre) ** 2)
    variance = np.maximum((study.sampling.totals(rows) ** 2).sum(axis=0), independent)
    variance += (target.sampling_effects(of_target) ** 2).sum(axis=0) + 1e-100
    pvalues = 4 * special.ndtr(-np.abs(gaps) / np.sqrt(variance))
    if not (unlike := (pvalues < _LEVEL) & (np.abs(gaps) > _PLAINLY)).any():
        return Outcome()
    how = f"their mean rank in it is {centre[0] + gaps[0]:.2f}, and not 0.50"
    if not unlike[0]:
        how = f"too {'many' if gaps[1] > 0 else 'few'} lie in its tails"
    message = (
        f"The measured values are unlike the target: {how} (p = "
        f"{max(pvalues.min(), 1e-99):.1g}). The correction needs rows that were drawn "
        "at random, so it may add a bias. If their chances differed, give "
        "known_weights=; otherwise check that both are of one population and year."
    )
    return Outcome(finding=Finding("measured-not-random", message))
