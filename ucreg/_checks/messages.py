"""Phrases shared by error messages."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np


def few(values: Iterable[Any], limit: int = 5) -> str:
    """List the first few values as a user would type them."""
    head = list(islice(values, limit + 1))
    shown = [repr(v.item() if isinstance(v, np.generic) else v) for v in head[:limit]]
    return ", ".join(shown + ["..."] * (len(head) > limit))


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
