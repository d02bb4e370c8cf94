"""Match the codes in a column of answers, however a file has spelt them."""

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..._typing import Array


def fold(value: Any) -> Any:
    return (
        value.strip().casefold().replace("’", "'") if isinstance(value, str) else value
    )


def _spelt(value: Any) -> str:
    return str(fold(str(value))).removesuffix(".0")


def has_code(answers: pd.Series, codes: Any) -> Array:
    """Mark the answers that are one of the codes, as a number or as text."""
    wanted = {fold(c) for c in (codes if pd.api.types.is_list_like(codes) else [codes])}
    wanted |= {_spelt(code) for code in wanted if code is not None}
    position, labels = pd.factorize(answers)
    found = [fold(label) in wanted or _spelt(label) in wanted for label in labels]
    return np.array([*found, False])[position]


def numbers_in_text(answers: pd.Series) -> pd.Series:
    """Read the numbers of a column that one text code has turned into text."""
    if answers.dtype.kind in "biuf":
        return answers
    position, labels = pd.factorize(answers)
    numbers = np.array([*map(_number, labels.tolist()), np.nan], dtype=object)
    return pd.Series(numbers[position], dtype=object)


def _number(label: Any) -> Any:
    """Keep whole numbers as they are, because floats round long ids."""
    if isinstance(label, Real):
        return label
    for parse in (int, float):
        with suppress(ValueError):
            return parse(str(label))
    return float("nan")
