"""Say what a value in a file must be. Each raises ValueError, which names the part."""

from numbers import Real
from typing import Any

import numpy as np


def that(condition: Any, part: str) -> None:
    if not condition:
        raise ValueError(f"its {part} is missing, or of the wrong kind or shape")


def array(
    value: Any, shape: tuple[int | None, ...], part: str, kind: str = "f"
) -> None:
    """Require an array, in whose shape None stands for any length."""
    that(isinstance(value, np.ndarray) and value.ndim == len(shape), part)
    that(value.dtype.kind in kind, part)
    that(all(n in (None, m) for n, m in zip(shape, value.shape, strict=True)), part)


def texts(value: Any, part: str) -> None:
    that(isinstance(value, list) and all(isinstance(v, str) for v in value), part)


def labels(value: Any, kind: type[list[Any] | tuple[Any, ...]], part: str) -> None:
    that(isinstance(value, kind) and len(set(value) - {None}) == len(value), part)


def number(value: Any, part: str) -> None:
    that(isinstance(value, Real) and not isinstance(value, bool), part)


def count(value: Any, part: str) -> None:
    that(type(value) is int and value >= 0, part)


def flag(value: Any, part: str) -> None:
    that(isinstance(value, bool), part)
