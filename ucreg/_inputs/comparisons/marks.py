"""Name the lists that go to the field, and recognise those that answers chose.

An id is ``random-<token>-<number>``, or ``chosen-<token>-from<answers>-<number>`` with
the number of answers that chose it. So the mark survives any file or merge that it
does.
"""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._typing import Array

_OURS = re.compile(r"(?:random|chosen)-[0-9a-f]{8}-(?:from\d+-)?\d*")
_CHOSEN = re.compile(r"chosen-[0-9a-f]{8}-from(\d{1,15})-\d")


def list_ids(
    count: int, n_choosing: int, rng: np.random.Generator, salt: bytes
) -> Array:
    """Give ids that another round's do not share, even if it had the same seed."""
    token, width = hashlib.sha256(rng.bytes(8) + salt).hexdigest()[:8], len(str(count))
    stem = f"chosen-{token}-from{n_choosing}-" if n_choosing else f"random-{token}-"
    return np.array([stem + str(k + 1).zfill(width) for k in range(count)], object)


def any_ours(ids: Iterable[Any]) -> bool:
    return any(_OURS.search(str(name)) for name in ids)


def ours_in(name: Any) -> str | None:
    """Give our own id, without whatever has been added to it."""
    return found[0] if (found := _OURS.search(str(name))) else None


def choosing(ids: Iterable[Any]) -> Array:
    """Give the number of answers that chose each list; 0 if it was not chosen."""
    found = (_CHOSEN.search(str(name)) for name in ids)
    return np.array([int(match[1]) if match else 0 for match in found], np.int64)


def share_lacking(n_choosing: Array, count: Array) -> float:
    """Give the largest part, for any round, of the answers that chose it that are gone.

    Both arguments have an entry for each answer.
    """
    needed, round_ = np.unique(n_choosing, return_inverse=True)
    sizes = np.bincount(round_, count)
    earlier = (np.cumsum(sizes) - sizes)[needed > 0]
    return float(np.max(1 - earlier / needed[needed > 0], initial=0))
