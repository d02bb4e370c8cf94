"""Whether the pairs are enough, overall and for each column, and well spread."""

import numpy as np

from .._checks.messages import counted, few
from .._data.known import Known
from .._typing import Array
from .study import Finding, Outcome, Study

#: A cluster in this share of the answers, and in this many times its fair share, is no
#: longer one of many, as the covariance needs.
_DOMINANT, _TIMES_FAIR = 0.1, 5
_PER_SLOPE = 10
#: The first so many pairs usually settle a continuous column.
_ENOUGH = 1000
#: With under one pair a row the index carries the fit. Curves with fewer pairs than
#: this for each degree of freedom are then flattened enough to bias the slopes.
_PER_CURVE_DF = 100


def of_dominance(study: Study) -> Outcome:
    """Tell whether one row or cluster is in a large part of the answers."""
    problem, pairs, sampling = study.problem, study.problem.pairs, study.sampling
    # Latent counts a pair once, however often it was asked.
    by_count = study.method.needs_random_pairs
    answers = (
        problem.pair_weights * pairs.count
        if by_count
        else np.full(len(pairs), 1 / len(pairs))
    )
    first, second = sampling.clusters[pairs.first], sampling.clusters[pairs.second]
    shares = np.bincount(first, answers, sampling.n_clusters)
    shares += np.bincount(second, answers * (first != second), sampling.n_clusters)
    if shares.max() < max(_DOMINANT, _TIMES_FAIR * shares[shares > 0].mean()):
        return Outcome()
    message = (
        f"One {'cluster' if sampling.clustered else 'row'} is in "
        f"{shares.max():.0%} of the answers. The fit hangs on that one, whose own "
        "sampling error no interval can show, so intervals may be far too narrow. "
        "Spread the pairs over the rows"
    )
    advice = ', check the count column, or use method="latent".' if by_count else "."
    return Outcome(finding=Finding("dominant-rows", message + advice))


def _starved_curves(study: Study) -> bool:
    if not study.method.has_posterior or study.latent.choice is None:
        return False
    needed = _PER_CURVE_DF * study.latent.choice.df.sum()
    return bool(len(study.problem.contrasts) < min(needed, study.problem.n_rows))


def _rare(columns: list[str], sources: str, code: str) -> Outcome:
    message = (
        f"Fewer than {_PER_SLOPE} {sources} bear on {few(columns)}, so the interval "
        "may be far too narrow. Merge rare levels, or collect more of those."
    )
    return Outcome(finding=Finding(code, message) if columns else None)


def _rare_among(study: Study, rows: Array) -> list[str]:
    """Name the columns in which few of some rows are unusual."""
    return [
        name
        for name, column in zip(study.names, study.problem.basis.standard, strict=True)
        if column.any() and np.sum(column[rows] != np.median(column[rows])) < _PER_SLOPE
    ]


def _of_measured(study: Study, known: Known) -> Outcome:
    """After a correction, the intervals rest on the measured rows and not the pairs."""
    inside = study.problem.basis.regressed[known.rows]
    rows, values = known.rows[inside], known.values[inside]
    unusual = np.sum(values != np.median(values))
    if unusual >= min(_PER_SLOPE, len(rows) / 2):
        return _rare(_rare_among(study, rows), "measured rows", "few-pairs")
    message = (
        f"The left side differs from its usual value in only {unusual} of the "
        "measured rows, so intervals may be far too narrow. Measure more rows."
    )
    return Outcome(finding=Finding("few-pairs", message))


def of_pairs(study: Study) -> Outcome:
    if study.problem.known is not None:
        return _of_measured(study, study.problem.known)
    if (own := study.problem.own) is not None:
        rows = np.flatnonzero(own.bounds.answered & study.problem.basis.regressed)
        return _rare(_rare_among(study, rows), "own answers", "few-answers")
    pairs, rare, n_slopes = study.problem.contrasts, [], 0
    for name, column in zip(study.names, study.problem.basis.standard, strict=True):
        if column.any():
            n_slopes += 1
            head = pairs.at(slice(_ENOUGH))
            if len(np.unique(column[head.first] - column[head.second])) > _ENOUGH / 2:
                continue  # So many different gaps leave no doubt.
            unusual = np.count_nonzero(column != np.median(column))
            differing = np.count_nonzero(column[pairs.first] != column[pairs.second])
            groups = study.problem.group_targets
            if groups is not None and np.allclose(groups.factor.demeaned(column), 0):
                differing = unusual  # The groups' means show it, and no pair need.
            if min(unusual, differing) < _PER_SLOPE:
                rare.append(name)
    needed = max(50, _PER_SLOPE * n_slopes)
    if n_slopes and len(pairs) < needed:
        message = (
            f"Only {counted(len(pairs), 'distinct pair')} for "
            f"{counted(n_slopes, 'slope')}. Below about {needed}, intervals are "
            "rough. Collect more pairs, or use fewer terms."
        )
    elif not rare and _starved_curves(study):
        message = (
            f"The latent index curves, and {counted(len(pairs), 'distinct pair')} show "
            "its shape only roughly. Slopes of the curved terms may be too small, and "
            "their intervals too narrow. Collect more pairs."
        )
    else:
        return _rare(rare, "rows or pairs", "few-pairs")
    return Outcome(finding=Finding("few-pairs", message))
