"""Choose how the rows were sampled: independently, in clusters, or by replicates."""

from typing import Any

import numpy as np
import pandas as pd

from .._checks.messages import few
from .._checks.notes import ambiguous
from .._typing import Array
from .._variance.designs import Replicated, SamplingDesign
from ..exceptions import InputError
from .columns import as_amounts
from .row_options import RowOptions
from .rows import Rows
from .strata import stratified

#: Replicates' totals are within this factor of the weights' own, on average.
_SAME_SCALE = 1.5
#: With the right scale, replicates give independent rows about their true variance. A
#: built-in finite-population correction, or raking, moves that by a smaller factor.
_RIGHT_SCALE = 1.8


def _replicated(
    replicates: Array, scale: Any, weights: Array, rows: Rows, labels: pd.Index
) -> Replicated:
    scales, weighted = as_amounts(np.ravel(scale), "replicate_scale"), rows.weighted
    if (
        len(replicates) < 2
        or len(scales) not in (1, len(replicates))
        or not scales.any()
    ):
        raise InputError(
            "replicate_weights needs two or more replicates, and replicate_scale a "
            f"positive number for all or for each; got {len(replicates)} and "
            f"{few(scales)}."
        )
    if (wrong := weighted & ~np.isfinite(replicates).all(axis=0)).any():
        raise InputError(
            f"replicate_weights is missing or infinite in rows {few(labels[wrong])}. A "
            "row that a replicate leaves out has the weight 0 in it."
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


def sampling_of(
    given: RowOptions, replicate_scale: Any, rows: Rows, labels: pd.Index
) -> tuple[SamplingDesign, str]:
    """Return the ranked rows' design, and a phrase on it for the summary."""
    design: SamplingDesign
    parts, stated = [], (given.clusters, given.strata, given.fpc)
    if given.replicates is not None:
        design = _replicated(
            given.replicates, replicate_scale, given.weights, rows, labels
        )
        parts.append(f"{len(given.replicates)} replicate weights")
    elif all(part is None for part in stated):
        return SamplingDesign.independent(int(rows.ranked.sum())), ""
    else:
        design = stratified(*stated, rows.ranked, rows.regressed)
    if given.strata is not None:
        parts.append(f"{len(design.fractions):,} strata")
    if given.fpc is not None:
        parts.append("finite-population correction")
    return design, ", ".join([*parts, f"{design.df:,} df"]) if parts else ""
