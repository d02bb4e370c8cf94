"""Choose the rows that are ranked, and those of them that are regressed on.

The target describes everyone. Dropping a row before ranking would hand its values to
other people, so a row that cannot enter the regression is left out of that alone.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._checks.messages import counted, few
from .._checks.notes import dropped
from .._typing import Array
from ..exceptions import InputError
from .comparisons.pairs import Answers
from .design.base import missing_values, rows_without
from .learner_features import standard_columns
from .row_options import RowOptions
from .source import Source
from .target.reading import Target

#: The index gets a column for the rows outside the regression for every so many.
_ROWS_PER_COLUMN = 10


@dataclass(frozen=True)
class Rows:
    """Masks of the rows as they were given."""

    ranked: Array
    regressed: Array
    #: Those with some weight, and those of them that lack no value.
    weighted: Array
    complete: Array
    in_subset: Array
    #: Why rows of the subset are not regressed on.
    dropped: tuple[str, ...]

    @classmethod
    def of(cls, source: Source, given: RowOptions, missing: str) -> "Rows":
        """Begin with every row ranked."""
        data, weights, subset = source.data, given.weights, given.subset
        masks = missing_values(data, source.variables, "data") | given.missing
        whole, wanted, lost = rows_without(masks, len(data)), subset != 0, []
        if (lacking := wanted & ~whole).any():
            names = [name for name, mask in masks.items() if (mask & wanted).any()]
            rows, why = counted(lacking.sum(), "row"), f"missing values in {few(names)}"
            if missing == "raise":
                raise InputError(
                    f"data has {why}, in {rows}: {few(data.index[lacking])}. Fill "
                    "them, or use missing='drop'."
                )
            lost.append(f"{rows} ({why})")
        if n_weightless := np.sum(wanted & whole & (weights == 0)):
            lost.append(f"{counted(n_weightless, 'row')} (zero weight)")
        complete = whole & (weights > 0)
        if (size := np.sum(complete & wanted)) < 2:
            outside = [f"{counted((~wanted).sum(), 'row')} (outside subset=)"]
            reasons = "; ".join(lost + outside * (not wanted.all())) or "none"
            raise InputError(
                f"data has {counted(size, 'usable row')}, after dropping {reasons}. "
                "Check the columns that the model uses."
            )
        everyone, regressed = np.ones(len(data), dtype=bool), complete & wanted
        return cls(everyone, regressed, weights > 0, complete, subset == 1, tuple(lost))

    @property
    def inside(self) -> Array:
        """Mark the ranked rows that are regressed on."""
        return self.regressed[self.ranked]

    def _ranking_only(self, described: Array) -> "Rows":
        return replace(self, ranked=self.ranked & described | self.regressed)

    def described_by(
        self,
        target: Target | dict[Any, Target] | None,
        by: pd.Series | None,
        same_units: bool,
    ) -> "Rows":
        """Rank only the rows that the target describes.

        The rows' own values show by their number which rows those are. A weighted
        sample has left out its zero weights, whoever's values it holds.
        """
        if target is None:
            return self._ranking_only(self.weighted)
        rows, parts = self, target.values() if isinstance(target, dict) else [target]
        size = sum(part.n_values for part in parts)
        stages = [self.ranked, self.weighted, self.complete, self.regressed]
        if not same_units:
            weighted = isinstance(target, Target) and target.provenance.weighted
            stages = stages[:2] if weighted else []
        if stages := [stage for stage in stages if stage.sum() == size]:
            rows = rows._ranking_only(stages[0])
        if by is not None and isinstance(target, dict):
            rows = rows._ranking_only(by.isin(list(target)).to_numpy())
        return rows

    def placed_by(self, answers: Answers, given: RowOptions, ranks_all: bool) -> "Rows":
        """Rank the rows outside the regression only if something shows their level."""
        if not (outside := self.ranked & ~self.regressed).any():
            return self
        told = any(v is not None for v in (given.target_by, given.known, given.bounds))
        told |= bool(answers.anchored.any())
        if ranks_all and (told or answers.between(self.regressed, outside).any()):
            return self
        if (outside & self.complete).any():
            raise InputError(
                "No pair links subset= with the other rows, so nothing shows where it "
                "lies in the target. Add such pairs; or give target_by= with the "
                "groups' targets or means; or give the subset's own rows and target."
            )
        return self._ranking_only(self.regressed)

    def report_dropped(self) -> None:
        detail = ""
        if (self.ranked & ~self.complete).any():
            detail = (
                " Those rows leave the regression but are still ranked, as a part of "
                "the population. Remove them from data if they are no part of it, or "
                "if the other rows' weights have been raised to stand for them."
            )
        dropped(list(self.dropped), detail)

    def ranking_weights(self, weights: Array) -> Array:
        """A row that has no weight of its own is ranked as an average one."""
        weights = np.where(self.weighted, weights, weights[self.weighted].mean())
        return weights[self.ranked] / weights[self.ranked].sum()

    def outside_columns(self, features: pd.DataFrame) -> Array | None:
        """Describe the rows outside the regression, as far as their number allows.

        The formula may be undefined for them, so its variables are taken as they are.
        """
        outside = self.ranked & ~self.regressed
        if not (room := outside.sum() // _ROWS_PER_COLUMN):
            return None
        reasons = pd.DataFrame(np.c_[self.weighted, self.complete][outside])
        parts = reasons, features[outside].reset_index(drop=True)
        own = standard_columns(pd.concat(parts, axis=1), room - 1)
        columns = np.zeros((self.ranked.sum(), 1 + own.shape[1]))
        columns[~self.inside] = np.column_stack([np.ones(len(own)), own])
        return columns
