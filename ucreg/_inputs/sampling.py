"""Read how a sample was drawn: its clusters, strata and fractions, or replicates."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._checks.messages import counted, few
from .._checks.notes import ambiguous
from .._typing import Array
from .._variance.designs import Replicated, SamplingDesign
from ..exceptions import InputError
from .columns import as_amounts, as_floats, as_frame, is_table, require_labels
from .mistakes.disguises import check_spellings
from .rows import Rows
from .settings import Settings
from .survey import per_row, read_groups

#: Replicates' totals are within this factor of the weights' own, on average.
_SAME_SCALE = 1.5
#: With the right scale, replicates give independent rows about their true variance. A
#: built-in finite-population correction, or raking, moves that by a smaller factor.
_RIGHT_SCALE = 1.8


def _read_strata(strata: pd.Series | None, n_rows: int) -> tuple[Array, Any]:
    if strata is None:
        return np.zeros(n_rows, np.intp), ["all rows"]
    require_labels(strata, "strata")
    codes, labels = pd.factorize(strata)
    if (codes < 0).any():
        raise InputError(
            f"strata is missing in {counted((codes < 0).sum(), 'row')}: "
            f"{few(strata.index[codes < 0])}. Every sampled row has a stratum; fill it."
        )
    check_spellings("strata", pd.Series(labels))
    return codes, labels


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
    in_stratum, labels = _read_strata(strata, len(kept))
    codes = np.arange(len(kept))
    if clusters is not None:
        own = read_groups(clusters)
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


def _replicate_columns(value: Any, data: pd.DataFrame) -> Array:
    """Give the replicate weights, with a row for each replicate."""
    if isinstance(value, np.ndarray) and value.ndim == 2:
        value = list(value.T)
    elif is_table(value):
        labelled = isinstance(value, pd.DataFrame)
        columns = as_frame(value, "replicate_weights").items()
        value = [column if labelled else column.array for _, column in columns]
    if not isinstance(value, list | tuple | pd.Index) or len(value) < 2:
        raise InputError(
            "replicate_weights must be a list of two or more columns' names, or a "
            f"frame with a column for each replicate; got {value!r:.60}."
        )
    columns = (per_row(each, data, "replicate_weights", None) for each in value)
    return np.array([as_floats(column, "replicate_weights") for column in columns])


def _replicated(
    settings: Settings, data: pd.DataFrame, weights: Array, rows: Rows
) -> Replicated:
    replicates = _replicate_columns(settings.replicate_weights, data)
    scales = as_amounts(np.ravel(settings.replicate_scale), "replicate_scale")
    if len(scales) not in (1, len(replicates)) or not scales.any():
        raise InputError(
            "replicate_scale must be a positive number, or one for each of the "
            f"{len(replicates)} replicates; got {few(scales)}."
        )
    weighted = rows.weighted
    if (wrong := weighted & ~np.isfinite(replicates).all(axis=0)).any():
        raise InputError(
            f"replicate_weights is missing or infinite in rows {few(data.index[wrong])}"
            ". A row that a replicate leaves out has the weight 0 in it."
        )
    changes = np.zeros(replicates.shape)
    changes[:, weighted] = replicates[:, weighted] / weights[weighted] - 1
    ratio = 1 + np.average(changes.mean(axis=0)[weighted], weights=weights[weighted])
    if not 1 / _SAME_SCALE < ratio < _SAME_SCALE:
        raise InputError(
            f"replicate_weights add up to {ratio:.3g} times weights=, but must be on "
            "its scale. Give the full sample's weights as weights=; and if the "
            "replicates are factors, multiply them by those."
        )
    design = Replicated.of(
        rows.ranking_weights(weights),
        changes[:, rows.ranked],
        scales * np.ones(len(changes)),
        rows.inside,
    )
    coverage = np.average(1 - design.row_fractions, weights=design.weights**2)
    if not 1 / _RIGHT_SCALE < coverage < _RIGHT_SCALE:
        ambiguous(
            "replicate-scale",
            "replicate_scale",
            f"With this replicate_scale, the replicates give {coverage:.2g} "
            "times the variance of independent rows. Unless they have a large "
            "finite-population correction built in, check it against the survey's own "
            "formula.",
        )
    return design


def read_design(
    settings: Settings,
    data: pd.DataFrame,
    clusters: pd.Series | None,
    weights: Array,
    rows: Rows,
) -> tuple[SamplingDesign, str]:
    """Return the ranked rows' design, and a phrase on it for the summary."""
    strata, fpc, parts = per_row(settings.strata, data, "strata", None), None, []
    if settings.fpc is not None:
        single = isinstance(settings.fpc, Real)
        column = [settings.fpc] * len(data) if single else settings.fpc
        fpc = as_amounts(per_row(column, data, "fpc", None), "fpc")
    design: SamplingDesign
    if settings.replicate_weights is not None:
        design = _replicated(settings, data, weights, rows)
        parts.append(f"{len(design.changes)} replicate weights")
    elif clusters is None and strata is None and fpc is None:
        return SamplingDesign.independent(int(rows.ranked.sum())), ""
    else:
        design = stratified(clusters, strata, fpc, rows.ranked, rows.regressed)
    if strata is not None:
        parts.append(f"{len(design.fractions):,} strata")
    if fpc is not None:
        parts.append("finite-population correction")
    return design, ", ".join([*parts, f"{design.df:,} df"]) if parts else ""
