"""Correct any method with a few measured rows."""

from dataclasses import replace

from ..._data.problem import Problem
from ..._estimands import estimand_of
from ..._estimands.quantile import Quantile
from ..._estimands.response import MeanModel
from ..base import Estimate
from .means import LEAST_DF as LEAST_DF
from .means import Correction
from .quantiles import QuantileCorrection


def correction_of(
    problem: Problem, estimate: Estimate, with_pairs: bool = True
) -> Correction | QuantileCorrection:
    """Without pairs, this is what the measured rows give by themselves."""
    if problem.tau is not None:
        assert estimate.latent is not None
        points = estimate.latent.points
        return QuantileCorrection(Quantile(problem, problem.tau), points, with_pairs)
    stand_in = estimate.stand_in() if with_pairs else None
    return Correction.of(problem, stand_in, estimate.levels)


def correct(problem: Problem, estimate: Estimate) -> Estimate:
    """Give the corrected estimate, which keeps the `uncorrected` one."""
    correction = correction_of(problem, estimate)
    coef, found = correction.solution

    def mean_model(with_intervals: bool) -> MeanModel:
        """Add to the model's curve what the correction adds to its linear fit."""
        assert estimate.mean_model is not None
        shift = problem.basis.to_params(coef - estimate.coef)
        return replace(estimate.mean_model(False), shift=shift)

    return replace(
        estimate,
        coef=coef,
        converged=found and not estimand_of(problem).separated(coef),
        influence=None,
        node_influence=correction.influence,
        mean_model=mean_model if estimate.mean_model else None,
        uncorrected=estimate,
    )
