"""Find the columns of data that imputations should allow for, beyond the model's own.

An analysis of imputations is biased towards zero in any variable that they did not see.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._checks.messages import few
from .._data.own import Bounds
from .._data.problem import Problem
from .._typing import Array
from ..exceptions import InputError
from .checked import Inputs
from .columns import column_of
from .identification import n_unidentified
from .learner_features import encoded_column

#: The index takes a column for every so many answers, and at most so many in all.
_ANSWERS_PER_COLUMN, _MOST_COLUMNS = 5, 100
#: So many rows with the same answer show whether a column only restates that answer.
_ALIKE = 10


class OtherColumns(NamedTuple):
    #: It has them in its latent index.
    problem: Problem
    used: list[Any]
    left_out: list[Any]


def _restates(column: pd.Series, bounds: Bounds) -> bool:
    """Tell whether a column is the same for all who gave the same bracket, or none.

    It is then the answer in another form, such as the bracket's label. As a feature it
    would seem to give each value away, and yet be missing wherever one is needed.
    """
    rows = ~bounds.exact
    codes = pd.Series(pd.factorize(column[rows], use_na_sentinel=False)[0])
    alike = codes.groupby([bounds.lower[rows], bounds.upper[rows]]).agg(
        ["size", "nunique"]
    )
    return bool(alike["size"].max() >= _ALIKE and alike["nunique"].max() == 1)


def _identified(
    problem: Problem, taken: list[Array], block: list[Array]
) -> list[Array]:
    """Keep those of a variable's columns whose effects the answers can show."""
    before = n_unidentified(problem, taken)
    if n_unidentified(problem, taken + block) == before:
        return block
    kept: list[Array] = []
    for column in block:
        if n_unidentified(problem, [*taken, *kept, column]) == before:
            kept.append(column)
    return kept


def _candidates(inputs: Inputs, names: Any) -> dict[Any, pd.Series]:
    data = inputs.data[inputs.rows.ranked]
    if names is None:
        skipped = inputs.reserved | {inputs.target_name}
        names = [name for name in data.columns.unique() if name not in skipped]
        data = data.loc[:, ~data.columns.duplicated()]
    names = [names] if isinstance(names, str) else names
    columns = {name: column_of(data, name, "columns: data") for name in names}
    return {k: column for k, column in columns.items() if k not in inputs.variables}


def with_other_columns(inputs: Inputs, problem: Problem, names: Any) -> OtherColumns:
    """Add the columns with these `names` to the latent index, or all that are usable."""
    own, groups, candidates = problem.own, problem.grouping, _candidates(inputs, names)
    answers = (
        own.bounds.answered.sum() if own else min(len(problem.pairs), problem.n_rows)
    )
    room = min(
        answers // _ANSWERS_PER_COLUMN - len(problem.column_names), _MOST_COLUMNS
    )
    blocks = {name: encoded_column(column) for name, column in candidates.items()}
    taken: list[Array] = []
    labels, used = [], []
    for name in sorted(filter(blocks.get, blocks), key=lambda name: len(blocks[name])):
        block = blocks[name]
        if own and _restates(candidates[name], own.bounds):
            continue
        # The groups' effects allow for the levels of a factor that only names groups.
        if (
            not own
            and groups
            and len(block) > 1
            and np.allclose(groups.demeaned(np.transpose(block)), 0)
        ):
            used.append(name)
        elif len(taken) + len(block) <= room and (
            block := _identified(problem, taken, block)
        ):
            taken += block
            labels += [f"{name}"] * len(block)
            used.append(name)
    left_out = [name for name in candidates if name not in used]
    if left_out and names is not None:
        raise InputError(
            f"Imputations cannot allow for {few(left_out)}. A column must vary among the "
            "answers, must not restate them, and can have at most one level for every "
            f"{_ANSWERS_PER_COLUMN} of them."
        )
    if taken:
        problem = problem.with_index(np.transpose(taken), labels)
    return OtherColumns(
        problem, [name for name in candidates if name in used], left_out
    )
