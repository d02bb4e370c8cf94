"""Refuse rows, measured rows and a target that may be of different populations."""

import numpy as np
from scipy import special

from ..._checks.messages import counted, p_value
from ..._checks.notes import ambiguous
from ..._data.pairs import Pairs
from ..._data.problem import Problem
from ..._typing import Array
from ...exceptions import InputError
from ..checked import Inputs

_LEVEL = 1e-3
#: A mean rank that is this near a half is no matter, however sure it is.
_SAME_RANK = 0.01
#: Tables are smoothed and values rounded, so measured rows must be further off.
_PLAINLY = 0.04
#: The rows' own values may lack some, but are taken to number over this part of them.
_REPORTED = 0.8
#: A difference is evident at so many times its own noise. With noise of over so many
#: standard errors, the answers cannot show that there is none.
_EVIDENT, _TOO_NOISY = 2.5, 2


def _weights_matter(problem: Problem, change: Array) -> bool:
    """Tell whether a change in the rows' weights moves their ranks' mean or spread.

    A row's net share of wins estimates u, its rank on a scale from -1 to 1, and the
    product of two of its answers estimates u squared. The change in the mean of each
    is set against that mean's standard error.
    """
    pairs, n_rows = problem.at_random.pairs, problem.n_rows
    error = np.linalg.norm(problem.weights)
    if np.linalg.norm(change) * np.sqrt(n_rows) < _TOO_NOISY * error:
        return False  # Whatever the ranks are.
    if problem.grouping is not None:
        return True  # Answers inside groups show no ranks among all rows.
    won = pairs.unflipped_net / pairs.count
    net = pairs.row_totals(won, n_rows, -1)
    degree = pairs.row_totals(np.ones(len(pairs)), n_rows)
    products = net**2 - pairs.row_totals(won**2, n_rows)
    for totals, counts, sd in (
        (net, degree, np.sqrt(1 / 3)),
        (products, degree * (degree - 1), np.sqrt(4 / 45)),
    ):
        if not (seen := counts > 0).any():
            return True
        values = totals[seen] / counts[seen]
        terms = change[seen] * (values - values.mean()) / seen.mean() / (sd * error)
        noise = np.linalg.norm(terms)
        if noise > _TOO_NOISY or abs(terms.sum()) > max(1, _EVIDENT * noise):
            return True
    return False


def check_same_units(inputs: Inputs) -> None:
    origin, n_rows = inputs.origin, len(inputs.data)
    if origin.is_sample and not origin.could_hold(n_rows, inputs.problem.n_rows):
        raise InputError(
            f"same_units=True says that target holds the rows' own values, but it has "
            f"{origin.n:,} values for {n_rows:,} rows. If you have filtered data, "
            "pass all of it, and choose the rows with subset=. If the target is "
            "another sample of these rows' population, use same_units=False."
        )


def check_zero_weights(inputs: Inputs) -> None:
    problem, rows = inputs.problem, inputs.rows
    weighted = rows.weighted[rows.ranked]
    if weighted.all() or problem.same_units and inputs.origin.is_sample:
        return
    without = problem.weights * weighted / (problem.weights @ weighted)
    if _weights_matter(problem, without - problem.weights):
        ambiguous(
            "zero-weights",
            "weights",
            f"weights is zero or missing in {counted((~weighted).sum(), 'row')}. If "
            "those people are out of scope, the target does not describe them: remove "
            "them from data, and their pairs too.",
        )


def check_target_weights(inputs: Inputs) -> None:
    """Refuse weighted rows beside what may be their own values without weights."""
    problem, origin = inputs.problem, inputs.origin
    groups = problem.group_targets
    size = (origin.n or 0) + origin.n_missing
    own = origin.is_sample and _REPORTED * problem.n_rows < size <= len(inputs.data)
    if origin.weighted or not (own and problem.weighted):
        return
    equal = np.full(problem.n_rows, 1 / problem.n_rows)
    if groups is not None and groups.targets:  # Each has its rows' share of the weight.
        equal = (groups.factor.shares / groups.factor.counts)[groups.factor.codes]
    if _weights_matter(problem, equal - problem.weights):
        ambiguous(
            "unweighted-target",
            "the target",
            f"The rows have weights, but the target's {origin.n:,} values have none. "
            "If they are these rows' own values, the two describe different "
            "populations. Use Marginal.from_sample(values, weights=...), with equal "
            "weights for a simple random sample, or a published table.",
        )


