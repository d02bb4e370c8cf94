"""The checks that need the rows, the target and the answers together."""

import pandas as pd

from ..checked import Inputs
from ..comparisons.marks import any_ours
from ..comparisons.pairs import Answers
from . import population, target_sample
from .answers import check_flips, check_unordered
from .pairing import check_pairing, check_rounds


def _all_columns(data: pd.DataFrame, clusters: pd.Series | None) -> pd.DataFrame:
    """Add to the columns of data the levels of its index, and the clusters."""
    parts = [data.reset_index(drop=True)]
    if data.index.nlevels > 1:
        parts.append(data.index.to_frame(index=False, allow_duplicates=True))
    if clusters is not None:
        parts.append(clusters.reset_index(drop=True))
    return pd.concat(parts, axis=1)


def check_study(
    inputs: Inputs,
    data: pd.DataFrame,
    clusters: pd.Series | None,
    answers: Answers,
    lacking: float,
) -> None:
    """`lacking` is the part of the answers that chose a later round that is gone."""
    problem, groups = inputs.problem, inputs.problem.group_targets
    if problem.same_units and not (groups and groups.targets):
        population.check_same_units(inputs)
    if problem.lists and problem.lists.chains:
        check_unordered(problem.lists.chains)
    check_flips(problem)
    if problem.known is not None:  # Measured rows overrule all the rest.
        population.check_measured(inputs)
        return
    target_sample.check_top_code(inputs)
    target_sample.check_clustering(inputs)
    check_rounds(lacking)
    columns = _all_columns(data, clusters)[inputs.rows.ranked]
    check_pairing(problem, columns, inputs.variables, any_ours(answers.list_ids[:1]))
    population.check_strangers(inputs, answers.with_strangers())
    population.check_zero_weights(inputs)
    population.check_target_weights(inputs)
