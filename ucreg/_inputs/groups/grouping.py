"""Find the groups that pairs stay in, and what tells their levels."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._checks import options
from ..._checks.messages import counted
from ..._data.factor import Factor
from ..._data.problem import Problem
from ..._typing import Array
from ...exceptions import InputError
from .levels import Levelled

SOURCES = (
    "target_by= with a target for each group, with group_means=, or with pairs across "
    "groups; anchors=; measured rows (known=); own answers (bounds=); or between_share="
)
#: Fewer pairs across groups than this say nothing of how far apart groups lie.
_FEW_ACROSS = 10
#: Random pairs leave one large set of linked rows, and hardly any other with a cycle.
MANY_CYCLES = 10
#: With more between groups than this, a pair inside one would show no spread at all.
MOST_BETWEEN = 0.95


def read_share(value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    ends = list(value) if isinstance(value, list | tuple | np.ndarray) else [value] * 2
    ends = [options.number("between_share", end) for end in ends]
    if len(ends) != 2 or not 0 <= ends[0] <= ends[1] <= MOST_BETWEEN:
        raise InputError(
            f"between_share must be a share from 0 to {MOST_BETWEEN}, or two of them "
            f"as (low, high); got {value!r}."
        )
    return ends[0], ends[1]


def _links(problem: Problem, sets: Array) -> Array:
    """Count the links in each set of rows: one for a pair, k - 1 for a list of k."""
    lists, size = problem.lists, sets.max() + 1
    singles = problem.pairs if lists is None else lists.singles
    links = np.bincount(sets[singles.first] if singles else [], minlength=size)
    for kind in (lists.chains, lists.graphs) if lists else ():
        if kind:
            later = pd.Series(kind.owner).duplicated().to_numpy()
            links = links + np.bincount(sets[kind.rows[later]], minlength=size)
    return links


def n_separate_sets(problem: Problem) -> int:
    """Count the sets of rows that pairs stay in, if random pairs would link them."""
    pairs, grouping = problem.pairs, problem.grouping
    sets = pairs.components(problem.n_rows)
    sizes = np.bincount(sets)
    linked = sizes[sizes > 1]
    groups = np.zeros(len(sets), int) if grouping is None else grouping.codes
    largest = pd.Series(sizes[sets]).groupby(groups).max()
    if largest[largest > 1].sum() >= 0.6 * linked.sum():
        return 0
    n_pairs = np.bincount(sets[pairs.first], minlength=len(sizes))
    links = np.minimum(_links(problem, sets), n_pairs)
    n_cyclic = np.sum((links >= sizes) & (n_pairs < sizes * (sizes - 1) / 2))
    n_expected = 2 * len(grouping or ())  # Each group has its own random pairs.
    many = links.sum() > 1.5 * linked.sum() or n_cyclic >= MANY_CYCLES + n_expected
    return len(linked) if many and len(linked) > n_expected else 0


def _stayed_in(problem: Problem, named: list[Levelled]) -> tuple[str, Factor]:
    """Name the groups that hold most pairs beyond chance; or else find them."""
    if named:
        excess = [
            g.factor.inside(problem.contrasts).mean() - g.factor.inside_by_chance
            for g in named
        ]
        chosen = named[int(np.argmax(excess))]
        return f"of {chosen.name}", chosen.factor
    codes = problem.pairs.components(problem.n_rows)
    if problem.between_share and np.bincount(codes).max() > problem.n_rows / 2:
        raise InputError(
            "between_share= needs groups that pairs stay in, but the pairs link most "
            "rows together. Name the groups with target_by= or absorb=."
        )
    return "that pairs stay in", Factor(codes, problem.weights)


def with_grouping(
    problem: Problem, by: Levelled | None, absorbed: list[Levelled]
) -> tuple[Problem, str]:
    """Give the problem its grouping, and a phrase for the summary."""
    told, share, anchors = problem.group_targets, problem.between_share, problem.anchors
    named = ([by] if by else []) + absorbed
    if not named and share is None and not (anchors and n_separate_sets(problem)):
        return problem, ""
    if not len(problem.contrasts):
        if told is None or by is None:
            return problem, ""
        groups = f"{counted(len(by.factor), 'group')} of {by.name}"
        return problem, f"{groups}, whose means help to predict"
    name, factor = _stayed_in(problem, named)
    by_means = told is not None and told.factor.nested_in(factor.codes)
    if by_means and share is not None:
        raise InputError(
            "between_share= cannot be combined with group targets or group_means= for "
            "the same groups, which already fix that share. Leave it out."
        )
    n_across = int(np.sum(~factor.inside(problem.pairs)))
    sources = []
    if told is not None and by is not None:
        given = "their targets" if told.targets else f"{told.has_mean.sum():,} means"
        sources.append(given if by.factor is factor else f"{given} by {by.name}")
    if share is not None:
        sources.append(
            f"between_share {' to '.join(f'{s:g}' for s in sorted({*share}))}"
        )
    if n_across >= _FEW_ACROSS:
        sources.append(f"{counted(n_across, 'pair')} across them")
    if anchors and np.sum(~factor.inside(problem.contrasts)) - n_across >= _FEW_ACROSS:
        sources.append("anchors")
    if problem.known is not None:
        sources.append("measured rows")
    if problem.own is not None:
        sources.append("own answers")
    groups = f"{counted(len(factor), 'group')} {name}"
    if len(factor) > 1 and len(sources) <= (told is not None and not by_means):
        raise InputError(
            f"Pairs stay inside the {groups}, so they show neither how they differ nor "
            f"the slopes' size. Naming them is not enough; it takes {SOURCES}."
        )
    phrase = f"{groups}; their averages come from {', '.join(sources) or 'the target'}"
    return replace(problem, grouping=factor), phrase
