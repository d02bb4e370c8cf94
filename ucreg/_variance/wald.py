"""Wald tests of linear constraints."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from .._checks import options
from .._checks.messages import few
from .._data.account import Account
from .._typing import Array
from ..exceptions import InputError
from .uncertainty import Uncertainty

#: With fewer degrees of freedom a constraint, Hotelling's T^2 is too rough a guide.
_DF_PER_CONSTRAINT = 2
#: Chi-squared is kept, as in statsmodels, while its 5% test rejects less than this.
_LARGEST_SIZE = 0.07


def hotelling(statistic: float, rank: int, df: float) -> float:
    """Return the p-value of a Wald statistic whose covariance has these df."""
    left = max(df - rank + 1, 1)
    return float(special.fdtrc(rank, left, statistic * left / (rank * df)))


def _covariance_df(
    rank: int, n_params: int, uncertainty: Uncertainty, account: Account
) -> float:
    """Return the df of a Wishart matrix that is as noisy as this covariance.

    Each source's noise inflates the statistic by about rank over its df. The variance
    of a mean of m rows has the relative variance 2 / m, and a coefficient rests on
    about n / k rows. So the rows inflate it by 2 k / n, times `noise_ratio`.
    """
    n_rows = account.n_known or min(account.n_rows, 2 * account.n_pairs)
    inflation = 2 * uncertainty.noise_ratio * n_params / n_rows
    sources = {"rows, or fewer coefficients": rank / inflation}
    if account.design_df is not None:
        sources["clusters"] = account.design_df
    if uncertainty.draws is not None:
        sources["replicates (n_boot)"] = len(uncertainty.draws) - 1
    name = min(sources, key=sources.__getitem__)
    df = 1 / sum(1 / max(size, 1) for size in sources.values())
    if rank > 1 and df < _DF_PER_CONSTRAINT * rank:
        times = len(sources) * _DF_PER_CONSTRAINT * rank / max(sources[name], 1)
        raise InputError(
            f"The covariance is too noisy to support a joint test of {rank} "
            f"constraints. That would need up to {times:.1f} times as many {name}; or "
            "test fewer."
        )
    return df


def wald(
    params: Array,
    uncertainty: Uncertainty,
    account: Account,
    matrix: Array,
    values: Array,
) -> tuple[float, float, int]:
    """Return the chi-squared statistic, its p-value and its degrees of freedom."""
    se = uncertainty.standard_errors()
    unit = np.where(se > 0, se, 1)
    size = np.linalg.norm(matrix * unit, axis=1)
    if not size.all():
        raise InputError("A constraint has a zero for every term; leave it out.")
    matrix, values = matrix / size[:, None], values / size
    rank = int(np.linalg.matrix_rank(matrix * unit))
    solution = np.linalg.lstsq(matrix * unit, values, rcond=None)[0]
    if not np.allclose((matrix * unit) @ solution, values):
        raise InputError("The constraints contradict each other; leave one out.")
    axes, spreads, _ = np.linalg.svd(matrix @ uncertainty.factor(), full_matrices=False)
    df = _covariance_df(rank, len(params), uncertainty, account)
    if len(spreads) < rank or spreads[rank - 1] <= 1e-13:
        raise InputError(
            f"The covariance cannot support a joint test of {rank} constraints. Use "
            "more replicates or clusters, or test fewer."
        )
    scores = (matrix @ params - values) @ axes[:, :rank] / spreads[:rank]
    statistic = float(scores @ scores)
    if uncertainty.df is not None:
        # One constraint always agrees with its t test.
        df = uncertainty.df if rank == 1 else min(df, uncertainty.df)
    elif rank == 1 or hotelling(special.chdtri(rank, 0.05), rank, df) < _LARGEST_SIZE:
        return statistic, float(special.chdtrc(rank, statistic)), rank
    return statistic, hotelling(statistic, rank, df), rank


def term_contrasts(
    terms: Mapping[str, slice], n_params: int, skip_single: bool, combine_terms: Any
) -> dict[str, Array]:
    """Return each term's contrast, and one for all the terms that hold each text."""
    least = 1 + options.flag("skip_single", skip_single)
    unit = np.eye(n_params)
    found = {term: unit[span] for term, span in terms.items()}
    found = {term: rows for term, rows in found.items() if len(rows) >= least}
    texts = [combine_terms] if isinstance(combine_terms, str) else combine_terms
    for text in [] if texts is None else texts:
        spans = [s for t, s in terms.items() if isinstance(text, str) and text in t]
        if not spans:
            raise InputError(
                f"combine_terms has {text!r}, which is in none of {few(terms, 12)}."
            )
        label = f"{text} (all terms)" if text in found else text
        found[label] = np.vstack([unit[span] for span in spans])
    return found
