"""Read the ids in pairs that stand for known values, and place those in the target."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._checks.notes import ambiguous
from ..._data.distribution import Distribution
from ..._data.pairs import Pairs
from ..._typing import Array
from ...exceptions import InputError
from ..columns import as_floats, labels_index, require

#: An anchor may win this much more or less often than any noise would explain, and by
#: so many standard errors, as its rows need not be a random draw.
_SLACK, _ERRORS = 0.15, 4


def anchor_ids(anchors: Any, index: pd.Index) -> pd.Index:
    """Read the ids alone, from a list of them or from the mapping to their values."""
    if not pd.api.types.is_list_like(anchors) or not len(anchors):
        raise InputError(f"anchors must name some ids; got {anchors!r}.")
    ids = labels_index(list(anchors.keys() if hasattr(anchors, "keys") else anchors))
    if len(twice := ids[ids.duplicated() | ids.isin(index.to_flat_index())]):
        raise InputError(
            f"Each anchor needs an id of its own, which no row of data has; got "
            f"{few(twice)}. For rows whose values are known, use known= or bounds=."
        )
    return ids


def amounts_of(anchors: Any, ids: pd.Index, index: pd.Index) -> Array:
    """Give the value of each of the `ids` that is an anchor, and NaN for the rest."""
    if not isinstance(anchors, Mapping | pd.Series):
        raise InputError(
            "anchors must map ids in pairs to their values, as in {'vignette': 20_000};"
            f" got {anchors!r:.60}."
        )
    given = pd.Series([v for _, v in anchors.items()], anchor_ids(anchors, index))
    amounts = as_floats(given, "anchors")
    require(np.isfinite(amounts), given, "anchors", "finite numbers")
    found = given.index.get_indexer(labels_index(ids.to_numpy(object)))
    if found.max(initial=-1) < 0:
        raise InputError(
            f"No answer in pairs names any of anchors: {few(given.index)}."
        )
    return np.asarray(np.r_[amounts, np.nan][found])


def ranks_of(amounts: Array, target: Distribution) -> Array:
    """Give the shares of the target that lie under each amount, and up to it."""
    raw = target.raw
    if len(outside := amounts[(amounts < raw[0]) | (amounts > raw[-1])]):
        raise InputError(
            f"anchors has values beyond every value of the target: {few(outside)}. "
            "Give them in the target's own units, before the formula's left side."
        )
    return target.under[[np.searchsorted(raw, amounts, k) for k in ("left", "right")]]


def check_amounts(amounts: Array, ranks: Array, pairs: Pairs, n_rows: int) -> None:
    """An anchor is the higher as often as its rank says, or with noise nearer half."""
    count, won = (
        np.bincount(pairs.second - n_rows, own, len(amounts))
        for own in (pairs.count, pairs.losses + pairs.ties / 2)
    )
    share, rank = won / np.maximum(count, 1), ranks.mean(axis=0)
    excess = np.abs(share - share.clip(np.minimum(rank, 0.5), np.maximum(rank, 0.5)))
    if (wrong := (excess - _SLACK) * 2 * np.sqrt(count) > _ERRORS).any():
        k = np.argmax(wrong * excess)
        ambiguous(
            "anchor-values",
            "anchors",
            f"The anchor of {amounts[k]:,g} is above {rank[k]:.0%} of the target, but "
            f"was called the higher in {share[k]:.0%} of its answers. Check its value "
            "and its units.",
        )
