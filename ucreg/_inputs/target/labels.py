"""Read the row labels of a published table as numbers.

Every word of a label must be understood. One that is not, or that can be read in two
ways, is refused.
"""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import pandas as pd

from ..._checks.messages import few
from ...exceptions import InputError

INF, ZERO = Decimal("inf"), Decimal(0)
#: No label of a bracket is longer than this, which bounds the time to match one.
_LONGEST = 300


class Bracket(NamedTuple):
    """Bounds as they are printed. "Under 5" has no lower one, and "nil" no width."""

    low: Decimal
    high: Decimal
    #: The finest decimal place in which a bound is printed.
    unit: Decimal = Decimal(1)
    #: Whether the label leaves its bound out, as "over 5" and "under 9" do.
    above_low: bool = False
    below_high: bool = False
    #: Whether nothing lies below zero, unless the table has a row for it.
    from_zero: bool = False


Row = Bracket | Literal["total", "unstated", "statistic"]

_DIGITS = r"(?:\d{1,3}(?:[ ']\d{3}(?!\d))+|\d+|(?<![\w.])(?=\.\d))(?:[.,]\d+)*"
_NUMBER = re.compile(
    rf"({_DIGITS})(?: ?(k|thousand|mn?|million|bn|billion|lakh|crore)s?(?![a-z]))?"
)
_POWERS = {"k": 3, "thousand": 3, "lakh": 5, "crore": 7, "bn": 9, "billion": 9}
_POWERS |= {"m": 6, "mn": 6, "million": 6}
_GROUPED = r"(?:\d*|[1-9]\d{{0,2}}(?:[ '{0}]\d{{3}})+|[1-9]\d?(?:{0}\d\d)+{0}\d{{3}})"
#: Well-formed numbers, by their decimal mark.
_FORMS = {
    ".": re.compile(_GROUPED.format(",") + r"(?:\.\d+)?"),
    ",": re.compile(_GROUPED.format(r"\.") + r"(?:,\d+)?"),
}
_CURRENCY = re.compile(
    r"(?:(?<![a-z])(?:us|au?|ca?|nz|hk|s|r))?\$|[€£¥₹₩₦₽₱₪]|(?<![a-z])(?:dollars?|euros?"
    r"|usd|eur|gbp|cad|aud|nzd|chf|sek|nok|dkk|inr|jpy|zar|(?:rs|rp|kr)\.?)(?![a-z])"
)
_SYMBOLS = {
    "eur": "€",
    "euro": "€",
    "gbp": "£",
    "inr": "₹",
    "r": "₹",
    "jpy": "¥",
    "dollar": "$",
}
_SYMBOLS |= dict.fromkeys(("usd", "cad", "aud", "nzd"), "$")
_MEASURES = {"year", "yr", "month", "week", "day", "hour", "minute", "annum", "%"}
_MEASURES |= {"kg", "cm", "km", "mile", "acre", "hectare"}
_FILLERS = {"a", "per", "of", "with", "income", "earning", "person", "old", "aged"}

_BELOW = r"under|less than|fewer than|below|lt|<"
_AT_MOST = r"up to and including|up to|at most|not? (?:over|more than|exceeding)|le|< ="
_ABOVE = r"over|more than|greater than|above|exceeding|gt|>"
_AT_LEAST = r"at least|from|between|ge|> ="
_UPWARDS = r"(?:or|and) (?:more|over|above|higher|greater|older|up|upward)|\+|plus"
_DOWNWARDS = r"(?:or|and) (?:less|under|below|fewer|lower|younger)"
_START = rf"(?:(?P<above>{_ABOVE}) |(?:{_AT_LEAST}) )?(?P<low>(?:- )?#)"
_STOP = rf"(?:(?P<below>{_BELOW}) |(?:{_AT_MOST}) )"
_HIGH = r"(?P<high>(?:- )?#)"
_LOSS = r"(?P<loss> (?:or|including) (?:loss|losses|less))?"
#: With # for each number. The last is a range whose top edge was left blank.
_SHAPES = [
    re.compile(shape)
    for shape in (
        rf"{_START}(?: (?:{_UPWARDS}))?(?: ,)?(?: (?:to|-|and|but|through) |"
        rf" (?=(?:{_BELOW}|{_AT_MOST}) )){_STOP}?{_HIGH}{_LOSS}",
        rf"{_STOP}{_HIGH}{_LOSS}",
        rf"{_HIGH} (?:{_DOWNWARDS})",
        rf"(?=[a-z>]){_START}",
        rf"{_START} (?:{_UPWARDS})",
        rf"{_START} (?:to|-)(?: nan| inf)?",
    )
]
_GRAMMAR = set(re.findall(r"[a-z]+", " ".join(s.pattern for s in _SHAPES)))
_GRAMMAR = (_GRAMMAR | {"no", "#", *"-+<>=,"}) - {"a", "z", "low", "high"}

