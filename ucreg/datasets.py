"""Simulated surveys, and surveys made from linked data."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ._checks import options
from ._checks.messages import counted
from ._estimators.latent import answers
from ._inputs.columns import as_floats, as_frame, column_of
from ._inputs.comparisons.labels import RowLabels
from ._typing import Array, Seed
from .exceptions import DroppedDataWarning, InputError, _warn

__all__ = ["Survey", "salary_survey"]


def uncouple(
    frame: pd.DataFrame,
    column: Hashable,
    n_pairs: int,
    *,
    error_rate: float = 0.0,
    rng: Seed = None,
) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """Break the link in linked data, to see how well a fit recovers it.

    The target holds the rows' own values, so fit with ``same_units=True``.

    Parameters
    ----------
    frame : DataFrame
        Features and target, with a unique index. Rows with no target are dropped.
    column : str
        The target's column.
    n_pairs : int
        How many pairs of different rows to draw, at random and with replacement.
    error_rate : float, default 0
        The chance that an untied answer is flipped.
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    data : DataFrame
        `frame` without `column`.
    target : Series
        The column's values, shuffled and on a new index.
    pairs : DataFrame
        Columns ``higher``, ``lower`` and ``tie``. A tie's order is random.

    Examples
    --------
    >>> linked = pd.DataFrame({"age": [25, 40, 58], "wage": [11.0, 19.5, 17.0]})
    >>> data, target, pairs = ucreg.uncouple(linked, "wage", 5, rng=0)
    >>> list(data), list(pairs)
    (['age'], ['higher', 'lower', 'tie'])
    """
    frame, n_pairs = as_frame(frame, "frame"), options.whole("n_pairs", n_pairs, 1)
    error_rate, generator = options.flip_rate(error_rate), options.generator(rng)
    RowLabels(frame.index)
    values = as_floats(column_of(frame, column, "frame"), f"Column {column!r}")
    known = ~np.isnan(values)
    if known.sum() < 2:
        raise InputError(f"Column {column!r} needs values in at least two rows.")
    if not known.all():
        _warn(
            f"Dropped {counted((~known).sum(), 'row')} with no {column!r}.",
            DroppedDataWarning,
        )
        frame, values = frame[known], values[known]
    first = generator.integers(len(frame), size=n_pairs)
    second = (first + generator.integers(1, len(frame), size=n_pairs)) % len(frame)
    swap, tie = answers.simulate(values[first], values[second], error_rate, generator)
    labels = frame.index.to_flat_index()
    pairs = pd.DataFrame(
        {
            "higher": labels[np.where(swap, second, first)],
            "lower": labels[np.where(swap, first, second)],
            "tie": tie,
        }
    )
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
    education, experience = (
        kinds["education"].to_numpy(),
        kinds["experience"].to_numpy(),
    )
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
        The number of random comparisons among them.
    n_target : int, optional
        The size of the independent sample of salaries. By default, `n_rows`.
    error_rate : float, default 0
        The chance that an answer is flipped.
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    Survey
    """
    n_rows, generator = options.whole("n_rows", n_rows, 2), options.generator(rng)
    n_target = n_rows if n_target is None else options.whole("n_target", n_target, 2)
    kinds, share, log_salary = _population()
    drawn = generator.choice(len(kinds), n_rows + n_target, p=share)
    salary = np.exp(log_salary[drawn] + _NOISE * generator.standard_normal(len(drawn)))
    linked = (
        kinds.iloc[drawn[:n_rows]].reset_index(drop=True).assign(salary=salary[:n_rows])
    )
    data, _, pairs = uncouple(
        linked, "salary", n_pairs, error_rate=error_rate, rng=generator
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
