"""How the questions were put: in which order, and with which anchors."""

from .._estimators.latent.parameters import order_effect
from .study import Outcome, Study


def of_order(study: Study) -> Outcome:
    if not study.answered.all_lists.have_order:
        return Outcome()
    fit = study.with_free_noise.fit
    interval = order_effect(fit.interval("order", 0.95)).tolist()
    return Outcome({"effect": fit.order_effect, "interval": interval})


def of_anchors(study: Study) -> Outcome:
    if (anchors := study.problem.anchors) is None:
        return Outcome()
    n_pairs = int(anchors.pairs.count.sum())
    return Outcome({"n_anchors": anchors.ranks.shape[1], "n_pairs": n_pairs})
