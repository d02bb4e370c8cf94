"""Bring features, target, pairs and survey design together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._checks import options
from .._checks.messages import counted, few
from .._data.account import Account
from .._data.basis import Basis
from .._data.distribution import Distribution
from .._data.problem import Problem
from .._typing import Array
from ..exceptions import DroppedDataWarning, InputError, InputWarning, _warn
from .columns import as_frame
from .comparisons.pairs import read_pairs
from .design.arrays import ArrayDesign
from .design.base import (
    Design,
    missing_values,
    refuse_target_as_feature,
    rows_without,
    spread,
)
from .design.left_side import LeftSide
from .design.right_side import RightSide
from .identification import require_contrasts
from .known import read_known, read_measured
from .mistakes.misreads import warn_of_shifted_features
from .survey import per_row, read_groups, read_weights
from .target.marginal import Marginal, Target
from .target.provenance import Provenance
from .target.reading import as_marginal, name_of


@dataclass(frozen=True)
class Settings:
    """The model's keyword options, unchecked."""

    groups: Any = None
    weights: Any = None
    same_units: bool = False
    missing: str = "drop"
    unknown_ids: str = "raise"
    known: Any = None
    known_weights: Any = None
    family: str = "gaussian"


@dataclass(frozen=True)
class Inputs:
    problem: Problem
    design: Design
    account: Account
    #: The rows as given, for an index formula; `keep` marks those in the problem.
    data: pd.DataFrame
    keep: Array
    target_name: str | None
    #: The columns of `data` that the design reads.
    variables: list[str]

    def own_rows(self) -> tuple[Array, pd.Index]:
        """Give the design matrix of the data, NaN in dropped rows, and its index."""
        basis = self.problem.basis
        return spread(basis.q @ basis.r, self.keep), self.data.index

    def with_index(
        self, formula: Any, scope: Mapping[str, Any]
    ) -> tuple[Problem, Design, Array]:
        """Add columns to the latent index; also give their centres and scales."""
        if not isinstance(formula, str):
            raise InputError(f"index_formula must be a string; got {formula!r:.60}.")
        right = RightSide.of(formula, self.data, scope, self.target_name)
        for name, mask in missing_values(self.data, right.variables, "data").items():
            if (mask & self.keep).any():
                raise InputError(
                    f"index_formula uses {name!r}, which is missing in rows "
                    f"{few(self.data.index[mask & self.keep])}. Fill it, or drop those "
                    "rows before making the model."
                )
        design, matrix = right.build(self.data, self.keep)
        centre = matrix.mean(axis=0)
        scale = np.where(np.ptp(matrix, axis=0) > 0, matrix.std(axis=0), np.inf)
        problem = replace(self.problem, index_columns=(matrix - centre) / scale)
        return problem, design, np.array([centre, 1 / scale])


@dataclass(frozen=True)
class _Source:
    """Where the design and the target's name come from: a formula, or arrays."""

    data: pd.DataFrame
    variables: list[str]
    build: Callable[[Array], tuple[Design, Array]]
    name: str | None
    left: LeftSide | None = None
    formula: str | None = None

    @classmethod
    def of_formula(
        cls, formula: str, data: Any, target: Any, scope: Mapping[str, Any]
    ) -> "_Source":
        frame, left = as_frame(data, "data"), LeftSide.of(formula, scope)
        name = left.variable if left else name_of(target)
        right = RightSide.of(formula, frame, scope, name)
        return cls(
            frame, right.variables, partial(right.build, frame), name, left, formula
        )

    def read(
        self, keep: Array, marginal: Marginal
    ) -> tuple[Design, Basis, Distribution]:
        distribution = Target.of(marginal).distribution
        if self.left is not None:
            distribution = self.left.apply(distribution)
        design, matrix = self.build(keep)
        return design, Basis.of(matrix, design.names), distribution


def from_arrays(target: Any, exog: Any, pairs: Any, settings: Settings) -> Inputs:
    design, data = ArrayDesign.of(exog)
    name = name_of(target)
    refuse_target_as_feature(name, design.names if design.labelled else ())
    source = _Source(
        data, design.names, lambda keep: (design, design.build(data, keep)), name
    )
    return _assemble(source, target, pairs, settings)


def from_formula(
    formula: str,
    data: Any,
    target: Any,
    pairs: Any,
    scope: Mapping[str, Any],
    settings: Settings,
) -> Inputs:
    return _assemble(
        _Source.of_formula(formula, data, target, scope), target, pairs, settings
    )


def without_pairs(
    formula: str, data: Any, target: Any, scope: Mapping[str, Any]
) -> tuple[pd.DataFrame, list[str], Basis, Marginal, Distribution]:
    """Read a study that has no pairs yet. Its usable rows get a plain index."""
    source, marginal = (
        _Source.of_formula(formula, data, target, scope),
        as_marginal(target),
    )
    keep, dropped = _usable_rows(
        source.data, source.variables, None, np.ones(len(source.data)), "drop"
    )
    if dropped:
        _warn(f"Dropped {dropped[0]}.", DroppedDataWarning)
    design, basis, distribution = source.read(keep, marginal)
    return (
        source.data[keep].reset_index(drop=True),
        design.names,
        basis,
        marginal,
        distribution,
    )


