"""Simulated surveys, and surveys made from linked data."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ._checks import options
from ._checks.messages import counted
from ._checks.notes import dropped
from ._estimators.latent.simulate import (
    Raters,
    random_lists,
    require_few_enough,
)
from ._inputs.columns import as_floats, as_frame, column_of
from ._inputs.comparisons.pairs import row_labels
from ._typing import Array, Seed
from .exceptions import InputError

__all__ = ["Survey", "salary_survey"]


def _misjudged(
    frame: pd.DataFrame, misjudge: Any, shared_noise: Any, rng: np.random.Generator
) -> Array | None:
    """Give what all raters add to each row's normal score, if anything."""
    if not isinstance(misjudge, Mapping | None):
        raise InputError(f"misjudge must map columns to numbers; got {misjudge!r:.60}.")
    parts = []
    for name, size in (misjudge or {}).items():
        column = as_floats(
            column_of(frame, name, "misjudge: frame"), f"Column {name!r}"
        )
        if not np.isfinite(column).all() or not np.ptp(column):
            raise InputError(f"misjudge needs column {name!r} to vary, with no gaps.")
        size = options.number(f"misjudge[{name!r}]", size)
        parts.append(size * (column - column.mean()) / column.std())
    if options.noise_level("shared_noise", shared_noise):
        parts.append(shared_noise * rng.standard_normal(len(frame)))
    return np.sum(parts, axis=0) if parts else None


def uncouple(
    frame: pd.DataFrame,
    column: Hashable,
    n_pairs: int,
    *,
    error_rate: float = 0.0,
    list_size: int = 2,
    noise: float = 0.0,
    shared_noise: float = 0.0,
    misjudge: Mapping[Hashable, float] | None = None,
    rng: Seed = None,
) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """Break the link in linked data, to see how well a fit recovers it.

    The target holds the rows' own values, so fit with ``same_units=True``.

    Parameters
    ----------
    frame : DataFrame
        Features and target, with unique row labels. Rows with no target are dropped.
    column : str
        The target's column.
    n_pairs : int
        How many pairs of different rows to draw, at random and with replacement; or
        with a longer `list_size`, how many lists.
    error_rate : float, default 0
        The chance that an untied answer is flipped.
    list_size : int, default 2
        How many rows a rater orders at a time. Each list gives all of its pairs.
    noise : float, default 0
        The sd of the error with which a rater sees a row, as a multiple of that of the
        target's normal score. At 0.5, about 15% of answers are wrong.
    shared_noise : float, default 0
        The same, for an error that all raters share about a row.
    misjudge : dict, optional
        Numeric columns that all raters weigh wrongly, each with how many sd of the
        normal score they add for one sd of that column.
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    data : DataFrame
        `frame` without `column`.
    target : Series
        The column's values, shuffled and labelled anew.
    pairs : DataFrame
        Columns ``higher``, ``lower`` and ``tie``, and for longer lists ``list_id``.
        A tie's order is random.

    Examples
    --------
    >>> linked = pd.DataFrame({"age": [25, 40, 58], "wage": [11.0, 19.5, 17.0]})
    >>> data, target, pairs = ucreg.uncouple(linked, "wage", 5, rng=0)
    >>> list(data), list(pairs)
    (['age'], ['higher', 'lower', 'tie'])
    """
    frame, n_pairs = as_frame(frame, "frame"), options.whole("n_pairs", n_pairs, 1)
    error_rate, generator = options.flip_rate(error_rate), options.generator(rng)
    row_labels(frame.index)
    values = as_floats(column_of(frame, column, "frame"), f"Column {column!r}")
    known = ~np.isnan(values)
    if known.sum() < 2:
        raise InputError(f"Column {column!r} needs values in at least two rows.")
    if not known.all():
        dropped([f"{counted((~known).sum(), 'row')} with no {column!r}"])
        frame, values = frame[known], values[known]
    if options.whole("list_size", list_size, 2) > len(frame):
        raise InputError(f"list_size={list_size} is more than the {len(frame):,} rows.")
    require_few_enough(n_pairs, int(list_size))
    raters = Raters(
        error_rate,
        options.noise_level("noise", noise),
        _misjudged(frame, misjudge, shared_noise, generator),
    )
    lists = random_lists(len(frame), n_pairs, int(list_size), generator)
    labels = frame.index.to_flat_index()
    pairs = pd.DataFrame(raters.answer(values, lists, labels, generator))
    pairs = pairs if list_size > 2 else pairs.drop(columns="list_id")
    target = (
        frame[column].iloc[generator.permutation(len(frame))].reset_index(drop=True)
    )
    return frame.drop(columns=[column]), target, pairs


