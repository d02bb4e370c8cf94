"""How well the fit predicts the answers."""

import numpy as np

from .study import Outcome, Study


def check(study: Study) -> Outcome:
    problem, pairs = study.problem.at_random, study.problem.at_random.pairs
    linear = problem.linear(study.estimate.coef)
    if not problem.margins.increasing:  # The fitted values need not order the rows.
        linear = study.latent.engine.index.value
    gaps = linear[pairs.first] - linear[pairs.second]
    order = np.sign(gaps) * (np.abs(gaps) > 1e-13 * np.abs(linear).max())
    weights = problem.pair_weights
    agreement = weights @ (order * pairs.net) / (weights @ (pairs.wins + pairs.losses))
    return Outcome({"concordance": float(1 + agreement) / 2})
