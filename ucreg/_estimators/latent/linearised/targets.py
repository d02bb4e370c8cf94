"""The influence of a target that is a sample of its own, and of the groups' means."""

from typing import NamedTuple

import numpy as np

from ...._numerics.matrices import summing_matrix
from ...._typing import Array
from .grid import Grid
from .mapping import Split


class TargetInfluence(NamedTuple):
    #: Of the target's atoms, and of the rows whose counts weigh the groups' targets.
    atoms: Array
    rows: Array


def of_pooled_target(grid: Grid, split: Split) -> TargetInfluence:
    problem, sample = grid.posterior.problem, grid.posterior.observed.target
    of_atoms = split.tables[0][grid.pooled.cell_at(problem.target.ranks)]
    groups = problem.group_targets
    rows: Array = np.zeros(1)
    if groups and groups.derived is not None and split.multiples is not None:
        # That group's mean takes up all of the error of the pooled mean.
        multiple = split.multiples[groups.derived]
        of_atoms = of_atoms + np.outer(sample.raw, multiple)
        deviations = (groups.means - groups.factor.shares @ groups.means)[
            groups.factor.codes
        ]
        rows = -np.outer(problem.weights * deviations, multiple)
    return TargetInfluence(sample.sampling_effects(of_atoms), rows)


def of_group_targets(grid: Grid, split: Split) -> TargetInfluence:
    problem, groups = grid.posterior.problem, grid.posterior.problem.group_targets
    assert groups is not None
    factor, pooled = groups.factor, problem.target
    group = np.repeat(np.arange(len(factor)), [len(t.mass) for t in groups.targets])
    raw, values, mass, variance = (
        np.concatenate([getattr(target, name) for target in groups.targets])
        for name in ("raw", "values", "mass", "mass_variance")
    )
    ranks = np.interp(raw, pooled.raw, pooled.ranks)
    of_atoms = split.tables[0][grid.pooled.cell_at(ranks)]
    if split.multiples is not None:
        deviations = (raw if groups.raw else values) - groups.means[group]
        of_atoms += deviations[:, None] * split.multiples[group]
    starts = np.searchsorted(group, groups.large)
    for start, block, table in zip(
        starts, grid.blocks[1:], split.tables[1:], strict=True
    ):
        own = table[block.cell_at(block.target.ranks)]
        of_atoms[start : start + len(own)] = own
    means = summing_matrix(group, len(factor)) @ (mass[:, None] * of_atoms)
    of_atoms *= factor.shares[group, None]
    effects = of_atoms - (factor.shares[:, None] * means)[group]
    effects *= np.sqrt(variance)[:, None]
    designed = [k for k, target in enumerate(groups.targets) if target.design]
    own = [groups.targets[k].sampling_effects(of_atoms[group == k]) for k in designed]
    return TargetInfluence(
        np.vstack([effects[~np.isin(group, designed)], *own]),
        problem.weights[:, None] * means[factor.codes],
    )
