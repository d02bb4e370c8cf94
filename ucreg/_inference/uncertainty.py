"""A fit's uncertainty, and its intervals."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .._checks import options
from .._typing import Array
from ..exceptions import InputError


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
