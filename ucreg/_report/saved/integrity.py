"""Tell whether a file is whole, so that nothing fails after loading."""

import zlib
from contextlib import suppress
from typing import Any

import numpy as np

from ..._diagnostics import Checks
from ...exceptions import InputError
from .. import summary
from .schema import Contents


def checksum(saved: Any) -> int:
    """Return a checksum of some JSON's numbers and structure, however it is laid out.

    Text is left out, so that an edited formula is judged as code, and not as damage.
    """
    parts: Any = None
    match saved:
        case dict():
            parts = tuple(sorted(map(checksum, saved.values())))
        case list():
            parts = list(map(checksum, saved))
        case str():
            parts = ""
        case int() | float():
            parts = saved if saved % 1 else int(saved)
    return zlib.crc32(repr(parts).encode())


def rehearse(contents: Contents) -> None:
    """Use all of a fit that needs no code. Files before version 4 have no checksum."""
    record, checks = contents.record, Checks(None, contents.outcomes)
    with np.errstate(all="ignore"):
        summary.of_diagnostics(record, checks)
        with suppress(InputError):  # A fit may have too few replicates for intervals.
            summary.of_fit(record, checks, 0.5)
        record.response(record.params)
        if (mean := contents.mean_model) is not None:
            mean.curve(mean.coef)
