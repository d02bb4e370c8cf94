"""Measure an estimate's uncertainty, and turn it into intervals."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .._checks import options
from .._data.problem import Problem
from .._estimators.base import Estimate
from .._numerics.gram import Gram
from .._numerics.matrices import root
from .._typing import Array
from ..exceptions import EstimationError, InferenceWarning, InputError, _warn
from .bootstrap import replicate
from .sandwich import sandwich
from .settings import InferenceSettings

FEW_CLUSTERS = 30


@dataclass(frozen=True)
class Uncertainty:
    cov_type: str
    #: The covariance is ``root @ root.T``. As a factor it stays accurate in contrasts
    #: of columns with a huge mean.
    root: Array | None = None
    draws: Array | None = None
    n_failed: int = 0

    def factor(self) -> Array:
        if self.root is None:
            raise InputError(
                "This fit has cov_type='none', so it has no standard errors, tests or "
                "intervals. Refit with cov_type='bootstrap'."
            )
        return self.root

    def standard_errors(self, contrasts: Array | None = None) -> Array:
        return np.linalg.norm(
            self.factor() if contrasts is None else contrasts @ self.factor(), axis=1
        )

    def default_interval(self) -> str:
        return "normal" if self.draws is None else "percentile"

    def intervals(self, params: Array, alpha: float, method: str | None) -> Array:
        alpha = options.alpha_level(alpha)
        method = options.choice(
            "method",
            method or self.default_interval(),
            ("percentile", "basic", "normal"),
        )
        se = self.standard_errors()
        if method == "normal":
            return normal_interval(params, se, alpha)
        if self.draws is None:
            raise InputError(
                f"method={method!r} needs cov_type='bootstrap'; this fit allows only "
                "method='normal'."
            )
        needed = int(np.ceil(2 / alpha - 1 - 1e-9))
        if len(self.draws) < needed:
            raise InputError(
                f"{len(self.draws)} replicates are too few for alpha={alpha:g}. Refit "
                f"with n_boot of at least {needed}, or use conf_int(method='normal')."
            )
        ends = np.quantile(self.draws, [alpha / 2, 1 - alpha / 2], axis=0).T
        return ends if method == "percentile" else 2 * params[:, None] - ends[:, ::-1]


def normal_interval(value: Array, se: Array, alpha: float) -> Array:
    reach = -special.ndtri(options.alpha_level(alpha) / 2) * se
    return np.column_stack([value - reach, value + reach])


def z_test(value: Array, se: Array) -> tuple[Array, Array]:
    """Give z statistics and two-sided p-values."""
    with np.errstate(divide="ignore", invalid="ignore"):
        z = value / se
    return z, 2 * special.ndtr(-np.abs(z))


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
    leverage = np.minimum(leverage, 0.5)[nodes]
    sizes, axes = np.linalg.eigh(Gram(q)((1 - leverage[None]) ** -2 / len(q))[0])
    return (axes * np.sqrt(sizes)) @ axes.T


def measure(
    problem: Problem, estimate: Estimate, settings: InferenceSettings
) -> Uncertainty:
    cov_type, n_boot = settings.cov_type, settings.n_boot
    if cov_type == "none":
        return Uncertainty(cov_type)
    basis, n_nodes, clustered = (
        problem.basis,
        problem.n_nodes,
        problem.groups is not None,
    )
    if clustered and n_nodes < FEW_CLUSTERS:
        _warn(
            f"groups has only {n_nodes} clusters. With fewer than {FEW_CLUSTERS}, "
            "intervals tend to be too narrow and p-values too small.",
            InferenceWarning,
        )
    linearised = sandwich(problem, estimate.influence()) if estimate.influence else None
    if cov_type == "sandwich":
        assert linearised is not None
        factor = linearised.root() * np.sqrt(
            n_nodes / (n_nodes - 1) if clustered else 1
        )
        return Uncertainty(cov_type, basis.to_params(factor.T).T)

    deviations = replicate(problem, estimate.replicator(), settings)
    deviations = deviations[np.isfinite(deviations).all(axis=1)]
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
    if linearised is not None:
        deviations = deviations @ linearised.calibration().T
    deviations = deviations @ _leverage_correction(problem)
    factor = root(np.atleast_2d(np.cov(deviations.T)))
    return Uncertainty(
        cov_type,
        basis.to_params(factor.T).T,
        basis.to_params(estimate.coef + deviations),
        n_failed,
    )
