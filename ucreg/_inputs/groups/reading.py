"""Read the options about groups, and put them into a problem."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..._checks.messages import counted, few
from ..._checks.notes import dropped, keep
from ..._data.basis import Basis
from ..._data.distribution import Distribution
from ..._data.group_targets import GroupTargets
from ..._data.problem import TAIL_SD, Problem
from ..._data.unordered import Unordered
from ..._typing import Array
from ...exceptions import InputError, InputWarning, _warn
from ..design.absorbed import AbsorbedDesign
from ..design.base import Design
from ..design.left_side import LeftSide
from ..rows import Rows
from ..settings import Settings
from ..target.marginal import Target
from ..target.reading import as_marginal
from . import targets
from .grouping import read_share, with_grouping
from .levels import Levelled, read_column
from .means import read_means

#: A factor with this many columns gets a hint in the summary, and with this many, at
#: which a fit takes several seconds, a warning.
_WIDE, _SLOW = 50, 200
#: A left side is sensitive to a guess that moves its sd this much more than y's.
_SENSITIVE = 0.02


def grouping_columns(
    settings: Settings, data: pd.DataFrame
) -> dict[str, tuple[str, pd.Series]]:
    """Give each column that the options name, by how a message refers to it."""
    columns, absorb = {}, settings.absorb
    if settings.target_by is not None:
        columns["target_by="] = read_column(settings.target_by, data, "target_by")
    if isinstance(absorb, pd.DataFrame):
        absorb = [absorb.iloc[:, j] for j in range(absorb.shape[1])]
    several = isinstance(absorb, list | tuple) and len(absorb) != len(data)
    for k, value in enumerate(
        absorb if several else [] if absorb is None else [absorb]
    ):
        if isinstance(value, Hashable) and not isinstance(value, str):
            raise InputError(f"absorb must name columns of data; got {value!r}.")
        columns[f"absorb= ({k + 1})" if k else "absorb="] = read_column(
            value, data, "absorb"
        )
    return columns


@dataclass(frozen=True)
class Groups:
    by: Levelled | None
    absorbed: list[Levelled]
    #: Each level's target, if it has one.
    own_targets: list[Target] | None
    #: Marks the ranked rows that are regressed on.
    inside: Array

    @classmethod
    def of(
        cls,
        columns: dict[str, tuple[str, pd.Series]],
        target: Any,
        rows: Rows,
        weights: Array,
    ) -> "Groups":
        levelled = {
            k: Levelled.of(*c, rows.ranked, weights) for k, c in columns.items()
        }
        by = levelled.pop("target_by=", None)
        # The same groups under both options are one factor.
        absorbed = [
            replace(g, factor=by.factor)
            if by and np.array_equal(g.factor.codes, by.factor.codes)
            else g
            for g in levelled.values()
        ]
        own = (
            targets.read_targets(target, by)
            if by and targets.is_by_group(target)
            else None
        )
        return cls(by, absorbed, own, rows.inside)

    def pooled_target(self, target: Any) -> Target:
        if self.by is None or self.own_targets is None:
            return Target.of(as_marginal(target))
        return targets.pooled(self.own_targets, self.by)

    def basis_of(self, design: Design, matrix: Array) -> tuple[Design, Basis]:
        """Sweep any effects out of a matrix, which is overwritten, and whiten it."""
        if self.absorbed:
            factors = [groups.among(self.inside) for groups in self.absorbed]
            design, matrix = AbsorbedDesign.of(design, matrix, factors)
        return design, Basis.of(matrix, design.names).among(self.inside)

    def _targets_of(
        self, own: list[Target], problem: Problem, left: LeftSide | None
    ) -> GroupTargets:
        assert self.by is not None
        groups = targets.group_targets_of(own, self.by, left, problem.same_units)
        if problem.quantile_map.increasing:
            return groups
        # Only the target itself places a group.
        means = np.array([target.distribution.mean for target in own])
        unordered: list[Distribution] = [Unordered.of(t) for t in groups.targets]
        return replace(groups, means=means, raw=True, targets=unordered)

    def _stretched(
        self,
        stretch: Callable[[Target, float], Distribution | None],
        problem: Problem,
        pooled: Target,
        left: LeftSide | None,
    ) -> tuple[Distribution, GroupTargets | None] | None:
        """Return the pooled target and the groups' with one guessed end longer."""
        factor, groups = float(np.exp(TAIL_SD)), problem.group_targets
        longer = stretch(pooled, factor)
        if self.by is not None and self.own_targets is not None:
            parts = [stretch(target, factor) for target in self.own_targets]
            if not any(parts):
                return None
            own = [
                target._replace(distribution=part or target.distribution)
                for target, part in zip(self.own_targets, parts, strict=True)
            ]
            groups = self._targets_of(own, problem, left)
            if not pooled.provenance.brackets:  # Small tables were added up into one.
                longer = targets.pooled(own, self.by).distribution
        if longer is None:
            return None
        return (longer if left is None else left.apply(longer)), groups

    def _longer_tails(
        self, problem: Problem, pooled: Target, left: LeftSide | None
    ) -> dict[str, tuple[Distribution, GroupTargets | None]]:
        """An open end always counts, and a closed bottom under a steep left side."""
        tails = {}
        if top := self._stretched(Target.with_longer_top, problem, pooled, left):
            tails["top"] = top
        try:
            bottom = self._stretched(Target.with_longer_bottom, problem, pooled, left)
        except InputError:  # The left side need not be defined beyond the target.
            bottom = None
        if bottom is None:
            return tails
        longer, target = bottom[0], problem.target
        of_raw = replace(longer, values=longer.raw).sd / pooled.distribution.sd
        steep = abs(longer.sd / target.sd / of_raw - 1) > _SENSITIVE
        if steep or not pooled.provenance.closed_bottom:
            tails["bottom"] = bottom
        return tails

    def into(
        self,
        problem: Problem,
        settings: Settings,
        pooled: Target,
        left: LeftSide | None,
    ) -> tuple[Problem, str]:
        """Return the problem with its groups, and a phrase on their levels' source."""
        groups = None
        if self.own_targets is not None:
            groups = self._targets_of(self.own_targets, problem, left)
        elif self.by is not None and settings.group_means is not None:
            transformed = not np.array_equal(problem.target.values, problem.target.raw)
            groups = read_means(
                settings.group_means, self.by, pooled, transformed, problem.same_units
            )
        problem = replace(problem, group_targets=groups)
        problem = replace(
            problem,
            longer_tails=self._longer_tails(problem, pooled, left),
            absorbed=tuple(g.parted(self.inside) for g in self.absorbed),
            between_share=read_share(settings.between_share),
        )
        return with_grouping(problem, self.by, self.absorbed)

    def absorbed_phrase(self, design: Design) -> str:
        if not isinstance(design, AbsorbedDesign):
            return ""
        parts = []
        for groups in self.absorbed:
            factor = groups.among(self.inside)
            alone = np.sum(factor.counts == 1)
            singletons = f", {counted(alone, 'singleton')}" if alone else ""
            parts.append(f"{groups.name} ({counted(len(factor), 'level')}{singletons})")
        terms = f"; with them {few(design.absorbed, 8)}" if design.absorbed else ""
        return ", ".join(parts) + terms


def warn_of_absorbed(*designs: Design) -> None:
    swept = [d.absorbed for d in designs if isinstance(d, AbsorbedDesign)]
    names = dict.fromkeys(name for names in swept for name in names)
    if lost := [name for name in names if name not in ("Intercept", "const")]:
        dropped([f"{few(lost, 8)}, which the effects absorb"])


def hint_at_absorb(design: Design, family: str) -> None:
    widths = {t: s.stop - s.start for t, s in design.terms.items() if ":" not in t}
    term = max(widths, key=widths.__getitem__, default=None)
    is_factor = term is not None and design.names[design.terms[term]][-1:] != [
        f"{term}[{widths[term] - 1}]"
    ]
    if (
        family not in ("gaussian", "poisson")
        or term is None
        or widths[term] < _WIDE
        or not is_factor
    ):
        return
    hint = (
        f"{term} has {widths[term]:,} columns. If they are only controls, absorb= is "
        "much faster."
    )
    keep([("caution", hint)])
    if widths[term] > _SLOW:
        _warn(hint, InputWarning)
