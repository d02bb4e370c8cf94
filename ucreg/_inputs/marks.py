"""Name the lists that go to the field, and recognise those that answers chose.

The mark is part of ``list_id``, so it survives any file and any merge that the id does.
"""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._typing import Array

_CHOSEN = re.compile(r"chosen-[0-9a-f]{8}-\d")


def list_ids(count: int, chosen: bool, rng: np.random.Generator, salt: bytes) -> Array:
    """Give ids that another round's do not share, even if it had the same seed."""
    token = hashlib.sha256(rng.bytes(8) + salt).hexdigest()[:8]
    stem, width = f"{'chosen' if chosen else 'random'}-{token}-", len(str(count))
    return np.array([stem + str(k + 1).zfill(width) for k in range(count)], object)


def are_chosen(ids: Iterable[Any]) -> Array:
    return np.array([_CHOSEN.search(str(name)) is not None for name in ids], bool)
