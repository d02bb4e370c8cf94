"""Check that the target describes the rows as the options say that it does."""

from typing import Any

import pandas as pd

from ..._data.problem import Problem
from ...exceptions import InputError, InputWarning, _warn
from .provenance import Provenance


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


def check_population(origin: Provenance, problem: Problem, n_given: int) -> None:
    unmatched = problem.weighted and not origin.weighted
    if unmatched and origin.could_hold(n_given, problem.n_rows):
        _warn(
            "The rows are weighted but the target's values are not. If they are these "
            "rows' values, the two describe different populations. Use "
            "Marginal.from_sample(values, weights=...), with equal weights for a "
            "simple random sample, or a published table.",
            InputWarning,
        )