def _assemble(source: _Source, target: Any, pairs: Any, settings: Settings) -> Inputs:
    data, variables, name, left = (
        source.data,
        source.variables,
        source.name,
        source.left,
    )
    missing = options.choice("missing", settings.missing, ("drop", "raise"))
    options.choice("unknown_ids", settings.unknown_ids, ("raise", "drop"))
    same_units = options.flag("same_units", settings.same_units)
    warn_of_shifted_features(data)
    groups = per_row(settings.groups, data, "groups", pairs)
    weights = read_weights(per_row(settings.weights, data, "weights", pairs), len(data))
    keep, dropped = _usable_rows(data, variables, groups, weights, missing)

    marginal = as_marginal(target)
    origin = Target.of(marginal).provenance
    design, basis, distribution = source.read(keep, marginal)
    answers, lists, lost, ties_marked = read_pairs(
        pairs, data, variables, keep, missing, settings.unknown_ids
    )
    require_contrasts(basis, answers, design.terms, design.names)
    dropped += [f"{counted(number, 'pair')} ({why})" for why, number in lost.items()]
    measured = None
    if settings.known is not None:
        measured, n_lost = read_measured(settings.known, data, keep)
        dropped += [f"{counted(n_lost, 'measured value')} (dropped row)"] * bool(n_lost)
    elif settings.known_weights is not None:
        raise InputError("known_weights= weighs the measured rows, so it needs known=.")
    unannounced, hint = list(dropped), _hint_at_known(target, origin, data)
    if origin.n_missing:
        dropped.append(f"{counted(origin.n_missing, 'target value')} (missing)")
        if marginal is not target:
            if missing == "raise":
                raise InputError(
                    f"target has {dropped[-1]}. Use missing='drop' to drop them.{hint}"
                )
            unannounced = dropped

    problem = Problem(
        basis,
        answers,
        distribution,
        weights[keep] / weights[keep].mean(),
        None if groups is None else read_groups(groups[keep]),
        same_units,
        settings.family,
        lists=lists,
    )
    if measured is not None:
        known = read_known(
            measured,
            settings.known_weights,
            data,
            keep,
            problem,
            Target.of(marginal),
            design.names,
        )
        if left is not None:
            known = replace(known, values=left.at(known.values, "values of known"))
        problem = replace(problem, known=known)
    if same_units:
        _check_same_units(origin, problem, len(data))
    _check_population(origin, problem, len(data))
    if unannounced:
        _warn(f"Dropped {'; '.join(unannounced)}.{hint}", DroppedDataWarning)
    account = Account(
        endog_name=left.code if left else name or "y",
        formula=source.formula,
        family=settings.family,
        n_rows=problem.n_rows,
        n_pairs=int(answers.count.sum()),
        n_ties=int(answers.ties.sum()),
        ties_marked=ties_marked,
        n_known=len(problem.known.rows) if problem.known else 0,
        n_lists=lists.n_lists if lists else 0,
        n_target=origin.n,
        target_source=origin.source,
        n_clusters=None if groups is None else problem.n_nodes,
        weighted=settings.weights is not None,
        same_units=same_units,
        dropped=dropped,
        tails=[tail.name for tail in origin.tails],
        guessed_share=origin.guessed_share,
    )
    # From pandas 3 a shallow copy is safe from the caller's later changes.
    snapshot = data.copy(deep=int(pd.__version__.split(".")[0]) < 3)
    return Inputs(problem, design, account, snapshot, keep, name, variables)


def _usable_rows(
    data: pd.DataFrame,
    variables: list[str],
    groups: pd.Series | None,
    weights: Array,
    missing: str,
) -> tuple[Array, list[str]]:
    masks = missing_values(data, variables, "data")
    if groups is not None and groups.hasnans:
        masks["groups="] = groups.isna().to_numpy()
    if np.isnan(weights).any():
        masks["weights="] = np.isnan(weights)
    keep, dropped = rows_without(masks, len(data)), []
    if masks:
        rows, where = counted((~keep).sum(), "row"), f"missing values in {few(masks)}"
        if missing == "raise":
            raise InputError(
                f"data has {where}, in {rows}: {few(data.index[~keep])}. Fill them, or "
                "use missing='drop'."
            )
        dropped.append(f"{rows} ({where})")
    if (keep & (weights == 0)).any():
        dropped.append(f"{counted((keep & (weights == 0)).sum(), 'row')} (zero weight)")
        keep &= weights > 0
    if keep.sum() < 2:
        raise InputError(
            f"data has {counted(keep.sum(), 'usable row')}, after dropping "
            f"{'; '.join(dropped) or 'none'}. Check the columns that the model uses."
        )
    return keep, dropped


def _hint_at_known(target: Any, origin: Provenance, data: pd.DataFrame) -> str:
    """Notice a few rows' own values that were passed as the whole target."""
    labelled = isinstance(target, pd.Series | pd.DataFrame)
    if not labelled or origin.n_missing <= (origin.n or 0):
        return ""
    return (
        " target is on the rows' index and mostly missing. If these are a few rows' "
        "measured values, pass them as known= too, which uses their link to the rows."
    ) * bool(target.index.isin(data.index).all())


def _check_same_units(origin: Provenance, problem: Problem, n_given: int) -> None:
    if not origin.is_sample or origin.n is None:
        return
    if not origin.could_hold(n_given, problem.n_rows):
        raise InputError(
            f"same_units=True says that target holds the rows' own values, but it has "
            f"{origin.n:,} values for {n_given:,} rows. Use same_units=False."
        )


def _check_population(origin: Provenance, problem: Problem, n_given: int) -> None:
    unmatched = problem.weighted and not origin.weighted
    if unmatched and origin.could_hold(n_given, problem.n_rows):
        _warn(
            "The rows are weighted but the target's values are not. If they are these "
            "rows' values, the two describe different populations. Use "
            "Marginal.from_sample(values, weights=...), with equal weights for a "
            "simple random sample, or a published table.",
            InputWarning,
        )
