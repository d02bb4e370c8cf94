"""A model's keyword options."""

from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from .._checks import options
from ..exceptions import InputError
from .offsets import offsets_among
from .target.reading import is_by_group


@dataclass(frozen=True)
class Settings:
    """The model's keyword options, as they were given."""

    bounds: Any = None
    anchors: Any = None
    groups: Any = None
    weights: Any = None
    same_units: bool = False
    missing: str = "drop"
    unknown_ids: str = "raise"
    known: Any = None
    known_weights: Any = None
    target_by: Any = None
    group_means: Any = None
    absorb: Any = None
    between_share: Any = None
    subset: Any = None
    strata: Any = None
    fpc: Any = None
    replicate_weights: Any = None
    replicate_scale: Any = None
    family: str = "gaussian"
    offset: Any = None
    exposure: Any = None
    #: Whether rows that are not regressed on can be ranked.
    ranks_all: bool = True

    @property
    def offsets(self) -> dict[str, Any]:
        return offsets_among(self.offset, self.exposure)

    @property
    def columns(self) -> set[str]:
        """The columns that hold own answers, measured values or weights."""
        named = (
            self.bounds,
            self.known,
            self.known_weights,
            self.weights,
            self.replicate_weights,
        )
        parts = (v if isinstance(v, list | tuple | pd.Index) else [v] for v in named)
        return {name for part in parts for name in part if isinstance(name, str)}

    def check(self, target: Any, pairs: Any, n_rows: int) -> None:
        """Refuse wrong choices, and options that do not go together."""
        options.choice("missing", self.missing, ("drop", "raise"))
        options.choice("unknown_ids", self.unknown_ids, ("raise", "drop"))
        options.flag("same_units", self.same_units)
        target_by_group, no_bounds = is_by_group(target), self.bounds is None
        has_means, by_nothing = self.group_means is not None, self.target_by is None
        kind = "quantiles" if self.family == "quantile" else f"family={self.family!r}"
        replicated = self.replicate_weights is not None
        stated = any(v is not None for v in (self.groups, self.strata, self.fpc))
        # Row numbers as labels would match such a column to the rows of data.
        by_pair = (
            isinstance(pairs, pd.DataFrame)
            and len(pairs) != n_rows
            and any(
                isinstance(v, pd.Series | pd.DataFrame) and v.index.equals(pairs.index)
                for v in (self.groups, self.weights)
            )
        )
        faults = {
            "A model needs pairs, or the rows' own answers as bounds=.": (
                pairs is None and no_bounds
            ),
            "Comparisons show only ranks, so without bounds= a model needs a target.": (
                target is None and no_bounds
            ),
            "group_means= needs a target, of which they are the groups' means.": (
                has_means and target is None
            ),
            "anchors= names ids in pairs, so it needs pairs.": (
                self.anchors is not None and pairs is None
            ),
            "between_share= is for groups that pairs stay in, so it needs pairs.": (
                self.between_share is not None and pairs is None
            ),
            "groups= and weights= need a value for each row of data, and not for each "
            "of the pairs. Pairs cannot be clustered or weighted by rater.": by_pair,
            "replicate_weights= and replicate_scale= go together. The scale multiplies "
            "the sum of the R replicates' squared deviations: (R - 1) / R for a "
            "jackknife, 1 / (R (1 - Fay's factor)^2) for balanced replication, and "
            "4 / R for successive differences.": (
                replicated != (self.replicate_scale is not None)
            ),
            "replicate_weights= cannot be combined with groups=, strata= or fpc=: the "
            "replicates already carry the design, which would count twice.": (
                replicated and stated
            ),
            "known_weights= weighs the measured rows, so it needs known=.": (
                self.known_weights is not None and self.known is None
            ),
            "group_means= needs target_by=, the column whose levels they are for.": (
                has_means and by_nothing
            ),
            "target must be a Series, array or list, or else have target_by=, the "
            "column whose levels its entries are for.": target_by_group and by_nothing,
            "group_means= cannot be combined with a target for each group, which has "
            "its own mean. Give one pooled target.": has_means and target_by_group,
            "exposure= needs a log link, so family='binomial' takes only offset=.": (
                self.exposure is not None and self.family == "binomial"
            ),
            f"absorb= cannot be combined with {kind}, whose slopes are biased when "
            "each effect rests on few rows. Least squares and family='poisson' are "
            "not. If the groups are large, write the factor in the formula, as "
            "C(name).": (
                self.absorb is not None and self.family not in ("gaussian", "poisson")
            ),
        }
        for message, found in faults.items():
            if found:
                raise InputError(message)


#: The options that every regression takes. The rest depend on the model's class.
KEYWORDS = tuple(
    field.name
    for field in fields(Settings)
    if field.name not in ("family", "offset", "exposure", "ranks_all")
)
