"""Checks of scalar options."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..exceptions import InputError
from .messages import few

#: With this much noise, 44% of answers are wrong. More is surely in other units.
_MOST_NOISE = 5
#: No simulated or designed table has more rows than this, which take gigabytes.
MOST_ROWS = 10**8


class UnknownKeywordError(InputError, TypeError):
    """Also a TypeError, which is what Python raises for an unknown keyword."""


def choice(name: str, value: Any, allowed: Collection[Any]) -> Any:
    if not isinstance(value, str | None) or value not in allowed:
        raise InputError(f"{name} must be one of {few(allowed, 20)}; got {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not (
        isinstance(value, Real) and math.isfinite(value)
    ):
        raise InputError(f"{name} must be a finite number; got {value!r}.")
    return float(value)


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(
            f"{name} must be a whole number of at least {least}; got {value!r}."
        )
    return within_limit(name, int(value), most)


def within_limit(name: str, value: int, most: float) -> int:
    """Refuse a size that is surely a slip, before it can exhaust the memory."""
    if value > most:
        raise InputError(f"{name} is {value:,}, over the limit of {most:,}.")
    return value


def alpha_level(value: Any) -> float:
    if not 0 < number("alpha", value) < 1:
        raise InputError(
            f"alpha must be between 0 and 1, such as 0.05 for 95%; got {value!r}."
        )
    return float(value)


def epsilon_level(value: Any) -> float:
    if number("epsilon", value) <= 0:
        raise InputError(f"epsilon must be positive, such as 2; got {value!r}.")
    return float(value)


def flip_rate(value: Any) -> float:
    if not 0 <= number("error_rate", value) < 0.5:
        raise InputError(
            f"error_rate must be at least 0 and below 0.5, where answers say "
            f"nothing; got {value!r}."
        )
    return float(value)


def is_auto(name: str, value: Any) -> bool:
    if isinstance(value, str) and value != "auto":
        raise InputError(f"{name} must be 'auto' or a number; got {value!r}.")
    return isinstance(value, str)


def noise_level(name: str, value: Any) -> float:
    if not 0 <= number(name, value) <= _MOST_NOISE:
        raise InputError(
            f"{name} is in standard deviations of the latent value, not in the "
            f"target's units, and must be from 0 to {_MOST_NOISE}; got {value!r}."
        )
    return float(value)


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(
            "rng must be None, a non-negative integer or a numpy Generator; got "
            f"{rng!r}."
        ) from None


def known_keywords(
    owner: str, given: Iterable[str], allowed: Collection[str], noun: str = "option"
) -> None:
    unknown = [name for name in given if name not in allowed]
    if unknown:
        raise UnknownKeywordError(
            f"{owner} has no {noun} {few(unknown)}. It takes {few(allowed, 30)}."
        )
