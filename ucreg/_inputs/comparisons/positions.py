"""Read pairs once as row positions, so that they can be split by rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import counted, few
from ..._checks.notes import dropped
from ..._data.pairs import Pairs
from ..._typing import Array
from ...exceptions import DroppedDataWarning, InputError, _warn
from ..columns import as_series
from ..marks import choosing
from .labels import RowLabels
from .layout import as_table, find_columns
from .pairs import read_pairs


def labelled_rows(features: Any, ids: Any) -> pd.DataFrame:
    """Give a frame whose index holds the labels that pairs refer to.

    Rows without labels are never taken to be numbered from zero, because they may be
    what a pipeline has left of a frame.
    """
    shape = getattr(features, "shape", None)
    if not shape and not isinstance(features, list | tuple):
        raise InputError(
            f"X must be a DataFrame, an array or a list of rows; got {features!r:.60}."
        )
    n_rows = shape[0] if shape else len(features)
    own = None
    if isinstance(features, pd.DataFrame | pd.Series):
        own = pd.DataFrame(features)
    if ids is None:
        if own is None:
            raise InputError(
                "X has no index, so the ids in pairs cannot be matched to its rows. If "
                f"they are row numbers from 0, pass ids=range({n_rows}). If an earlier "
                "step of a pipeline made an array of a frame, pass the frame's index "
                "as ids=, or move that step into the learner."
            )
        return own
    index = pd.Index(as_series(ids, "ids").infer_objects(), name="ids")
    if len(index) != n_rows:
        raise InputError(
            f"ids has {counted(len(index), 'label')} for {counted(n_rows, 'row')} of X."
        )
    numbered = own is None or own.index.equals(pd.RangeIndex(n_rows))
    if own is not None and not numbered and own.index.tolist() != index.tolist():
        raise InputError(
            f"ids begins {few(index, 3)}, and differs from X's own index, which begins "
            f"{few(own.index, 3)}. Leave ids out, with the pairs' ids as X's index."
        )
    return pd.DataFrame(index=index)


@dataclass(frozen=True)
class PairsByPosition:
    #: The usable answers with all their columns, and row positions as ids.
    frame: pd.DataFrame
    tallied: Pairs
    n_rows: int
    #: The tally of the answers that no earlier answer chose, if there are others.
    unchosen: Pairs | None = None

    @classmethod
    def read(cls, pairs: Any, rows: pd.DataFrame) -> "PairsByPosition":
        """Match the ids to the index of `rows`, which must have them all."""
        if pairs is None:
            raise InputError(
                "pairs= is needed: y is not linked to the rows of X, so only "
                "comparisons can fit or score a model. A pipeline's fit takes it as "
                "stepname__pairs=; to score one, use cross_val_concordance."
            )
        labels = RowLabels(rows.index)
        columns = find_columns(as_table(pairs))
        frame = pd.DataFrame({role: c.array for role, c in columns.items()})
        named = frame[["higher", "lower"]].notna().all(axis=1).to_numpy()
        higher, lower = (labels.find(frame[s][named]) for s in ("higher", "lower"))
        if (higher < 0).any() or (lower < 0).any():
            sides = frame["higher"][named][higher < 0], frame["lower"][named][lower < 0]
            ids = pd.unique(np.concatenate([s.to_numpy(dtype=object) for s in sides]))
            raise InputError(
                f"pairs names {counted(len(ids), 'id')} that X lacks: {few(ids)}. "
                f"{labels.hint(ids)} If X is some of the rows, keep only the "
                "pairs among them, as cross_val_concordance does."
            )
        keep = np.ones(len(rows), dtype=bool)
        answers = read_pairs(frame, rows, [], keep, "raise")
        dropped(answers.dropped_phrases())
        frame = frame[named].assign(higher=higher, lower=lower)[higher != lower]
        unchosen = answers.unchosen[0] if answers.unchosen else None
        return cls(frame, answers.pairs, len(rows), unchosen)

    def at_random(self, user: str) -> "PairsByPosition":
        """Leave out the lists that earlier answers chose, and say that `user` must."""
        if self.unchosen is None:
            return self
        lost = counted(self.tallied.count.sum() - self.unchosen.count.sum(), "pair")
        _warn(
            f"Dropped {lost} (chosen by earlier answers): {user} needs random pairs.",
            DroppedDataWarning,
        )
        frame = self.frame[choosing(self.frame["list_id"]) == 0]
        return PairsByPosition(frame, self.unchosen, self.n_rows)

    def among(self, rows: Array) -> pd.DataFrame:
        """Give the answers that compare two of these rows."""
        return self.frame[self.frame[["higher", "lower"]].isin(rows).all(axis=1)]

    def has_order_among(self, rows: Array) -> bool:
        """Tell whether any of those answers is not a tie."""
        pairs = self.tallied
        inside = np.isin(pairs.first, rows) & np.isin(pairs.second, rows)
        return bool((pairs.wins + pairs.losses)[inside].any())
