"""The influence of the target that rows are mapped onto, and of the groups' means."""

from typing import NamedTuple

import numpy as np

from ...._numerics.matrices import summing_matrix
from ...._typing import Array
from ...._variance.designs import SamplingDesign
from ..cells import Integral
from .grid import Grid
from .mapping import LinearisedMap, Split
from .row_functions import RowFunction


class TargetInfluence(NamedTuple):
    #: Its independent errors, unless they show in the rows' own spread.
    errors: Array | None
    #: What it adds to the rows' influences, and to their function F.
    rows: Array | float = 0.0
    functions: tuple[Integral, ...] = ()
    #: The function H, if the target holds the rows' own values.
    h: RowFunction | None = None


def _of_pooled_target(grid: Grid, split: Split) -> tuple[Array, Array]:
    """Return the errors, and the influences of the rows whose counts weigh groups."""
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
    return sample.sampling_effects(of_atoms), rows


def _of_group_targets(grid: Grid, split: Split) -> tuple[Array, Array]:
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
    for start, pool, table in zip(
        starts, grid.pools[1:], split.tables[1:], strict=True
    ):
        own = table[pool.cell_at(pool.target.ranks)]
        of_atoms[start : start + len(own)] = own
    means = summing_matrix(group, len(factor)) @ (mass[:, None] * of_atoms)
    of_atoms *= factor.shares[group, None]
    effects = of_atoms - (factor.shares[:, None] * means)[group]
    effects *= np.sqrt(variance)[:, None]
    designed = [k for k, target in enumerate(groups.targets) if target.design]
    own = [groups.targets[k].sampling_effects(of_atoms[group == k]) for k in designed]
    errors = np.vstack([effects[~np.isin(group, designed)], *own])
    return errors, problem.weights[:, None] * means[factor.codes]


def _by_revised_shares(grid: Grid, table: Array) -> tuple[Array, Integral]:
    """Return the rows' influences and function, from revising the target's shares."""
    fit = grid.posterior.fit
    prior, shares = fit.state.prior, fit.state.shares
    assert shares is not None
    masses = np.bincount(prior.cells.level, prior.mass)
    by_level = table[grid.pooled.cell_at(np.cumsum(masses) - masses / 2)]
    scale = shares.sample_part * shares.n_rows / shares.n_sampled
    function = RowFunction.of_table(prior.weights, scale * by_level[prior.cells.level])
    return function.over(fit.state.posterior - prior.chances), function.integral


def of_target(
    mapping: LinearisedMap, split: Split, sampling: SamplingDesign, table: Array
) -> TargetInfluence:
    """Add up the target's effects through the map, and those by the prior's `table`."""
    grid, problem = mapping.grid, mapping.problem
    groups, shares = problem.group_targets, grid.posterior.fit.state.shares
    split = split._replace(tables=split.tables + grid.table_of(table))
    # A group that was sampled brings its target along, so its cluster shows that noise.
    sampled = groups is not None and sampling.samples(groups.factor)
    has_targets = bool(groups and groups.targets)
    in_clusters = sampled and has_targets
    # Where the pairs cannot show how the target is clustered, its own design may.
    own_design = problem.target_clustered and sampling.hides(problem.contrasts)
    if problem.same_units and not (in_clusters or own_design):
        h = mapping.function(split.tables, mapping.on_own_values(split.multiples))
        if sampled:
            h -= mapping.function(0 * split.tables, mapping.multiples_in(h))
        return TargetInfluence(None, h=h)
    source = _of_group_targets if has_targets else _of_pooled_target
    errors, rows = source(grid, split)
    if shares is None:
        return TargetInfluence(None if in_clusters else errors, rows)
    of_rows, function = _by_revised_shares(grid, split.tables[0])
    return TargetInfluence(errors * shares.sample_part, rows + of_rows, (function,))
