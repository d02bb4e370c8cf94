"""Refuse a formula that is too large, before its time or memory is spent."""

import inspect
import math
from collections.abc import Sized
from numbers import Real
from typing import Any

import numpy as np
from patsy.mgcv_cubic_splines import TE, CubicRegressionSpline
from patsy.splines import BS

from ...exceptions import InputError

#: A fit's time grows as the cube of its columns, and is hours at this many.
MAX_COLUMNS = 5_000
#: patsy takes about half a second to read this many characters.
MAX_LENGTH = 100_000
#: Python itself cannot compile expressions that are nested much deeper.
MAX_DEPTH = 1_000
#: patsy's time for a term grows as the square of the factors that it crosses.
MAX_ORDER = 100
#: Above this degree, scipy's spline routine overruns a buffer and ends the process.
MAX_DEGREE = 19


def require_few_columns(count: float, what: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{what} would make more than {MAX_COLUMNS:,} columns, which is the limit. "
            "Use fewer terms or levels; for many fixed effects, use absorb=."
        )


def check_spline(kind: Any, args: tuple[Any, ...], options: dict[str, Any]) -> None:
    """Look at the arguments with which a stateful transform is about to learn."""
    if issubclass(kind, TE):
        widths = (math.prod(np.shape(basis)[1:]) for basis in args)
        require_few_columns(math.prod(widths), "te()")
    if not issubclass(kind, BS | CubicRegressionSpline):
        return
    given = (
        inspect.signature(kind.memorize_chunk).bind(None, *args, **options).arguments
    )
    df, knots, degree = given.get("df"), given.get("knots"), given.get("degree")
    if isinstance(degree, Real) and float(degree) > MAX_DEGREE:
        raise InputError(f"a spline's degree is at most {MAX_DEGREE}; got {degree}.")
    width = len(knots) - 2 if isinstance(knots, Sized) else 0  # Less any centring.
    width = max(width, int(df)) if isinstance(df, int | float | np.number) else width
    require_few_columns(width, "the spline")
    if width >= np.size(given["x"]):
        raise InputError(
            f"the spline would make {width:,} columns for only "
            f"{np.size(given['x']):,} rows. Use a smaller df, or fewer knots."
        )
