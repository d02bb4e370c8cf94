"""Find the rows that the target describes, and check what the options say of that."""

from typing import Any

import pandas as pd

from ..._data.problem import Problem
from ...exceptions import InputError
from ..comparisons.pairs import Named
from ..groups.targets import entries_of, is_by_group
from ..rows import Rows
from ..settings import Settings
from .distributions import is_distribution
from .marginal import Marginal, Target
from .provenance import Provenance
from .reading import n_values


def described_rows(
    rows: Rows, target: Any, by: pd.Series | None, named: Named, settings: Settings
) -> Rows:
    """Rank only the rows that the target describes, and that answers can place."""
    weighted = isinstance(target, Marginal) and Target.of(target).provenance.weighted
    if settings.same_units or weighted:
        rows = rows.of_size(n_values(target), settings.same_units)
    if by is not None and is_by_group(target):
        entries = entries_of(target).items()
        levels = [k for k, v in entries if is_distribution(v) or n_values(v)]
        rows = rows.ranking_only(by.isin(levels).to_numpy())
    outside = rows.ranked & ~rows.regressed
    if not outside.any():
        return rows
    placed = by is not None or settings.known is not None
    if settings.ranks_all and (placed or named.links(rows.regressed, outside)):
        return rows
    if (outside & rows.complete).any():
        raise InputError(
            "No pair links subset= with the other rows, so nothing shows where it lies "
            "in the target. Add such pairs; or give target_by= with the groups' "
            "targets or means; or give the subset's own rows and target."
        )
    return rows.ranking_only(rows.regressed)


def hint_at_known(target: Any, origin: Provenance, data: pd.DataFrame) -> str:
    """Notice a few rows' own values that were passed as the whole target."""
    labelled = isinstance(target, pd.Series | pd.DataFrame)
    if not labelled or origin.n_missing <= (origin.n or 0):
        return ""
    return (
        " target is on the rows' index and mostly missing. If these are a few rows' "
        "measured values, pass them as known= too, which uses their link to the rows."
    ) * bool(target.index.isin(data.index).all())


def check_same_units(origin: Provenance, problem: Problem, n_given: int) -> None:
    if not origin.is_sample or origin.n is None:
        return
    if not origin.could_hold(n_given, problem.n_rows):
        raise InputError(
            f"same_units=True says that target holds the rows' own values, but it has "
            f"{origin.n:,} values for {n_given:,} rows. If you have filtered data, "
            "pass all of it, and choose the rows with subset=. If the target is "
            "another sample of these rows' population, use same_units=False."
        )
