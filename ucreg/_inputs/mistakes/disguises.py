"""Spot numbers and dates stored as text, and labels spelt in several ways."""

import re
import unicodedata
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import few
from ..._checks.notes import ambiguous
from ..columns import PARSING_ADVICE, kind_of

#: Up to this many levels may well be meant as levels, whatever they look like.
_FEW_LEVELS = 20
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


def disguise(what: str, code: str, values: pd.Series) -> str:
    """Say why values that would turn into dummies should not; empty if they may."""
    kind = kind_of(values)
    if values.dtype.kind in "biuf":
        return ""
    counts = values.value_counts().loc[lambda counts: counts > 0]
    labels = [str(label).strip() for label in counts.index]
    if kind == "category" and len(labels) > _FEW_LEVELS:
        numbers, words = _numbers_and_words(counts.index)
        if words and len(numbers) > len(words) and not isinstance(numbers[0], str):
            return _labelled(what, code, words)
    # Categories are meant as such, unless they are many amounts spelt as text.
    if kind == "category" and (
        len(labels) <= _FEW_LEVELS
        or not all(isinstance(label, str) for label in counts.index)
        or all(map(str.isalnum, labels))
    ):
        return ""

    def mostly(pattern: re.Pattern[str]) -> bool:
        found = np.array([pattern.fullmatch(label) is not None for label in labels])
        by_rows = counts.to_numpy()[found].sum() / len(values)
        return bool(by_rows > 0.5 or found.mean() > 0.5)

    factor = f"If its values really are categories, write C({code})."
    if kind == "time" or mostly(_DATE):
        return (
            f"{what} holds dates or times, such as {few(labels, 3)}. Convert it to a "
            f"number, such as the year or days elapsed. {factor}"
        )
    if mostly(_NUMBER) or (len(labels) > _FEW_LEVELS and mostly(_MEASURE)):
        labels.sort(key=lambda label: re.fullmatch(r"-?\d*\.?\d+", label) is not None)
        return (
            f"{what} is text that mostly reads as numbers, such as {few(labels)}. "
            f"{PARSING_ADVICE} {factor}"
        )
    return ""


def _numbers_and_words(labels: pd.Index) -> tuple[list[Any], list[str]]:
    numbers, words = [], []
    for label in labels:
        if isinstance(label, Real) or (isinstance(label, str) and label.isdecimal()):
            numbers.append(label)
        elif isinstance(label, str):
            words.append(label)
    return numbers, words


def _labelled(what: str, code: str, words: list[str]) -> str:
    return (
        f"{what} mostly reads as numbers, but has the labels {few(words)}, so each "
        "value gets a dummy of its own. Replace the labels by numbers or NaN; for a "
        "Stata file, use read_stata(..., convert_categoricals=False). If its values "
        f"really are categories, write C({code})."
    )


def check_labelled_numbers(what: str, code: str, values: pd.Series) -> None:
    """Refuse categories that may be a number with a few labelled values."""
    if kind_of(values) != "category":
        return
    numbers, words = _numbers_and_words(values.unique())
    if len(numbers) <= len(words) or not words:
        return
    # Digits as text are often codes, as in "01", "2A" or a short scale.
    if not isinstance(numbers[0], str) or (
        len(numbers) > _FEW_LEVELS and all(map(str.isalpha, words))
    ):
        ambiguous("numbers-as-levels", what, _labelled(what, code, words))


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
