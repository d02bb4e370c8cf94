"""Bring features, target, pairs and survey design together."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._checks.messages import counted
from .._checks.notes import Note, dropped, keep, keeps_notes, of_kind
from .._data.account import Account
from .._data.basis import Basis
from .._data.distribution import Distribution
from .._data.problem import Problem
from .._equations import Equation, equation_of
from .._equations.two_stage import TwoStage
from .._typing import Array
from ..exceptions import InputError
from .checked import Inputs
from .comparisons.pairs import answers_among, name_rows
from .design.base import Design
from .groups.reading import Groups, grouping_columns, hint_at_absorb, warn_of_absorbed
from .groups.targets import is_by_group
from .identification import require_contrasts, require_index_contrasts
from .instruments import require_identified
from .known import read_known, read_measured, require_enough
from .left_columns import Left
from .mistakes.codes import check_codes_in_features
from .mistakes.misreads import check_not_shifted
from .mistakes.study import check_study
from .offsets import read_offsets, total
from .rows import Rows, read_subset
from .sampling import read_design
from .settings import Settings
from .source import Source
from .survey import per_row, read_groups, read_weights
from .target.linkage import linked_by_weights
from .target.marginal import Marginal, Target
from .target.matching import (
    check_same_units,
    described_rows,
    hint_at_known,
)
from .target.provenance import Provenance
from .target.reading import as_marginal


class Unasked(NamedTuple):
    """A study that has no pairs yet. Its usable rows have a plain index."""

    rows: pd.DataFrame
    groups: Array | None
    names: list[str]
    basis: Basis
    marginal: Marginal
    distribution: Distribution


def without_pairs(
    formula: str, data: Any, target: Any, groups: Any, scope: Mapping[str, Any]
) -> Unasked:
    source = Source.of_formula(formula, data, target, scope)
    if source.left and len(source.left.columns.columns):
        raise InputError(
            "formula: a plan simulates the target from the right side alone, so its "
            "left side cannot read columns of data. Plan for the target itself."
        )
    marginal = as_marginal(target)
    clusters = per_row(groups, source.data, "groups", None)
    labels = {} if clusters is None else {"groups=": clusters}
    ones = np.ones(len(source.data))
    rows = Rows.of(source.data, source.variables, labels, ones, ones, "drop")
    used = rows.regressed
    dropped(list(rows.dropped))
    distribution = Left(source.left).apply(Target.of(marginal).distribution)
    design, matrix = source.features.build(used)
    check_codes_in_features(source.data, source.variables, used, formula)
    basis = Basis.of(matrix, design.names)
    return Unasked(
        source.data[used].reset_index(drop=True),
        None if clusters is None else read_groups(clusters[used]),
        design.names,
        basis,
        marginal,
        distribution,
    )


def _with_equation(
    problem: Problem,
    family: str,
    left: Left,
    offset: Array,
    names: list[str],
    first_stage: tuple[Design, Basis] | None,
) -> tuple[Problem, Equation]:
    """Make the equation, and give the latent index every variable that it reads."""
    equation = equation_of(family, problem, offset, first_stage and first_stage[1])
    variables = {"offset": offset}
    if left.effect is not None and left.rough is not None:
        equation = replace(equation, left=left.by_row, target=left.rough)
        variables["the left side's columns"] = left.effect
    problem = problem.with_variables(variables)
    if first_stage and isinstance(equation, TwoStage):
        design, basis = first_stage
        require_identified(equation, names, design.names)
        columns = basis.standard.T
        if problem.known is None:
            require_index_contrasts(problem, columns, design, "the instruments")
        excluded = np.array(design.names)[equation.excluded].tolist()
        problem = problem.with_index(columns[:, equation.excluded], excluded)
    return problem, equation


def _with_notes(inputs: Inputs, notes: list[Note]) -> Inputs:
    account = replace(
        inputs.account,
        dropped=of_kind(notes, "dropped"),
        confirmed=of_kind(notes, "confirmed"),
        hints=of_kind(notes, "caution"),
    )
    return replace(inputs, account=account)


@keeps_notes(_with_notes)
def assemble(source: Source, target: Any, pairs: Any, settings: Settings) -> Inputs:
    """Read and check a study, and give its account the notes that were made."""
    data, variables = source.data, source.variables
    settings.check(is_by_group(target))
    check_not_shifted(data, "data")
    clusters = per_row(settings.groups, data, "groups", pairs)
    given = read_weights(per_row(settings.weights, data, "weights", pairs), len(data))
    columns = grouping_columns(settings, data)
    labels = {} if clusters is None else {"groups=": clusters}
    labels |= {key: column for key, (_, column) in columns.items()}
    subset = read_subset(settings.subset, data)
    offsets = read_offsets(settings.offsets, data, subset == 1)
    labels |= {f"{kind}=": pd.Series(values) for kind, values in offsets.items()}
    rows = Rows.of(data, variables, labels, given, subset, settings.missing)
    features = source.features.build(rows.regressed)
    instruments = source.instruments and source.instruments.build(rows.regressed)
    named = name_rows(pairs, data, variables, settings.missing, settings.unknown_ids)
    rows = described_rows(rows, target, labels.get("target_by="), named, settings)
    weights = rows.ranking_weights(given)

    groups = Groups.of(columns, target, rows, weights)
    pooled = groups.pooled_target(target)
    left = Left.of(source.left, rows, pooled.distribution)
    distribution = left.apply(pooled.distribution)
    original, used = data, variables
    if source.original is not None:
        original, used = source.original, list(source.original.columns)
    check_codes_in_features(original, used, rows.regressed, source.formula)
    if not groups.absorbed:
        hint_at_absorb(features[0], settings.family)
    design, basis = groups.basis_of(*features)
    first_stage = groups.basis_of(*instruments) if instruments else None
    warn_of_absorbed(design, first_stage[0] if first_stage else design)
    answers = answers_among(named, rows.ranked)
    lost = answers.dropped_phrases()
    sampling, how_sampled = read_design(settings, data, clusters, given, rows)
    problem = Problem(
        basis,
        answers.pairs,
        distribution,
        weights,
        bool(settings.same_units),
        target_clustered=pooled.provenance.clustered,
        outside_columns=rows.outside_columns(data[variables]),
        lists=answers.lists,
        unchosen=answers.unchosen,
        lacking=answers.lacking,
        linked=linked_by_weights(given, pooled.provenance.weights)[rows.ranked],
        column_names=tuple(design.names),
    )
    offset = np.zeros(1)
    if offsets:
        offset = total(offsets)[rows.ranked]
        offset = np.where(np.isnan(offset), offset[rows.inside].mean(), offset)
    if settings.known is not None:
        measured, n_lost = read_measured(settings.known, data, rows.ranked)
        if n_lost:
            lost.append(f"{counted(n_lost, 'measured value')} (dropped row)")
        require_enough(problem, sampling, measured, design.names)
        known = read_known(measured, settings, data, rows.ranked, problem, pooled, left)
        problem = replace(problem, known=known)
    problem, levels = groups.into(problem, settings, pooled, left.of_target)
    require_contrasts(problem, design)
    problem, equation = _with_equation(
        problem, settings.family, left, offset, design.names, first_stage
    )

    origin = pooled.provenance
    if problem.same_units and groups.own_targets is None:
        check_same_units(origin, problem, len(data))
    _announce(rows, lost, target, origin, data, settings.missing)
    n_clusters = len(np.unique(sampling.clusters[rows.inside]))
    account = Account(
        endog_name=source.left.code if source.left else source.name or "y",
        formula=source.formula,
        family=settings.family,
        n_rows=basis.n_rows,
        n_ranked=problem.n_rows,
        n_pairs=int(answers.pairs.count.sum()),
        n_ties=int(answers.pairs.ties.sum()),
        ties_marked=answers.ties_marked,
        n_known=int(rows.inside[problem.known.rows].sum()) if problem.known else 0,
        n_lists=answers.lists.n_lists if answers.lists else 0,
        n_target=origin.n,
        target_source=origin.source,
        n_clusters=None if clusters is None else n_clusters,
        sampling=how_sampled,
        design_df=int(sampling.df) if np.isfinite(sampling.df) else None,
        weighted=settings.weights is not None,
        same_units=problem.same_units,
        dropped=[],
        confirmed=[],
        tails=origin.tail_names,
        guessed_share=origin.guessed_share,
        groups=levels,
        absorbed=groups.absorbed_phrase(design),
        hints=[],
        offsets={
            k: v if isinstance(v, str) else "" for k, v in settings.offsets.items()
        },
        tau=None,
        increasing=problem.quantile_map.increasing and left.by_row is None,
        left_side=source.left.phrase if source.left else "",
        by_row=left.by_row is not None,
        epsilon=named.epsilon,
        n_chosen=int(answers.pairs.count.sum() - problem.at_random.pairs.count.sum()),
    )
    # From pandas 3 a shallow copy is safe from the caller's later changes.
    snapshot = data.copy(deep=int(pd.__version__.split(".")[0]) < 3)
    inputs = Inputs(
        problem,
        equation,
        sampling,
        design,
        account,
        snapshot,
        rows,
        named.with_strangers(),
        origin,
        source.name,
        source.features.variables,
        offsets,
        given[rows.regressed].sum() / weights[rows.inside].sum(),
    )
    check_study(inputs, _all_columns(original, clusters)[rows.ranked], answers.designed)
    return inputs


def _all_columns(data: pd.DataFrame, clusters: pd.Series | None) -> pd.DataFrame:
    """Add to the columns of data the levels of its index, and the clusters."""
    parts = [data.reset_index(drop=True)]
    if data.index.nlevels > 1:
        parts.append(data.index.to_frame(index=False, allow_duplicates=True))
    if clusters is not None:
        parts.append(pd.Series(clusters.array, name=clusters.name or "groups"))
    return pd.concat(parts, axis=1)


def _announce(
    rows: Rows,
    lost: list[str],
    target: Any,
    origin: Provenance,
    data: pd.DataFrame,
    missing: str,
) -> None:
    """Warn once of all the rows, answers and target values that were dropped."""
    hint, lost = hint_at_known(target, origin, data), [*rows.dropped, *lost]
    if rows.dropped and (rows.ranked & ~rows.complete).any():
        hint = (
            " Those rows leave the regression but are still ranked, as the target is "
            "taken to describe them too. Remove them from data if it does not, or if "
            f"the other rows' weights have been raised to stand for them.{hint}"
        )
    values = f"{counted(origin.n_missing, 'target value')} (missing)"
    # A Marginal has warned of its own when it was made.
    is_news = origin.n_missing > 0 and not isinstance(target, Marginal)
    if is_news and missing == "raise":
        raise InputError(f"target has {values}. Use missing='drop' to drop them.{hint}")
    dropped(lost + [values] * is_news, hint)
    keep([("dropped", values)] * bool(origin.n_missing))
