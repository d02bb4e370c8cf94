"""Spot numbers and dates stored as text, and labels spelt in several ways."""

import re
import unicodedata
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._checks.notes import ambiguous
from ...exceptions import InputError
from ..columns import kind_of

#: Up to this many levels may well be meant as levels, whatever they look like.
_FEW_LEVELS = 20
_CONVERT = "Convert it to numbers; or if its values are categories, put it inside C()."
_CURRENCIES = (
    "USD|EUR|GBP|JPY|CNY|RMB|INR|IDR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RUB|TRY|"
    "BRL|MXN|ZAR|KES|NGN|KRW|PHP|PKR|BDT"
)
_UNIT = rf"(?:[A-Z]{{0,2}}\$|[€£¥₹₩₦₽%]|{_CURRENCIES}|(?:Rp|Rs|kr)\.?|zł)?"
_DIGITS = r"[-+−]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(rf"[-+−(']?\s*{_UNIT}\s*{_DIGITS}\s*{_UNIT}[-)]?")
#: Such as "72 kg". A few of these are as likely to be labels, such as "3 rooms".
_MEASURE = re.compile(rf"{_UNIT}\s*{_DIGITS}\s*[^\W\d]+[\w./]*")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}|\d{{1,2}}[- ]?{_MONTH}[- ]?\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}},? \d{{4}})(?:[T ]\d.*)?"
    r"|\d{1,2}:\d\d(?::\d\d)?(?: ?[ap]m)?",
    re.IGNORECASE,
)


def check_disguise(what: str, values: pd.Series) -> None:
    """Refuse numbers or dates that would get a dummy for each of their values."""
    if values.dtype.kind in "biuf":
        return
    kind, counts = kind_of(values), values.value_counts().loc[lambda counts: counts > 0]
    labels = [str(label).strip() for label in counts.index]
    if kind == "category":
        _check_labelled_numbers(what, counts.index)
        # Categories are meant as such, unless they are many amounts spelt as text.
        is_text = all(isinstance(label, str) for label in counts.index)
        if len(labels) <= _FEW_LEVELS or not is_text or all(map(str.isalnum, labels)):
            return

    def mostly(pattern: re.Pattern[str]) -> bool:
        found = np.array([pattern.fullmatch(label) is not None for label in labels])
        by_rows = counts.to_numpy()[found].sum() / len(values)
        return bool(by_rows > 0.5 or found.mean() > 0.5)

    if kind == "time" or mostly(_DATE):
        held = "dates or times"
    elif mostly(_NUMBER) or (len(labels) > _FEW_LEVELS and mostly(_MEASURE)):
        held = "text that mostly reads as numbers"
        labels.sort(key=lambda label: re.fullmatch(r"-?\d*\.?\d+", label) is not None)
    else:
        return
    raise InputError(f"{what} holds {held}, such as {few(labels)}. {_CONVERT}")


def _check_labelled_numbers(what: str, levels: pd.Index) -> None:
    """Refuse categories that may be a number with a few labelled values."""
    numbers = [v for v in levels if isinstance(v, Real) or str(v).isdecimal()]
    words = [v for v in levels if isinstance(v, str) and not v.isdecimal()]
    if not 0 < len(words) < len(numbers):
        return
    message = f"{what} holds numbers, and also the labels {few(words)}. {_CONVERT}"
    is_text = isinstance(numbers[0], str)
    if not is_text and len(levels) > _FEW_LEVELS:
        raise InputError(message)
    # Digits as text are often codes, as in "01", "2A" or a short scale.
    if not is_text or len(numbers) > _FEW_LEVELS and all(map(str.isalpha, words)):
        ambiguous("numbers-as-levels", what, message)


def _bare(label: Any) -> str:
    """Drop case, spaces, unseen characters, quotes and a closing stop."""
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    seen = "".join(filter(str.isprintable, "".join(text.split())))
    return seen.strip("'\"").rstrip(".,;")


def check_spellings(name: Any, values: pd.Series) -> None:
    """Refuse labels that are blank, or that differ only by case or spaces."""
    if values.dtype.kind in "biufmM":
        return
    spellings: dict[str, list[Any]] = {}
    for label in values.unique():
        spellings.setdefault(_bare(label), []).append(label)
    alike = [labels for labels in spellings.values() if len(labels) > 1]
    if alike:
        ambiguous(
            "similar-labels",
            repr(name),
            f"{name!r} has levels that differ only by case or spaces, or look alike: "
            f"{few(alike)}. To merge them, use .str.strip().str.lower().",
        )
    if "" in spellings:
        ambiguous(
            "similar-labels",
            repr(name),
            f"{name!r} has blank text, {few(spellings[''])}. If it means missing, "
            "replace it with NaN.",
        )
