"""Choose the rows that are ranked, and those of them that are regressed on.

The target describes everyone. Dropping a row before ranking would hand its values to
other people, so a row that cannot enter the regression is left out of that alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._checks.messages import counted, few
from .._typing import Array
from ..exceptions import InputError
from .columns import as_floats
from .design.base import missing_values, rows_without
from .learner_features import standard_columns
from .survey import per_row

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
    def of(
        cls,
        data: pd.DataFrame,
        variables: list[str],
        labels: Mapping[str, pd.Series],
        weights: Array,
        subset: Array,
        missing: str,
    ) -> "Rows":
        """`labels` are the options' columns. `subset` is 1, 0 or NaN."""
        masks = missing_values(data, variables, "data")
        masks |= {name: column.isna().to_numpy() for name, column in labels.items()}
        masks |= {"weights=": np.isnan(weights), "subset=": np.isnan(subset)}
        whole, wanted, dropped = rows_without(masks, len(data)), subset != 0, []
        if (lacking := wanted & ~whole).any():
            names = [name for name, mask in masks.items() if (mask & wanted).any()]
            rows, why = counted(lacking.sum(), "row"), f"missing values in {few(names)}"
            if missing == "raise":
                raise InputError(
                    f"data has {why}, in {rows}: {few(data.index[lacking])}. Fill "
                    "them, or use missing='drop'."
                )
            dropped.append(f"{rows} ({why})")
        if n_weightless := np.sum(wanted & whole & (weights == 0)):
            dropped.append(f"{counted(n_weightless, 'row')} (zero weight)")
        complete = whole & (weights > 0)
        if (size := np.sum(complete & wanted)) < 2:
            outside = [f"{counted((~wanted).sum(), 'row')} (outside subset=)"]
            reasons = "; ".join(dropped + outside * (not wanted.all())) or "none"
            raise InputError(
                f"data has {counted(size, 'usable row')}, after dropping {reasons}. "
                "Check the columns that the model uses."
            )
        everyone = np.ones(len(data), dtype=bool)
        regressed = complete & wanted
        return cls(everyone, regressed, weights > 0, complete, subset == 1, (*dropped,))

    @property
    def inside(self) -> Array:
        """Mark the ranked rows that are regressed on."""
        return self.regressed[self.ranked]

    def ranking_only(self, described: Array) -> "Rows":
        return replace(self, ranked=self.ranked & described | self.regressed)

    def of_size(self, size: int | None, own_values: bool) -> "Rows":
        """Rank only the rows that a target of so many of their own values describes.

        A weighted sample has left out its zero weights, whoever's values it holds.
        """
        stages = [self.weighted] + [self.complete, self.regressed] * own_values
        if size != self.ranked.sum():
            for stage in stages:
                if size == stage.sum():
                    return self.ranking_only(stage)
        return self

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


def read_subset(value: Any, data: pd.DataFrame) -> Array:
    if value is None:
        return np.ones(len(data))
    advice = "It takes True or False for every row of data, such as data['age'] > 40."
    try:
        values = as_floats(per_row(value, data, "subset", None), "subset")
    except InputError as error:
        raise InputError(f"{error} {advice}") from None
    if (wrong := ~np.isin(values, (0, 1)) & ~np.isnan(values)).any():
        raise InputError(f"subset has {few(values[wrong])}. {advice}")
    return values