def check_strangers(inputs: Inputs, lost: Pairs) -> None:
    """Test that the rows win half of their pairs against people that data lacks.

    Pairs that share a person are dependent, so the variance is the dyadic one.
    """
    # The rows' own values describe them, whoever else was compared.
    own = inputs.problem.same_units and inputs.origin.is_sample
    if own or not lost.count.sum():
        return
    net, total = lost.net, lost.count.sum()
    squares = [
        np.sum(np.bincount(ends, net) ** 2) for ends in (lost.first, lost.second)
    ]
    variance = max(sum(squares) - net @ net, net @ net, 1)
    pvalue = 2 * special.ndtr(-abs(net.sum()) / np.sqrt(variance))
    # In random pairs, this is the share of people that data lacks.
    lacking = total / (total + 2 * inputs.account.n_pairs)
    if pvalue >= _LEVEL or lacking * abs(net.sum()) / (2 * total) < _SAME_RANK:
        return
    ambiguous(
        "other-population",
        "data",
        f"The rows are the higher in {(1 + net.sum() / total) / 2:.0%} of "
        f"{counted(int(total), 'dropped pair')} with people that data lacks. If the "
        "target describes those people too, the rows would be given their values, and "
        "every coefficient would be wrong. Keep everyone in data, and choose the rows "
        "to regress on with subset=.",
    )


def check_measured(inputs: Inputs) -> None:
    """Test that the measured values have the target's mean rank, and its spread."""
    problem, known = inputs.problem, inputs.problem.known
    assert known is not None
    if not problem.has_target and problem.longer_tails:  # Its ranks are partly a guess.
        return
    # The target says nothing of a subset, if that is where the rows were measured.
    outside = ~problem.basis.regressed
    share = np.average(outside[known.rows], weights=known.weights)
    if share < problem.weights @ outside / 2 - _SAME_RANK:
        return
    target, weights = problem.target.untransformed, known.weights / known.weights.sum()
    values, under = target.values, target.under

    def features(at: Array) -> Array:
        margin = 1e-3 * target.sd
        ranks = under[np.searchsorted(values, [at - margin, at + margin])].mean(axis=0)
        return np.column_stack([ranks, 2 * np.abs(ranks - 0.5)])

    of_target, own = features(target.values), features(known.raw)
    centre = target.mass @ of_target
    gaps, rows = weights @ own - centre, np.zeros((problem.n_rows, 2))
    rows[known.rows] = weights[:, None] * (own - weights @ own)
    independent = weights @ weights * (target.mass @ (of_target - centre) ** 2)
    variance = np.maximum((inputs.sampling.totals(rows) ** 2).sum(axis=0), independent)
    variance += (target.sampling_effects(of_target) ** 2).sum(axis=0) + 1e-100
    pvalues = 4 * special.ndtr(-np.abs(gaps) / np.sqrt(variance))
    if not (unlike := (pvalues < _LEVEL) & (np.abs(gaps) > _PLAINLY)).any():
        return
    how = f"their mean rank in it is {centre[0] + gaps[0]:.2f}, and not 0.50"
    if not unlike[0]:
        how = f"too {'many' if gaps[1] > 0 else 'few'} lie in its tails"
    ambiguous(
        "measured-not-random",
        "known",
        f"The values in known are unlike the target: {how} "
        f"({p_value(pvalues.min())}). The correction needs rows that were drawn "
        "at random. If their chances differed, give known_weights=. If people chose "
        "whether to tell, give their values as bounds= instead. Otherwise check that "
        "both are of one population and year.",
    )
