"""Tell whether a file is whole, so that nothing fails after loading."""

import zlib
from contextlib import suppress
from typing import Any

import numpy as np

from ..._diagnostics import Checks
from ...exceptions import InputError
from .. import summary
from .schema import Contents


def checksum(saved: Any, with_text: bool = True) -> int:
    """Return a checksum of some JSON, however it is laid out."""
    parts: Any = None
    match saved:
        case dict() if with_text:
            parts = sorted((ascii(key), checksum(item)) for key, item in saved.items())
        case dict():
            parts = tuple(sorted(checksum(item, False) for item in saved.values()))
        case list():
            parts = [checksum(item, with_text) for item in saved]
        case str():
            parts = saved if with_text else ""
        case int() | float():
            parts = saved if saved % 1 else int(saved)
    return zlib.crc32(ascii(parts).encode())


def require_checksum(saved: dict[str, Any]) -> None:
    """Versions before 4 have no checksum, and that of version 4 leaves text out."""
    stated, version = saved.pop("checksum", None), saved.get("version")
    expected = None if version in (1, 2, 3) else checksum(saved, version != 4)
    if stated != expected:
        raise ValueError("it does not match its checksum")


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
