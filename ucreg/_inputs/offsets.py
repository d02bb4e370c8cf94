"""Read a GLM's offset and exposure, for the rows of a fit or for new ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._typing import Array
from ..exceptions import InputError
from .columns import as_floats, each_or_all, require
from .mistakes.codes import check_codes


def offsets_among(offset: Any, exposure: Any) -> dict[str, Any]:
    given = {"offset": offset, "exposure": exposure}
    return {kind: value for kind, value in given.items() if value is not None}


def read_offsets(
    given: Mapping[str, Any], data: pd.DataFrame, needed: Array | bool = True
) -> dict[str, Array]:
    """Give each row's offset and exposure; NaN if missing, or bad but unneeded."""
    parts = {}
    for kind, value in given.items():
        column = each_or_all(value, data, kind)
        values = as_floats(column, kind)
        wrong = np.isinf(values) | (values <= 0) & (kind == "exposure")
        expected = "positive numbers" if kind == "exposure" else "finite numbers"
        require(~(wrong & needed), column, kind, expected)
        parts[kind] = np.where(wrong, np.nan, values)
        used = np.where(needed, parts[kind], np.nan)
        check_codes(kind, used)
        if kind == "offset":  # It is usually the logarithm of an exposure.
            check_codes("exp(offset)", np.exp(np.minimum(used, 40)).round(6))
    return parts


def total(parts: Mapping[str, Array]) -> Array:
    return np.asarray(parts.get("offset", 0) + np.log(parts.get("exposure", 1)))


def offset_of(
    rows: pd.DataFrame, given: Mapping[str, Any], names: Mapping[str, str]
) -> Array:
    """Give some rows' offset. What is not `given` comes from its column in `names`."""
    for kind, name in names.items():
        if kind not in given and not (name and name in [*rows, *rows.index.names]):
            column = f"the column {name!r}" if name else "a model that names its column"
            raise InputError(
                f"The model has an {kind}, so new rows need one. Use {column}, or "
                f"predict(..., {kind}=); {kind}={int(kind == 'exposure')} leaves it "
                "out."
            )
    return total(read_offsets({**names, **given}, rows))
