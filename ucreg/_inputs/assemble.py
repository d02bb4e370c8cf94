"""Bring the features, the target, the pairs and the options together.

`assemble` is the way in for every model. It converts each argument once, chooses the
rows, builds the `Problem`, and then checks the study as a whole.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._checks.notes import Note, dropped, keep, keeps_notes, of_kind
from .._data.account import Account
from .._data.basis import Basis
from .._data.own import Bounds
from .._data.problem import Problem
from .._equations import Equation, equation_of
from .._equations.families import FAMILIES
from .._equations.two_stage import TwoStage
from .._typing import Array
from .checked import Inputs
from .comparisons.order import with_usable_order
from .comparisons.pairs import Answers, read_pairs
from .comparisons.tally import tally
from .design.base import Design
from .groups.reading import Groups, warn_of_absorbed
from .identification import (
    require_contrasts,
    require_identified,
    require_index_contrasts,
)
from .known import read_known
from .left_columns import Left
from .mistakes.codes import check_codes_in_features, check_total_label
from .mistakes.misreads import check_not_shifted
from .mistakes.study import check_study
from .offsets import total
from .own import Told
from .row_options import RowOptions
from .rows import Rows
from .sampling import sampling_of
from .settings import Settings
from .source import Source
from .target.linkage import linked_by_weights
from .target.reading import read_target
from .target.sample import missing_phrase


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
    settings.check(target, pairs, len(data))
    check_not_shifted(data, "data")
    check_total_label("data", data.index)

    # Convert each argument. `source` has done so for the data and the formula.
    given = RowOptions.read(settings, data)
    targets = None if target is None else read_target(target, settings.missing)
    same_units = bool(settings.same_units) and target is not None
    answers = Answers.none() if pairs is None else pairs
    if not isinstance(answers, Answers):
        how = settings.missing, settings.unknown_ids, settings.anchors
        answers = read_pairs(pairs, data, variables, *how)

    # Choose the rows that are ranked, and those of them that are regressed on.
    rows = Rows.of(source, given, settings.missing)
    rows = rows.described_by(targets, given.target_by, same_units)
    rows = rows.placed_by(answers, given, settings.ranks_all)

    # Make the arrays of those rows.
    features, told = source.features.build(rows.regressed), None
    if given.bounds is not None:
        told = Told.of(given.bounds, targets, features[1], rows, given.weights)
        targets = told.target
    assert targets is not None
    groups = Groups.of(given, targets, rows)
    origin, raw = groups.pooled.provenance, groups.pooled.distribution
    left = Left.of(source.left, rows, raw)
    original, used = data, variables
    if source.original is not None:
        original, used = source.original, list(source.original.columns)
    check_codes_in_features(original, used, rows.regressed, source.formula)
    matrix = features[1].copy() if groups.absorbed else None
    design, basis = groups.basis_of(*features)
    first_stage = None
    if source.instruments is not None:
        first_stage = groups.basis_of(*source.instruments.build(rows.regressed))
    overruled = given.known is not None or given.bounds is not None
    answers = with_usable_order(answers, rows.ranked, basis, design.names, overruled)
    tallied = tally(answers, rows.ranked, raw)
    problem = Problem(
        basis,
        tallied.pairs,
        left.apply(raw),
        rows.ranking_weights(given.weights),
        same_units,
        target_clustered=origin.clustered,
        outside_columns=rows.outside_columns(data[variables]),
        unswept=None if matrix is None else groups.unswept(design, matrix),
        lists=tallied.lists,
        unchosen=tallied.unchosen,
        anchors=tallied.anchors,
        linked=linked_by_weights(given.weights, origin.weights)[rows.ranked],
        column_names=tuple(design.names),
    )
    sampling, how_sampled, n_people = sampling_of(given, settings, rows, problem)
    if told is not None:
        problem = told.into(problem, groups.pooled, sampling, left)
    if given.known is not None:
        known = read_known(
            given, data.index, rows.ranked, problem, sampling, groups.pooled, left
        )
        problem = replace(problem, known=known)
    problem, levels = groups.into(problem, settings, left.of_target)
    require_contrasts(problem, design)
    offset = _offset_of(given, rows)
    problem, equation = _with_equation(
        problem, settings.family, left, offset, design.names, first_stage
    )

    # Say what was used, and check the study as a whole.
    rows.report_dropped()
    dropped(tallied.dropped)
    warn_of_absorbed(design, first_stage[0] if first_stage else design)
    if origin.n_missing:
        keep([("dropped", missing_phrase(origin.n_missing))])
    pairs = problem.all_pairs
    account = Account(
        endog_name=source.left.code if source.left else source.name or "y",
        formula=source.formula,
        family=settings.family,
        n_rows=basis.n_rows,
        n_ranked=problem.n_rows,
        n_pairs=int(pairs.count.sum()),
        n_ties=int(pairs.ties.sum()),
        ties_marked="tie" in answers.roles,
        n_known=int(rows.inside[problem.known.rows].sum()) if problem.known else 0,
        n_lists=problem.all_lists.n_lists,
        n_target=origin.n,
        target_source=origin.source,
        n_clusters=sampling.n_clusters_among(rows.inside) if given.clusters else None,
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
        epsilon=_epsilon(answers, told.bounds if told else None),
        n_chosen=int(pairs.count.sum() - problem.at_random.all_pairs.count.sum()),
    )
    inputs = Inputs(
        problem,
        equation,
        sampling,
        design,
        account,
        # From pandas 3 a shallow copy is safe from the caller's later changes.
        data.copy(deep=int(pd.__version__.split(".")[0]) < 3),
        rows,
        origin,
        source.name,
        source.features.variables,
        given.offsets,
        n_people / problem.weights[rows.inside].sum(),
        settings.columns,
    )
    return check_study(inputs, original, given.clusters, answers, tallied.lacking)


def _epsilon(answers: Answers, bounds: Bounds | None) -> float | None:
    """Add up the most that anyone has spent on comparisons and on an own answer."""
    if bounds is None:
        return answers.epsilon
    if answers.epsilon is None and not bounds.flips.any():
        return None
    return bounds.epsilon + (answers.epsilon or (np.inf if answers.roles else 0))


def _offset_of(given: RowOptions, rows: Rows) -> Array:
    """Give the ranked rows' offset. A row that has none takes the average."""
    if not given.offsets:
        return np.zeros(1)
    offset = total(given.offsets)[rows.ranked]
    return np.where(np.isnan(offset), offset[rows.inside].mean(), offset)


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
    if family in FAMILIES:
        FAMILIES[family].check(family, equation.target.values, "it")
        if problem.known is not None:
            FAMILIES[family].check(family, problem.known.values, "known")
        if (own := problem.own) is not None and own.fixed.any() and not left.by_row:
            FAMILIES[family].check(family, own.values[own.fixed], "bounds")
    problem = problem.with_variables(variables)
    if first_stage and isinstance(equation, TwoStage):
        design, basis = first_stage
        require_identified(equation, names, design.names)
        columns = basis.standard.T.astype(float)
        if problem.known is None:
            require_index_contrasts(problem, columns, design, "the instruments")
        excluded = np.array(design.names)[equation.excluded].tolist()
        problem = problem.with_index(columns[:, equation.excluded], excluded)
    return problem, equation
