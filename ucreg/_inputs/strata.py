"""Make the design of a sample that was drawn in strata and clusters."""

from typing import Any

import numpy as np
import pandas as pd

from .._checks.messages import few
from .._typing import Array
from .._variance.designs import SamplingDesign
from ..exceptions import InputError
from .columns import require, require_labels
from .mistakes.disguises import check_spellings


def number_labels(column: pd.Series, what: str) -> tuple[Array, pd.Index]:
    """Number the clusters or strata of some rows, with -1 for none."""
    require_labels(column, what)
    codes, labels = pd.factorize(column)
    check_spellings(what, pd.Series(labels))
    return codes.astype(np.int64), labels


def _fractions(fpc: Array, codes: Array, sizes: Array, labels: Any) -> Array:
    """Turn each row's fraction, or count of first-stage units, into its stratum's."""
    given = np.empty(len(sizes))
    given[codes] = fpc
    if (varies := ~np.isclose(given[codes], fpc, atol=0)).any():
        raise InputError(
            f"fpc varies within {few(np.array(labels)[np.unique(codes[varies])])}. It "
            "takes one sampling fraction, or count of first-stage units, for a stratum."
        )
    if given.max() <= 1:
        return given
    if (short := given < sizes).any():
        raise InputError(
            f"fpc has counts of first-stage units, but {few(given[short])} for "
            f"{few(np.array(labels)[short])}, where {few(sizes[short])} were sampled. "
            "Give counts for every stratum, or else fractions from 0 to 1."
        )
    return np.asarray(sizes / given)


def stratified(
    clusters: pd.Series | None,
    strata: pd.Series | None,
    fpc: Array | None,
    kept: Array,
    regressed: Array,
) -> SamplingDesign:
    """Make the design of all the rows given, and then keep some.

    Its degrees of freedom are the clusters that are regressed on, less their strata.
    """
    codes = np.arange(len(kept))
    in_stratum, labels = np.zeros(len(kept), int), ["all rows"]
    if strata is not None:
        in_stratum, labels = number_labels(strata, "strata")
        require(in_stratum >= 0, strata, "strata", "a stratum for every row")
    if clusters is not None:
        own, names = number_labels(clusters, "groups")
        if len(names) < 2:
            raise InputError(
                f"groups has only one cluster, {few(names)}; it needs many."
            )
        # Labels may start again in each stratum. A row with none stands alone.
        nested = np.where(own < 0, -1 - codes, own * len(labels) + in_stratum)
        codes = pd.factorize(nested)[0]
    of_clusters = np.empty(codes.max() + 1, np.intp)
    of_clusters[codes] = in_stratum
    sizes, fractions = np.bincount(of_clusters), np.zeros(len(labels))
    if fpc is not None:
        fractions = _fractions(fpc, in_stratum, sizes, labels)
    if (lonely := (sizes == 1) & (fractions < 1)).any():
        raise InputError(
            f"strata has only one {'row' if clusters is None else 'cluster'} in "
            f"{few(np.array(labels)[lonely])}, which shows no variance. Merge each "
            "with a similar stratum. For one taken with certainty, a model also "
            "takes fpc=1."
        )
    df = len(np.unique(codes[regressed])) - len(np.unique(in_stratum[regressed]))
    if df < 1:
        raise InputError(
            "The rows that are regressed on lie in only one cluster of each stratum, "
            "so the design leaves no degrees of freedom. Use a wider subset=, or merge "
            "similar strata."
        )
    return SamplingDesign(codes[kept], of_clusters, fractions, df)