@dataclass(frozen=True, eq=False, repr=False)
class Survey:
    """A simulated survey, with the answer that a fit should find.

    Attributes
    ----------
    data : DataFrame
    target : Series
    pairs : DataFrame
    formula : str
    true_params : Series
        The linked fit of `formula` in the whole simulated population.
    """

    data: pd.DataFrame
    target: pd.Series
    pairs: pd.DataFrame
    formula: str
    true_params: pd.Series

    def __repr__(self) -> str:
        return (
            f"<Simulated survey: {self.formula}, {len(self.data):,} rows, "
            f"{len(self.pairs):,} pairs>"
        )


_SECTORS = {"industry": (0.35, 0.0), "public": (0.25, -0.12), "services": (0.4, -0.25)}
_NOISE = 0.45


def _population() -> tuple[pd.DataFrame, Array, Array]:
    """List every kind of person, with their share and their mean log salary."""
    levels = {"education": range(8, 21), "experience": range(41), "sector": _SECTORS}
    kinds = pd.MultiIndex.from_product(
        list(map(list, levels.values())), names=list(levels)
    ).to_frame(index=False)
    education, experience = kinds[["education", "experience"]].to_numpy().T
    size, premium = np.array([_SECTORS[name] for name in kinds["sector"]]).T
    share = size * np.exp(-0.5 * ((education - 13) / 3) ** 2) * (60 - experience)
    log_salary = 1.9 + 0.1 * education + 0.05 * experience - 0.0009 * experience**2
    return kinds, share / share.sum(), log_salary + premium


def salary_survey(
    n_rows: int = 1000,
    n_pairs: int = 3000,
    *,
    n_target: int | None = None,
    error_rate: float = 0.0,
    list_size: int = 2,
    noise: float = 0.0,
    shared_noise: float = 0.0,
    misjudge: Mapping[Hashable, float] | None = None,
    rng: Seed = None,
) -> Survey:
    """Simulate a survey of skewed salaries, in thousands a year.

    Log salary is normal, rises with education, is curved in experience, and differs
    by sector. No real person or data set is behind it.

    Parameters
    ----------
    n_rows : int, default 1000
        The number of people with features.
    n_pairs : int, default 3000
        The number of random comparisons among them: pairs, or else lists.
    n_target : int, optional
        The size of the independent sample of salaries. By default, `n_rows`.
    error_rate : float, default 0
        The chance that an answer is flipped.
    list_size, noise, shared_noise, misjudge
        How the raters answer, as in `ucreg.uncouple`.
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    Survey
    """
    n_rows, generator = options.whole("n_rows", n_rows, 2), options.generator(rng)
    n_target = n_rows if n_target is None else options.whole("n_target", n_target, 2)
    options.within_limit("n_rows + n_target", n_rows + n_target, options.MOST_ROWS)
    kinds, share, log_salary = _population()
    drawn = generator.choice(len(kinds), n_rows + n_target, p=share)
    salary = np.exp(log_salary[drawn] + _NOISE * generator.standard_normal(len(drawn)))
    linked = (
        kinds.iloc[drawn[:n_rows]].reset_index(drop=True).assign(salary=salary[:n_rows])
    )
    data, _, pairs = uncouple(
        linked,
        "salary",
        n_pairs,
        error_rate=error_rate,
        list_size=list_size,
        noise=noise,
        shared_noise=shared_noise,
        misjudge=misjudge,
        rng=generator,
    )

    columns = {
        "Intercept": 1.0,
        **{
            f"C(sector)[T.{name}]": kinds["sector"] == name
            for name in list(_SECTORS)[1:]
        },
        "education": kinds["education"],
        "experience": kinds["experience"],
        "I(experience ** 2)": kinds["experience"] ** 2,
    }
    design = pd.DataFrame(columns).to_numpy(dtype=float) * np.sqrt(share)[:, None]
    mean_salary = np.exp(log_salary + _NOISE**2 / 2)
    truth = np.linalg.lstsq(design, mean_salary * np.sqrt(share), rcond=None)[0]
    return Survey(
        data,
        pd.Series(salary[n_rows:], name="salary"),
        pairs,
        "salary ~ education + experience + I(experience**2) + C(sector)",
        pd.Series(truth, index=list(columns)),
    )
