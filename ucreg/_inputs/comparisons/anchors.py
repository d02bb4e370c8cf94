"""Read the ids in pairs that stand for known values, and place those in the target."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._data.distribution import Distribution
from ..._typing import Array
from ...exceptions import InputError
from ..columns import as_floats, labels_index, require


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