_NIL = r"(?:nil|none|zero|no|without|\W?0)"
_NEGATIVE = r"(?:negative|loss|losses)"
_INCOME = (
    r"(?: (?:(?:total|after-tax|adjusted|gross|net|personal|household|employment) )*"
    r"(?:income|earnings))?"
)
_OR = r"(?: or | and | ?/ ?)"
_WORDED: list[tuple[str, Row]] = [
    (
        r"(?:[a-z ]+ )?(?:not (?:stated|reported|known|applicable|specified|available)"
        r"|unknown|unspecified|missing|refused|(?:don't|do not) know|no answer"
        r"|no response|non-?response|prefer not to (?:say|answer))"
        r"(?: ?/ ?(?:refused|no answer|not stated))?|n/?a|nan"
        r"|partial income stated",
        "unstated",
    ),
    (
        rf"{_NIL}{_INCOME}(?:{_OR}{_NEGATIVE}{_INCOME})?"
        rf"|{_NEGATIVE}{_INCOME}{_OR}{_NIL}{_INCOME}",
        Bracket(ZERO, ZERO),
    ),
    (rf"{_NEGATIVE}{_INCOME}", Bracket(-INF, ZERO, below_high=True)),
    (r"(?:grand )?total(?: - .*|\b\D*)|(?:all|sum)\b\D*|with" + _INCOME, "total"),
    (r"(?:median|mean|average)\b.*", "statistic"),
]
_FLOAT = r"\s*([-+]?(?:inf|\d+\.?\d*(?:e[-+]?\d\d?)?))\s*"
_INTERVAL = re.compile(rf"([\[(\]]){_FLOAT}[,;]{_FLOAT}([\])\[])")
#: A footnote's mark, or the same bracket in other units, as in "$1-$149 ($1-$7,799)".
_ASIDE = re.compile(
    r"(?<=\S) ?(?:[(\[](?:\d{1,2}(?:,\d{1,2})?|[a-z]|note \d+)[)\]]|[*†:.]+"
    r"| \(\$[\d,]+(?: ?- ?\$[\d,]+| or more)\))$"
)
#: The number or letter of an answer, as a codebook prints it before the label.
_CODE = re.compile(
    r"\s*[(\[]?(?:-?\d{1,3}|[A-Za-z])(?:\.(?!\d)|[)\]:_]|\s*=|\s+[-–]\s|\s)\s*"
)


def _plain(label: str) -> str:
    """Drop what is only typography, and the headings in "Estimate!!Total:!!..."."""
    text = re.sub("[⁰¹²³⁴-⁹]+ *$", "", label.rpartition("!!")[2])
    text = unicodedata.normalize("NFKC", text).casefold()
    text = re.sub("[‐-―−]|--", "-", text).replace("’", "'").replace("&", " and ")
    text = text.replace("≤", "<=").replace("≥", ">=").replace("_", " ")
    text = re.sub(r"per ?cent\b", "%", text)
    text = _ASIDE.sub("", " ".join(text.split()))
    return re.sub(r"\((including loss(?:es)?)\)", r"\1", text)


def _between(low: Any, high: Any, above: bool, below: bool) -> Bracket | None:
    if not all(isinstance(bound, Real | str) for bound in (low, high)):
        return None
    low, high = (Decimal(repr(float(bound))) for bound in (low, high))
    high = INF if high.is_nan() else high
    if low.is_nan() or not (low < high or low == high == 0):
        return None
    places = [b.normalize().as_tuple().exponent for b in (low, high) if b.is_finite()]
    return Bracket(low, high, Decimal(1).scaleb(min([0, *places])), above, below)


class _Words(NamedTuple):
    """A label taken apart."""

    shape: str
    #: The digits of each number, and the word that multiplies them.
    numbers: list[tuple[str, str]]
    currencies: set[str]
    #: Words that are no part of a bracket, such as its unit.
    others: set[str]

    @classmethod
    def of(cls, text: str) -> "_Words":
        found = (c.rstrip("s.") for c in _CURRENCY.findall(text))
        currencies = {"$" if c[-1] == "$" else _SYMBOLS.get(c, c) for c in found}
        text = _CURRENCY.sub("\t", text.replace("#", "?"))
        numbers, others, shape = _NUMBER.findall(text), set(), []
        for word in re.findall(r"[^\W\d]+|\S", _NUMBER.sub(" # ", text)):
            stem = word.removesuffix("s") or word
            if word in _GRAMMAR or stem == "upward":
                shape.append(word if word in _GRAMMAR else stem)
            elif stem not in _FILLERS:
                others.add(stem)
        if not currencies:  # Then "m" is as likely to be metres.
            others |= {word for _, word in numbers if word == "m"}
            numbers = [(d, "" if word == "m" else word) for d, word in numbers]
        return cls(" ".join(shape), numbers, currencies, others)

    @property
    def shares_multiplier(self) -> bool:
        """Whether it is like "20-30k"."""
        return [bool(word) for _, word in self.numbers] == [False, True]

    def bracket(self, mark: str) -> Bracket | None:
        """Read it with this decimal mark."""
        match = next(filter(None, (s.fullmatch(self.shape) for s in _SHAPES)), None)
        if not match or not all(_FORMS[mark].fullmatch(d) for d, _ in self.numbers):
            return None
        values = [
            Decimal(re.sub(rf"[^\d{mark}]", "", digits).replace(",", "."))
            for digits, _ in self.numbers
        ]
        powers = [_POWERS.get(word, 0) for _, word in self.numbers]
        if self.shares_multiplier and values[0] < values[1]:
            powers[0] = powers[1]
        values = [v.scaleb(p) for v, p in zip(values, powers, strict=True)]
        unit = Decimal(1).scaleb(min(int(v.as_tuple().exponent) for v in values))
        parts, bounds = match.groupdict(), {"low": -INF, "high": INF}
        for side, value in zip(filter(parts.get, bounds), values, strict=True):
            bounds[side] = -value if parts[side][0] == "-" else value
        low, high = -INF if parts.get("loss") else bounds["low"], bounds["high"]
        if not bounds["low"] < high or (parts.get("loss") and bounds["low"] > 1):
            return None
        above, below = bool(parts.get("above")), bool(parts.get("below"))
        return Bracket(low, high, unit, above, below, from_zero=low == -INF)


