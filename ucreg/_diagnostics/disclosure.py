"""How much the comparisons give away about individual values."""

from collections.abc import Callable

import numpy as np

from .._data.problem import Problem
from .._numerics.normal import even_scores
from .._typing import Array
from .study import Finding, Outcome, Study

_POINTS = 12


def _exposed(problem: Problem, places: Callable[[Array], Array]) -> float:
    """Give the expected share of rows whose posterior median is within 10% of them."""
    n_rows, margins = problem.n_rows, problem.margins
    medians = places(np.zeros((1, n_rows)))[0]
    points = places(even_scores(_POINTS, medians)).ravel()
    order = np.argsort(points)
    shares = problem.weights[order % n_rows] / len(points)
    ranks = np.cumsum(shares) - shares / 2
    values = margins.values_at(ranks, raw=True)
    guesses = margins.values_at(np.interp(medians, points[order], ranks), raw=True)
    return float(
        np.mean(np.abs(guesses[order % n_rows] - values) <= 0.1 * np.abs(values))
    )


def check(study: Study) -> Outcome:
    problem, index = study.problem, study.latent.engine.index.value
    share, baseline = (
        _exposed(problem, study.latent.imputation.places),
        _exposed(problem, lambda normal: index + normal),
    )
    if problem.known is not None:  # Whoever has the data has those rows' values.
        share += (1 - share) * len(problem.known.rows) / problem.n_rows
    values = {"share": share, "baseline": baseline}
    if share - baseline < max(0.5 * (1 - baseline), 0.25):
        return Outcome(values)
    message = (
        f"Anyone with these data could place {share:.0%} of people within 10% of "
        f"their value, against {baseline:.0%} from the features alone. Guard the "
        "pairs as you would the values, or ask fewer than "
        f"{2 * study.account.n_pairs / problem.n_rows:,.0f} comparisons a row."
    )
    return Outcome(values, Finding("disclosure", message))
