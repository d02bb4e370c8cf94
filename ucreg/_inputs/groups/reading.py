"""Read the options about groups, and put them into a problem."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._checks.messages import counted, few
from ..._checks.notes import dropped
from ..._data.basis import Basis
from ..._data.distribution import Distribution
from ..._data.group_targets import GroupTargets
from ..._data.problem import TAIL_SD, Problem
from ..._typing import Array
from ...exceptions import InputError
from ..design.absorbed import AbsorbedDesign
from ..design.base import Design
from ..design.left_side import LeftSide
from ..row_options import RowOptions
from ..rows import Rows
from ..settings import Settings
from ..target.reading import Target
from . import targets
from .grouping import read_share, with_grouping
from .levels import Levelled
from .means import read_means

#: A left side is sensitive to a guess that moves its sd this much more than y's.
_SENSITIVE = 0.02


@dataclass(frozen=True)
class Groups:
    by: Levelled | None
    absorbed: list[Levelled]
    #: Each level's target, if it has one.
    own_targets: list[Target] | None
    #: The target of everyone.
    pooled: Target
    #: Marks the ranked rows that are regressed on.
    inside: Array

    @classmethod
    def of(
        cls, given: RowOptions, target: Target | dict[Any, Target], rows: Rows
    ) -> "Groups":
        weights, by, own = rows.ranking_weights(given.weights), None, None
        absorbed = [Levelled.of(c, rows.ranked, weights) for c in given.absorbed]
        if given.target_by is not None:
            by = Levelled.of(given.target_by, rows.ranked, weights)
            # The same groups under both options are one factor.
            same = [np.array_equal(g.factor.codes, by.factor.codes) for g in absorbed]
            for k in np.flatnonzero(same):
                absorbed[k] = replace(absorbed[k], factor=by.factor)
        if isinstance(target, dict):
            assert by is not None
            own = targets.in_level_order(target, by)
            target = targets.pooled(own, by)
        return cls(by, absorbed, own, target, rows.inside)

    def basis_of(self, design: Design, matrix: Array) -> tuple[Design, Basis]:
        """Sweep any effects out of a matrix, which is overwritten, and whiten it."""
        if self.absorbed:
            factors = [groups.factor.among(self.inside) for groups in self.absorbed]
            design, matrix = AbsorbedDesign.of(design, matrix, factors)
        return design, Basis.of(matrix, design.names).among(self.inside)

    def unswept(self, design: Design, matrix: Array) -> Array:
        """Return the columns that a swept design kept. Other rows have medians."""
        assert isinstance(design, AbsorbedDesign)
        kept = matrix[:, design.kept]
        columns = np.tile(
            np.quantile(kept, 0.5, axis=0, method="lower"), (len(self.inside), 1)
        )
        columns[self.inside] = kept
        return columns

    def _stretched(
        self,
        stretch: Callable[[Target, float], Distribution | None],
        problem: Problem,
        left: LeftSide | None,
    ) -> tuple[Distribution, GroupTargets | None] | None:
        """Return the pooled target and the groups' with one guessed end longer."""
        factor, groups = float(np.exp(TAIL_SD)), problem.group_targets
        longer = stretch(self.pooled, factor)
        if self.by is not None and self.own_targets is not None:
            parts = [stretch(target, factor) for target in self.own_targets]
            if not any(parts):
                return None
            own = [
                target._replace(distribution=part or target.distribution)
                for target, part in zip(self.own_targets, parts, strict=True)
            ]
            groups = targets.group_targets_of(own, self.by, left, problem)
            # With brackets, small tables were added up into the one just stretched.
            if not self.pooled.provenance.brackets:
                longer = targets.pooled(own, self.by).distribution
        if longer is None:
            return None
        return (longer if left is None else left.apply(longer)), groups

    def _longer_tails(
        self, problem: Problem, left: LeftSide | None
    ) -> dict[str, tuple[Distribution, GroupTargets | None]]:
        """An open end always counts, and a closed bottom under a steep left side."""
        tails = {}
        if top := self._stretched(Target.with_longer_top, problem, left):
            tails["top"] = top
        if even := self._stretched(lambda t, _: t.with_even_ranges(), problem, left):
            tails["inside"] = even
        try:
            bottom = self._stretched(Target.with_longer_bottom, problem, left)
        except InputError:  # The left side need not be defined beyond the target.
            bottom = None
        if bottom is None:
            return tails
        longer, target = bottom[0], problem.target
        of_raw = replace(longer, values=longer.raw).sd / self.pooled.distribution.sd
        steep = abs(longer.sd / target.sd / of_raw - 1) > _SENSITIVE
        if steep or not self.pooled.provenance.closed_bottom:
            tails["bottom"] = bottom
        return tails

    def into(
        self,
        problem: Problem,
        settings: Settings,
        left: LeftSide | None,
    ) -> tuple[Problem, str]:
        """Return the problem with its groups, and a phrase on their levels' source."""
        groups = None
        if self.by is not None and self.own_targets is not None:
            groups = targets.group_targets_of(self.own_targets, self.by, left, problem)
        elif self.by is not None and settings.group_means is not None:
            groups = read_means(settings.group_means, self.by, self.pooled, problem)
        problem = replace(problem, group_targets=groups)
        problem = replace(
            problem,
            longer_tails=self._longer_tails(problem, left),
            absorbed=tuple(g.parted(self.inside) for g in self.absorbed),
            between_share=read_share(settings.between_share),
        )
        return with_grouping(problem, self.by, self.absorbed)

    def absorbed_phrase(self, design: Design) -> str:
        if not isinstance(design, AbsorbedDesign):
            return ""
        parts = []
        for groups in self.absorbed:
            factor = groups.factor.among(self.inside)
            alone = np.sum(factor.counts == 1)
            singletons = f", {counted(alone, 'singleton')}" if alone else ""
            parts.append(f"{groups.name} ({counted(len(factor), 'level')}{singletons})")
        terms = (
            f"; they also absorb {few(design.absorbed, 8)}" if design.absorbed else ""
        )
        return ", ".join(parts) + terms


def warn_of_absorbed(*designs: Design) -> None:
    swept = [d.absorbed for d in designs if isinstance(d, AbsorbedDesign)]
    names = dict.fromkeys(name for names in swept for name in names)
    if lost := [name for name in names if name not in ("Intercept", "const")]:
        dropped([f"{counted(len(lost), 'absorbed column')} ({few(lost, 8)})"])
