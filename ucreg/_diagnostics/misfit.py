"""A score test for curvature that the latent index lacks."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage, special

from .._checks.messages import few, p_value
from .._data.factor import sweep
from .._estimators.latent.cells import dot
from .._estimators.latent.response import LEAST_LEFT
from .._estimators.latent.solve import NormalFit
from .._numerics.matrices import clipped, gram, whiten
from .._numerics.normal import mid_ranks
from .._typing import Array
from .study import Finding, Outcome, Study

_LEVEL = 0.01


def _curves(study: Study, x: Array) -> Iterator[tuple[str, Array]]:
    """Give, for each column, its rank and squared rank, less what the index has.

    That includes the groups' effects. Ranks are bounded, so that a few outlying rows
    cannot decide the test.
    """
    problem, seen = study.problem, set()
    values = problem.basis.standard[:, study.tested]
    if problem.index_columns is not None:
        values = np.vstack([values, problem.index_columns[study.tested].T.round(7)])
    columns = zip([*study.names, *study.index_names], values, strict=True)
    groups = [*problem.absorbed, *(own.factor for own in study.latent.state.effects)]
    groups = [factor.among(study.tested) for factor in groups]
    smooths = study.latent.choice.smooths if study.latent.choice else {}
    for j, (name, column) in enumerate(columns):
        rank = mid_ranks(column) - 0.5
        is_binary = np.isin(rank, [rank.min(), rank.max()]).all()
        if is_binary or hash(rank.tobytes()) in seen:
            continue
        seen.add(hash(rank.tobytes()))
        if smooths.get(j):
            continue  # The index has chosen its own curve in it.
        curves = sweep(groups, np.column_stack([rank, rank**2]), 1e-6)
        curves = whiten(curves - x @ (x.T @ curves) / len(x))[0]
        if curves.shape[1]:
            yield name, curves


def _remedy(study: Study, curved: list[str]) -> str:
    """Suggest terms that a column's number of distinct values can support."""
    names, columns = study.names, study.problem.basis.standard
    terms = []
    for name in curved[:3]:
        coarse = name in names and len(np.unique(columns[names.index(name)])) <= 8
        if ":" not in name:
            terms.append(f"C({name})" if coarse else f"cr({name}, df=6)")
    example = " + ".join(terms) or "cr(x, df=6)"
    if study.estimate.given.index == "linear":
        return study.advice("index")
    if study.inputs.problem.column_names != study.problem.column_names:
        return f"Add more flexible terms to index_formula, such as {example}."
    method = "" if study.method.has_posterior else 'method="latent" with '
    return f"Use {method}index_formula={example!r}."


def _unseen_variance(
    normal: NormalFit, rows: Array | slice, x: Array, curves: Array
) -> Array:
    """Return the scores' expected outer product, less the one observed.

    A rare outcome has large, rare scores. Where none happened to fall, the observed
    product is far too small, so rows with a like index pool their squared scores.
    """
    index = normal.index[rows]
    order = np.argsort(index)
    squares = normal.residuals[rows] ** 2
    pooled = np.empty(len(index))
    pooled[order] = ndimage.uniform_filter1d(squares[order], len(index) // 8 + 1)
    known = np.column_stack([np.ones(len(index)), x])
    columns, size = np.hstack([known, curves]), known.shape[1]
    expected, observed = (
        both[size:, size:]
        - both[size:, :size] @ np.linalg.pinv(both[:size, :size]) @ both[:size, size:]
        for both in (gram(columns, pooled), gram(columns, squares))
    )
    return np.asarray(expected - observed)


def check(study: Study) -> Outcome:
    normal, rows = study.latent.normal, study.tested
    own = [term.dense(rows) for term in normal.terms]
    # Whitening drops the columns of pooled levels that the others imply.
    x = whiten(np.hstack([np.zeros((len(normal.index[rows]), 0)), *own]))[0]
    k = x.shape[1]
    candidates = dict(_curves(study, x))
    if not candidates:
        return Outcome({"pvalue": 1.0, "tested": False})
    columns = np.hstack([x, *candidates.values()])
    columns = columns - columns.mean(axis=0)
    scores = columns * normal.residuals[rows, None]
    information = gram(scores)
    # Few rows of a part were compared with each other, so they count as independent.
    if not (partial := len(x) < study.problem.n_rows):
        places = study.latent.state.prior.places
        between = study.latent.response.between_rows(
            lambda own, measures: [
                columns[own] * dot(m, places)[:, None] for m in measures
            ]
        )
        information = clipped(information - between, information, LEAST_LEFT, np.inf)
    # Only the part of each score that refitting the index would not absorb counts.
    absorbed = information[k:, :k] @ np.linalg.pinv(information[:k, :k], hermitian=True)
    net = np.hstack([-absorbed, np.eye(len(absorbed))])
    scores, variance = scores @ net.T, net @ information @ net.T
    if study.sampling.clustered:
        centred = scores - scores.mean(axis=0)
        sums = study.sampling.totals(centred, rows).T
        inflation = np.sqrt(
            np.maximum((sums**2).sum(axis=1) / (np.diag(variance) + 1e-300), 1)
        )
        variance = variance * np.outer(inflation, inflation)
    unseen = _unseen_variance(normal, rows, x, columns[:, k:])
    pvalues, start = {}, 0
    for name, curves in candidates.items():
        span = slice(start, start := start + curves.shape[1])
        total = scores[:, span].sum(axis=0)
        sizes, axes = np.linalg.eigh(unseen[span, span])
        own = variance[span, span] + (axes * np.maximum(sizes, 0)) @ axes.T
        statistic = total @ np.linalg.pinv(own, hermitian=True) @ total
        pvalues[name] = min(
            float(special.chdtrc(len(total), max(statistic, 0))) * len(candidates), 1.0
        )
    values = {"pvalue": min(pvalues.values())} | ({"part": len(x)} if partial else {})
    if values["pvalue"] >= _LEVEL:
        return Outcome(values)
    curved = sorted(
        (name for name in pvalues if pvalues[name] < _LEVEL), key=pvalues.__getitem__
    )
    harm = (
        "This fit may be biased"
        if study.method.has_posterior
        else "The estimated bias is then itself approximate"
    )
    message = (
        f"The target's rank is curved in {few(curved)} "
        f"({p_value(values['pvalue'])}), which the latent index lacks. "
        f"{harm}, the more so with few comparisons a row. {_remedy(study, curved)}"
    )
    severity = "warning" if study.method.has_posterior else "note"
    return Outcome(values, Finding("index-misfit", message, severity))
