"""How well the fit predicts the answers."""

from .._equations.two_stage import TwoStage
from .study import Outcome, Study


def check(study: Study) -> Outcome:
    problem, pairs = study.problem.at_random, study.problem.at_random.pairs
    linear = study.equation.linear(study.estimate.coef)
    regressed = problem.basis.regressed
    weights = problem.pair_weights * regressed[pairs.first] * regressed[pairs.second]
    # The fitted values may not order the rows, or there may be no answer among them.
    orders = study.account.increasing and not isinstance(study.equation, TwoStage)
    if not (orders and weights @ (pairs.wins + pairs.losses)):
        linear, weights = study.latent.engine.index.value, problem.pair_weights
    return Outcome({"concordance": pairs.concordance(linear, weights)})
