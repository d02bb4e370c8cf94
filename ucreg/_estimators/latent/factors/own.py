"""Own answers. Each is a vector over the cells of its one row."""

from dataclasses import dataclass

import numpy as np

from ...._data.own import Bounds
from ...._typing import Array
from ..cells import Cells, dot
from .model import AnswerModel
from .network import Links, Reply


@dataclass
class OwnFactor:
    rows: Array
    #: The chance of each of those rows' answers, in each cell.
    likelihood: Array
    #: Its messages never change, so they need no damping.
    nested = True

    @classmethod
    def of(cls, bounds: Bounds, ranks: Array, cells: Cells) -> "OwnFactor":
        """`ranks` are those at which the bounds start, and at which they end."""
        rows = np.flatnonzero(bounds.answered)
        low, high = cells.overlaps(*ranks[:, rows])
        return cls(rows, bounds.at(rows).likelihood((high - low) / cells.mass))

    def update(self, cavities: Array, model: AnswerModel, step: float) -> Reply:
        messages = self.likelihood.astype(cavities.dtype)
        messages /= dot(cavities, messages)[:, None]
        return Reply(messages, np.zeros((len(self.rows), len(model.free))))

    def links(self, cavities: Array, model: AnswerModel, values: Array) -> Links:
        return Links(self.rows[:0], self.rows[:0], np.zeros((2, 2, 0), cavities.dtype))
