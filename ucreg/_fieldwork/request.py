"""What is asked of a round, and the frame that answers it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._checks import options
from .._checks.messages import counted
from .._inputs.comparisons.marks import list_ids
from .._inputs.row_options import read_cells
from .._typing import Array
from ..exceptions import InputError, InputWarning, _warn


def read_across(across: Any, groups: Any) -> float:
    if not 0 <= options.number("across", across) <= 1:
        raise InputError(
            f"across is a share of the lists, from 0 to 1; got {across!r}."
        )
    if across and groups is None:
        raise InputError("across= is the share of lists across groups; give groups=.")
    return float(across)


@dataclass(frozen=True)
class Request:
    n_lists: int
    size: int
    groups: Any
    across: float
    rng: np.random.Generator

    @classmethod
    def read(
        cls, n_lists: Any, size: Any, groups: Any, across: Any, rng: Any, least: int = 2
    ) -> "Request":
        n_lists = options.whole("n_lists", n_lists, 1)
        size = options.whole("size", size, 2 if across else least)
        options.within_limit("n_lists * size", n_lists * size, options.MOST_ROWS)
        return cls(
            n_lists, size, groups, read_across(across, groups), options.generator(rng)
        )

    @property
    def n_across(self) -> int:
        return round(self.across * self.n_lists)

    def group_codes(self, data: pd.DataFrame, keep: Array) -> Array:
        """Number the kept rows' groups. A row with none is in a group by itself."""
        if self.size > keep.sum():
            raise InputError(f"size={self.size} is more than the {keep.sum():,} rows.")
        if (column := read_cells(self.groups, data, "groups")) is None:
            return np.zeros(keep.sum(), dtype=np.intp)
        codes = pd.factorize(column[keep])[0]
        codes[codes < 0] = codes.max() + 1 + np.arange(np.sum(codes < 0))
        sizes = np.bincount(codes)
        if self.n_across and len(sizes) == 1:
            raise InputError("across= needs two groups or more, but groups has one.")
        if sizes.max() < self.size and self.n_across < self.n_lists:
            raise InputError(
                f"No group has {self.size} rows; the largest has {sizes.max()}. Use a "
                "smaller size, or across=1."
            )
        if not self.n_across and (n_left := sizes[sizes < self.size].sum()):
            _warn(
                f"No list holds the {counted(n_left, 'row')} with no group, or with "
                f"one of under {self.size} rows. Use a smaller size, or across=.",
                InputWarning,
            )
        return codes

    def frame(self, lists: Array, labels: pd.Index, n_choosing: int) -> pd.DataFrame:
        """Lay the lists out, shuffled so that no order says anything."""
        lists = self.rng.permuted(self.rng.permutation(lists), axis=1)
        items, size = labels.to_flat_index()[lists.ravel()], lists.shape[1]
        salt = lists.tobytes() + repr(items[:size].tolist()).encode()
        ids = list_ids(len(lists), n_choosing, self.rng, salt)
        return pd.DataFrame(
            {
                "list_id": np.repeat(ids, size),
                "position": np.tile(np.arange(1, size + 1), len(lists)),
                "item": items,
            }
        )
