"""Measure an estimate's uncertainty."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.problem import Problem
from .._estimators.base import Draws, Estimate, NodeInfluence
from .._estimators.corrected import LEAST_DF
from .._numerics.gram import Gram
from .._numerics.matrices import root
from .._typing import Array
from ..exceptions import EstimationError, InferenceWarning, _warn
from .bootstrap import replicate
from .sandwich import sandwich
from .settings import InferenceSettings
from .tails import tail_draws
from .uncertainty import Uncertainty

#: The usual rule of thumb, below which cluster covariances run small.
FEW_CLUSTERS = 30


def _leverage_correction(problem: Problem) -> Array:
    """Undo the narrowing that comes of nodes pulling the fit towards themselves.

    As in HC3, a node of leverage h counts 1 / (1 - h)^2 times. For a mean of k nodes,
    that is nearly the (k + 1) / (k - 1) that Exp(1) weights lose. A cluster's leverage
    is that of a shift in all of its rows.
    """
    q, nodes = problem.basis.q, problem.nodes
    sums = (
        q
        if problem.groups is None
        else np.array([np.bincount(nodes, c) for c in q.T]).T
    )
    leverage = np.einsum("ij,ij->i", sums, sums) / (np.bincount(nodes) * len(q))
    if problem.absorbed:  # Swept columns sum to zero in a cluster, which still pulls.
        leverage = np.maximum(leverage, np.bincount(nodes) / len(q))
    leverage = np.minimum(leverage, 0.5)[nodes]
    sizes, axes = np.linalg.eigh(Gram(q)((1 - leverage[None]) ** -2 / len(q))[0])
    return (axes * np.sqrt(sizes)) @ axes.T


class _Spread(NamedTuple):
    """A factor of the whitened coefficients' covariance, and any draws behind it."""

    root: Array
    deviations: Array | None = None


def _of_draws(deviations: Array) -> _Spread:
    if len(deviations) < 2:
        return _Spread(np.full((deviations.shape[1],) * 2, np.nan), deviations)
    return _Spread(root(np.atleast_2d(np.cov(deviations.T))), deviations)


def _student(df: int, size: int, rng: np.random.Generator) -> Array:
    """Give a column of factors that turn normal draws into ones of Student's t."""
    return np.sqrt(df / rng.chisquare(df, (size, 1)))


@dataclass(frozen=True)
class _Multiplier:
    """Reweight each node's influence, with the tails of Student's t."""

    influence: NodeInfluence

    def __call__(self, draws: Draws) -> Array:
        scale = _student(self.influence.df, len(draws.nodes), draws.rng)
        return (draws.nodes - 1) @ self.influence.effects * scale


def _spread(
    problem: Problem, estimate: Estimate, settings: InferenceSettings
) -> _Spread:
    if estimate.node_influence is not None:
        influence = estimate.node_influence()
        if settings.cov_type == "sandwich":
            return _Spread(
                root(influence.covariance * influence.df / (influence.df - 2))
            )
        return _of_draws(replicate(problem, _Multiplier(influence), settings))
    linearised = sandwich(problem, estimate.influence()) if estimate.influence else None
    if settings.cov_type == "sandwich":
        assert linearised is not None
        n_nodes, clustered = problem.n_nodes, problem.groups is not None
        return _Spread(linearised.root() * np.sqrt(n_nodes / (n_nodes - clustered)))
    replicator = estimate.replicator()
    deviations = replicate(problem, replicator, settings)
    deviations = deviations[np.isfinite(deviations).all(axis=1)]
    if (centre := getattr(replicator, "centre", None)) is not None and len(deviations):
        deviations += centre - deviations.mean(axis=0)
    if problem.grouping is not None and problem.groups is not None:
        # Groups' levels make the clusters, however few, carry most of the variance.
        deviations *= _student(
            max(problem.n_nodes - 1, LEAST_DF), len(deviations), settings.rng
        )
    if linearised is not None:
        deviations = deviations @ linearised.calibration().T
    return _of_draws(deviations @ _leverage_correction(problem))


def whitened_covariance(
    problem: Problem, estimate: Estimate, settings: InferenceSettings
) -> Array:
    """Measure a fit that is not the one reported, and so warns of nothing."""
    factor = _spread(problem, estimate, settings).root
    return factor @ factor.T


def measure(
    problem: Problem,
    estimate: Estimate,
    settings: InferenceSettings,
    tail: Array | None,
) -> Uncertainty:
    """`tail` is the `tail_effect`, if the target has a guessed one."""
    cov_type, n_boot, basis = settings.cov_type, settings.n_boot, problem.basis
    if cov_type == "none":
        return Uncertainty(cov_type)
    if problem.groups is not None and problem.n_nodes < FEW_CLUSTERS:
        _warn(
            f"groups has only {problem.n_nodes} clusters. With fewer than "
            f"{FEW_CLUSTERS}, intervals tend to be too narrow and p-values too small.",
            InferenceWarning,
        )
    factor, deviations = _spread(problem, estimate, settings)
    if deviations is None:
        factor = factor if tail is None else np.column_stack([factor, tail])
        return Uncertainty(cov_type, basis.to_params(factor.T).T)
    n_failed = n_boot - len(deviations)
    if n_failed:
        failed = f"{n_failed} of {n_boot} bootstrap replicates had no minimum"
        cause = (
            "That comes of a rare category, too few pairs or answers that a linear "
            "score orders perfectly. Use fewer terms"
        ) + ("" if estimate.latent else " or method='latent'")
        if len(deviations) < 2:
            raise EstimationError(f"{failed}. {cause}, or cov_type='none'.")
        _warn(
            f"{failed} and were left out, so intervals may be too narrow. {cause}.",
            InferenceWarning,
        )
    if tail is not None:
        deviations = deviations + tail_draws(tail, len(deviations), settings.rng)
        factor = _of_draws(deviations).root
    return Uncertainty(
        cov_type,
        basis.to_params(factor.T).T,
        basis.to_params(estimate.coef + deviations),
        n_failed,
    )
