"""Write plain values as strict JSON, and read them back exactly."""

import datetime
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from ...exceptions import SavedFileError

_READERS: dict[str, Callable[[Any], Any]] = {
    "$float": float,
    "$decimal": Decimal,
    "$tuple": tuple,
    "$dict": dict,
    "$array": lambda parts: np.array(parts[0], dtype=parts[1]).reshape(parts[2]),
    "$interval": lambda parts: pd.Interval(*parts),
    "$timestamp": pd.Timestamp,
    "$date": datetime.date.fromisoformat,
    "$timedelta": pd.Timedelta,
    "$period": lambda parts: pd.Period(*parts),
}


def encode(value: Any) -> Any:
    """Keep JSON's own types; make any other a one-key object, as in ``$tuple``."""
    match value:
        case float() | np.floating():
            return (
                float(value) if math.isfinite(value) else {"$float": str(float(value))}
            )
        case None | bool() | int() | str():
            return value
        case np.bool_() | np.integer():
            return value.item()
        case list() | range():
            return [encode(item) for item in value]
        case tuple():
            return {"$tuple": encode(list(value))}
        case dict() if all(isinstance(k, str) and k not in _READERS for k in value):
            return {key: encode(item) for key, item in value.items()}
        case dict():
            return {"$dict": encode([list(item) for item in value.items()])}
        case np.ndarray():
            kind = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}.get(
                value.dtype.kind, "object"
            )
            return {
                "$array": [
                    encode(value.astype(kind).ravel().tolist()),
                    kind,
                    list(value.shape),
                ]
            }
        case Decimal():
            return {"$decimal": str(value)}
        case pd.Interval():
            return {"$interval": encode([value.left, value.right, value.closed])}
        case datetime.datetime() | np.datetime64():
            return {"$timestamp": pd.Timestamp(value).isoformat()}
        case datetime.date():
            return {"$date": value.isoformat()}
        case datetime.timedelta():
            return {"$timedelta": pd.Timedelta(value).isoformat()}
        case pd.Period():
            return {"$period": [str(value), value.freqstr]}
    raise SavedFileError(
        f"A value of type {type(value).__name__} in the formula or its levels cannot "
        "be saved. Use numbers, text or lists of them."
    )


def decode(entry: dict[str, Any]) -> Any:
    """Undo `encode` for one JSON object; use it as ``object_hook``."""
    if len(entry) == 1:
        ((tag, parts),) = entry.items()
        if tag in _READERS:
            return _READERS[tag](parts)
    return entry