def _first_reading(label: Any) -> Row | _Words | None:
    if isinstance(label, pd.Interval):
        return _between(label.left, label.right, label.open_left, label.open_right)
    if isinstance(label, tuple):
        numeric = len(label) == 2 and not any(isinstance(end, str) for end in label)
        return _between(label[0], label[1], False, False) if numeric else None
    if not isinstance(label, str):
        if pd.isna(label) is True:
            return "unstated"
        return Bracket(ZERO, ZERO) if isinstance(label, Real) and not label else None
    text = _plain(label[: _LONGEST + 1])
    if match := _INTERVAL.fullmatch(text):
        return _between(match[2], match[3], match[1] != "[", match[4] != "]")
    for pattern, row in _WORDED:
        if re.fullmatch(rf"(?:{pattern})(?: \(\D*\))?", text):
            return row
    words = _Words.of(text)
    return words if words.numbers and len(label) <= _LONGEST else None


def _decimal_mark(numbers: list[str]) -> str:
    """Choose the mark for a whole table. A comma before three digits is never one."""

    def like_thousands(mark: str) -> list[str]:
        return [
            n for n in numbers if re.fullmatch(rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}", n)
        ]

    fits = {m: all(map(form.fullmatch, numbers)) for m, form in _FORMS.items()}
    if fits[","] and not fits["."] and not like_thousands(","):
        return ","
    if fits[","] and like_thousands("."):
        raise InputError(
            f"The labels of counts have {few(like_thousands('.'), 3)}, where the point "
            "may mark thousands or decimals. Remove thousands points with "
            "counts.rename(lambda s: s.replace('.', '')), or use "
            "Marginal.from_brackets."
        )
    return "."


def read_labels(labels: Sequence[Any]) -> list[Row | None]:
    """Read a table's labels together, with None for each that cannot be read.

    If they cannot be read as they stand, each may begin with a code of its own.
    """
    rows = _read_together(labels)
    found = [_CODE.match(label) if isinstance(label, str) else None for label in labels]
    codes = [match[0] for match in found if match]
    if None in rows and len(set(codes)) == len(codes) > len(labels) / 2:
        bare = [x[m.end() :] if m else x for x, m in zip(labels, found, strict=True)]
        if None not in (without_codes := _read_together(bare)):
            return without_codes
    return rows


def _read_together(labels: Sequence[Any]) -> list[Row | None]:
    first = [_first_reading(label) for label in labels]
    worded = [row for row in first if isinstance(row, _Words)]
    mark = _decimal_mark([digits for row in worded for digits, _ in row.numbers])
    # A word in every label is the table's unit, or its subject.
    common = set.intersection(*(row.others for row in worded)) if worded[1:] else set()
    common = set(filter(str.isalpha, common))
    for units in (
        {c for row in worded for c in row.currencies},
        {word for row in worded for word in row.others - common} & _MEASURES,
    ):
        if len(units) > 1:
            raise InputError(
                f"The labels of counts mix units: {few(sorted(units))}. Write them all "
                "in one, or use Marginal.from_brackets."
            )

    def finish(row: _Words) -> Bracket | None:
        return row.bracket(mark) if row.others <= common | _MEASURES else None

    rows = [finish(row) if isinstance(row, _Words) else row for row in first]
    # With no row like it or below it, "1 to 5k" may start at one or at a thousand.
    sharing = [
        k for k, x in enumerate(first) if isinstance(x, _Words) and x.shares_multiplier
    ]
    if len(sharing) == 1 and isinstance(lone := rows[sharing[0]], Bracket):
        below = (isinstance(x, Bracket) and 0 < x.high <= lone.low for x in rows)
        if lone.low and lone.unit > 1 and not any(below):
            rows[sharing[0]] = None
    return rows
