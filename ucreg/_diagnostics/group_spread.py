"""Whether the fit rests on spreads of groups that the pairs cannot show."""

import numpy as np

from .._data.factor import Factor
from .._data.group_targets import GroupTargets
from .._numerics.chunks import stacked
from .._typing import Array
from .study import Finding, Outcome, Study

#: With a larger share of pairs inside groups, too few compare the groups' spreads.
_MOSTLY_INSIDE = 0.9
#: A conversion of less than this, in sd of the left side, is no matter.
_SLIGHT = 0.02
#: A change in the slopes counts from this part of them, and so many standard errors.
_LARGE, _CLEAR = 0.1, 2.5
#: In a group of fewer rows, the chance spread of their features would make one.
_LEAST_ROWS = 8
#: Values that vary by less than this part of their size do so only by rounding.
_ROUNDING = 1e-9


def _conversion(study: Study, groups: GroupTargets, converted: Array) -> float:
    """Return how far the left side's means are from the left side of the means."""
    target, factor = study.problem.target, groups.factor
    at_means = np.interp(groups.means, target.raw, target.values)
    gaps = np.abs(factor.means(study.posterior.matched) - at_means)[converted]
    return float(np.average(gaps, weights=factor.shares[converted]))


def _mean_difference(masses: Array, values: Array) -> Array:
    """Return the mean absolute difference of two draws from each distribution."""
    below = np.cumsum(masses[..., :-1], axis=-1)
    return 2 * (below * (1 - below)) @ np.diff(values)


def _spread_ratios(study: Study, groups: GroupTargets) -> Array:
    """Return each group's spread in its own sample, over that in the fit.

    A spread is a mean absolute difference, which has no bias in a small sample.
    """
    factor, prior = groups.factor, study.latent.state.prior
    values = study.problem.quantile_map.means_of_levels(prior.cells.mass)
    same = stacked(
        lambda rows: _mean_difference(prior.chances[rows], values), len(factor.codes)
    )
    # Two draws from the mixture of a group's rows may be of the same row.
    mixed = _mean_difference(factor.means(prior.chances), values)
    fitted = (factor.counts * mixed - factor.means(same)) / (factor.counts - 1).clip(1)
    scale = 1 if study.problem.same_units else groups.within_scale
    fitted *= factor.means(scale * study.posterior.stretch)
    own = np.array([_mean_difference(t.mass, t.values) for t in groups.targets])
    least = _ROUNDING * study.problem.target.sd
    return own / np.maximum(fitted * (1 - 1 / groups.sizes), least)


def _parts_in_slopes(study: Study, factor: Factor) -> Array:
    """Share out the covariance of fitted and imputed values within groups."""
    rows = study.equation.basis.inside
    among, linear = factor.among(rows), study.equation.linear(study.estimate.coef)[rows]
    inside = among.demeaned(linear)
    inside *= inside.std() > _ROUNDING * np.abs(linear).max()
    products = among.weights * inside * study.posterior.matched[rows]
    parts = np.bincount(factor.codes[rows], products, len(factor))
    return parts / (np.abs(parts).sum() or 1)


def _rescaling(study: Study, groups: GroupTargets) -> float:
    """Return any clear change in the slopes, from small groups' own spreads."""
    factor = groups.factor
    shown = groups.is_small & (factor.counts >= _LEAST_ROWS) & (groups.sizes > 1.5)
    if groups.raw or not groups.targets or not shown.any():
        return 0.0
    ratios = _spread_ratios(study, groups)[shown]
    parts = _parts_in_slopes(study, factor)[shown]
    change = float(parts @ (ratios - 1))
    error = np.sqrt((parts * ratios) ** 2 @ (0.5 / (groups.sizes[shown] - 1)))
    return change * bool(abs(change) > _CLEAR * error)


def _compares_groups(study: Study, groups: GroupTargets) -> bool:
    """Tell whether a level is estimated, or a column varies mostly between groups."""
    basis = study.equation.basis
    columns = basis.standard[basis.varies].T.astype(float)
    if not columns.size or study.problem.domains is not None:
        return True
    return min(map(groups.factor.within_variance, columns.T)) < 0.5


def check(study: Study) -> Outcome:
    problem, groups = study.problem, study.problem.group_targets
    if groups is None:
        return Outcome()
    factor, converted = groups.factor, groups.has_mean & groups.is_small
    if not converted.any() or factor.inside(problem.contrasts).mean() < _MOSTLY_INSIDE:
        return Outcome()
    if abs(change := _rescaling(study, groups)) >= _LARGE:
        message = (
            "Small groups take their spread from the pooled target, and pairs inside "
            "them cannot correct it. With the spreads of their own samples, slopes "
            f"within groups would be roughly {abs(change):.0%} "
            f"{'steeper' if change > 0 else 'flatter'}, and the intervals do not allow "
            "for that. Add pairs across groups, or measure some rows."
        )
        return Outcome(finding=Finding("group-spread", message))
    if study.equation.absorbed:
        return Outcome()
    if groups.raw and (gap := _conversion(study, groups, converted)) >= (
        _SLIGHT * problem.target.sd
    ):
        cause = (
            "The groups' means are of the target itself. Turning them into means of "
            f"the left side moves them by {gap:.2g} on average, which"
        )
    elif study.equation.n_points and not groups.targets:
        cause = "Only the groups' means are given, but a quantile, share or Gini also"
    else:
        return Outcome()
    targets = "" if groups.targets else "give each group's target, "
    message = (
        f"{cause} depends on each group's spread, and pairs inside groups cannot tell "
        "that spread. If it differs between kinds of group, such as rural and urban, "
        "then the estimates are biased, and most of all those that compare the kinds. "
        f"Add pairs across groups, {targets}or measure some rows."
    )
    severity = "warning" if _compares_groups(study, groups) else "note"
    return Outcome(finding=Finding("group-spread", message, severity))
