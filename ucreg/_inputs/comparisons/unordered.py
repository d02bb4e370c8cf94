"""Notice ties that stand for items which a question left unordered."""

import numpy as np
import pandas as pd

from ..._checks.notes import ambiguous
from ..._data.lists import Chains

#: Real ties fall in other places from list to list. Among this many lists, this share
#: with one pattern is the question's doing; rows dropped from lists spoil the others.
_FEWEST_LISTS = 20
_SAME_PATTERN = 0.8


def check_unordered(chains: Chains) -> None:
    """Refuse lists that nearly all order the same few places, and tie all the rest."""
    owner, n_lists = chains.owner[:-1], chains.owner[-1] + 1
    tied = chains.tied & chains.linked
    if n_lists < _FEWEST_LISTS or not tied.any():
        return
    links = pd.DataFrame({"depth": chains.depth[:-1], "length": chains.lengths[:-1]})
    ties = links[tied].groupby(owner[tied])
    first, last = ties["depth"].min(), ties["depth"].max()
    ordered = np.column_stack([first, ties["length"].first() - last - 2])
    one_run = (last - first + 1 == ties.size()).to_numpy() & ordered.any(axis=1)
    patterns, counts = np.unique(ordered[one_run], axis=0, return_counts=True)
    if counts.max(initial=0) >= _SAME_PATTERN * n_lists:
        top, bottom = patterns[counts.argmax()]
        ambiguous(
            "unordered-ties",
            "pairs",
            f"{counts.max() / n_lists:.0%} of the lists tie all but their top {top} "
            f"and bottom {bottom}. A tie means equal. If the others were just not put "
            "in order, as in a best-worst or top-three question, such ties make the "
            "slopes far too small: pass pairs[~pairs['tie']].",
        )
