"""Simulate a survey before any comparison is collected."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ._checks import options
from ._checks.messages import few
from ._data.basis import Basis
from ._data.distribution import Distribution
from ._data.margins import Margins
from ._estimators import METHODS
from ._fieldwork.request import Request
from ._fieldwork.rounds import balanced
from ._inputs import assemble
from ._inputs.columns import as_frame
from ._inputs.comparisons.labels import RowLabels
from ._inputs.design.formula import capture
from ._numerics.mixture import Mixture
from ._typing import Array, Seed
from .datasets import uncouple
from .exceptions import (
    EstimationError,
    InferenceWarning,
    InputError,
    UcregWarning,
    _warn,
)
from .model import UncoupledOLS


@dataclass(frozen=True)
class _World:
    """A latent model that has the given marginal, and the guesses as its linked fit."""

    index: Array
    mixture: Mixture

    @classmethod
    def of(cls, basis: Basis, target: Distribution, guesses: Array) -> "_World":
        q, ones = basis.q, np.ones(len(basis.q))
        wanted = q @ (basis.r @ guesses)
        wanted -= wanted.mean()
        index = np.zeros(len(q))
        for _ in range(300):
            mean = Margins(target).means_of_normals(index, ones, ones) - target.mean
            gap = wanted - q @ (mean @ q) / len(q)
            if gap.std() < 1e-3 * wanted.std() + 1e-9 * target.sd:
                return cls(index, Mixture(index, ones, ones))
            index = index + gap / target.sd * np.sqrt(1 + min(index.var(), 400))
        raise InputError(
            f"These effects would explain {wanted.var() / target.sd**2:.0%} of the "
            "target's variance, more than its distribution allows. Check that they "
            "are in the units of the formula's left side, or guess smaller ones."
        )

    def draw(self, rng: np.random.Generator) -> Array:
        """Give each row's rank in the population."""
        latent = self.index + rng.standard_normal(len(self.index))
        mass = self.mixture.mass
        return np.interp(latent, self.mixture.grid, np.cumsum(mass) - mass / 2)


def _guesses(effects: Any, slopes: list[str]) -> pd.Series:
    if not isinstance(effects, Mapping | pd.Series):
        raise InputError(
            "effects must map coefficient names to guesses; the names are "
            f"{few(slopes, 20)}."
        )
    given = {k: v for k, v in effects.items() if k != "Intercept"}
    options.known_keywords("effects", given, slopes, "term")
    return pd.Series(
        {
            name: options.number(f"effects[{name!r}]", given.get(name, 0))
            for name in slopes
        }
    )


@options.lists_keywords
def design_lists(
    data: pd.DataFrame,
    n_lists: int,
    size: int = 2,
    *,
    groups: Any = None,
    across: float = 0.0,
    rng: Seed = None,
) -> pd.DataFrame:
    """Draw random lists in which everyone is asked about equally often.

    Add the answers as a column, and pass the frame to `pairs_from_rankings` with
    ``item="item"`` and ``by="list_id"``.

    Parameters
    ----------
    data : DataFrame
        The people to be compared, with a unique index.
    n_lists : int
        The number of lists.
    size : int, default 2
        The number of rows in a list. No row is in a list twice.
    groups : str or array_like, optional
        Each row's group, such as a village. Lists stay inside groups.
    across : float, default 0
        The share of lists that span two or more of the `groups`.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    DataFrame
        A row for each place in a list: ``list_id``, which no other round shares; the
        ``position`` at which to show it, from 1 and in random order; and ``item``, an
        index label of `data`.

    See Also
    --------
    UncoupledResults.next_lists

    Examples
    --------
    >>> people = pd.DataFrame({"age": [25, 40, 58, 33]}, index=list("abcd"))
    >>> lists = ucreg.design_lists(people, 4, size=3, rng=0)
    >>> lists["item"].value_counts().tolist()
    [3, 3, 3, 3]
    """
    data, request = (
        as_frame(data, "data"),
        Request.read(n_lists, size, groups, across, rng),
    )
    RowLabels(data.index)
    codes = request.group_codes(data, np.ones(len(data), dtype=bool))
    return request.frame(balanced(request, codes), data.index, chosen=False)


@options.lists_keywords
def plan_survey(
    formula: str,
    data: pd.DataFrame,
    target: Any,
    effects: Mapping[str, float] | pd.Series,
    n_pairs: int | Sequence[int] = (250, 1000, 4000),
    *,
    method: str = "latent",
    error_rate: float = 0.0,
    same_units: bool = False,
    alpha: float = 0.05,
    n_sim: int = 40,
    rng: Seed = None,
    eval_env: Any = 0,
) -> pd.DataFrame:
    """Find how many comparisons a study needs, and how many would expose people.

    Targets are simulated for the given rows so that they have the given marginal,
    and the guessed effects as their linked fit. Random pairs are then drawn and fitted.

    Parameters
    ----------
    formula : str
        The model to be fitted, with an intercept.
    data : DataFrame
        The features of the people to be compared, or as many rows like them.
    target : array_like or Marginal
        The target's distribution. Its sample size enters the standard errors.
    effects : dict or Series
        Guessed slopes by coefficient name, in the units of the formula's left side.
        Those not named are zero.
    n_pairs : int or list of int, default (250, 1000, 4000)
        The numbers of comparisons to try.
    method : {"latent", "ra", "tt"}, default "latent"
        The method to be fitted, with its default options.
    error_rate : float, default 0
        The expected share of wrong answers.
    same_units : bool, default False
        Whether the target sample will be these same people's values.
    alpha : float, default 0.05
        The level of the tests whose power is given.
    n_sim : int, default 40
        The number of simulated surveys for each number of pairs.
    rng : int or numpy.random.Generator, optional
    eval_env : int, dict or patsy.EvalEnvironment, default 0
        As in `UncoupledOLS.from_formula`.

    Returns
    -------
    DataFrame
        A row for each ``n_pairs`` and ``term``, with the guessed ``effect``, the
        mean ``std_err``, the ``power`` of a two-sided test of zero, the ``bias``
        against the linked fit, that figure's simulation error ``bias_se``, and the
        ``disclosure``: the share of people placed within 10% of their value.

    See Also
    --------
    plot_plan
    """
    options.choice("method", method, METHODS)
    options.flip_rate(error_rate)
    sizes = sorted(
        {options.whole("n_pairs", size, 1) for size in np.ravel(n_pairs).tolist()}
    )
    critical = -special.ndtri(options.alpha_level(alpha) / 2)
    n_sim = options.whole("n_sim", n_sim, 2)
    # A stream of its own: features simulated with the same seed would equal the noise.
    generator = np.random.default_rng(options.generator(rng).integers(2**63, size=2))
    scope = capture(eval_env, 2)
    rows, names, basis, marginal, distribution = assemble.without_pairs(
        formula, data, target, scope
    )
    if names[0] != "Intercept" or len(names) < 2 or not sizes:
        raise InputError(
            "plan_survey needs a formula with an intercept and a slope, and some "
            "n_pairs."
        )
    guesses = _guesses(effects, names[1:])
    world = _World.of(basis, distribution, np.r_[0, guesses])

    def survey(size: int) -> Array:
        ranks, margins = world.draw(generator), Margins(distribution)
        own = margins.raw.values_at(ranks)
        pairs = uncouple(
            pd.DataFrame({"y": own}), "y", size, error_rate=error_rate, rng=generator
        )[2]
        model = UncoupledOLS.from_formula(
            formula,
            rows,
            own if same_units else marginal,
            pairs,
            eval_env=scope,
            same_units=same_units,
        )
        fit = model.fit(method, n_boot=99, rng=generator, progress=False)
        linked = basis.to_params(margins.values_at(ranks) @ basis.q / len(ranks))
        return np.array(
            [
                fit.params - linked,
                fit.bse,
                np.full(len(names), fit.diagnostics.disclosure),
            ]
        )[:, 1:]

    frames = []
    for size in sizes:
        runs = _repeat(survey, n_sim, size)
        bias, se, disclosure = runs.mean(axis=0)
        bias_se = runs[:, 0].std(axis=0, ddof=1) / np.sqrt(len(runs))
        # The simulation's own noise must not pass for bias, and move the power.
        clear = (guesses != 0).to_numpy() & (np.abs(bias) > 2 * bias_se)
        signal = np.abs(guesses.to_numpy() + bias * clear) / se
        columns = {
            "n_pairs": size,
            "term": guesses.index,
            "effect": guesses.to_numpy(),
            "std_err": se,
            "power": special.ndtr(signal - critical) + special.ndtr(-signal - critical),
            "bias": bias,
            "bias_se": bias_se,
            "disclosure": disclosure,
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def _repeat(survey: Callable[[int], Array], n_sim: int, size: int) -> Array:
    """Run the surveys, and report those that could not be fitted once, together."""
    runs, reason = [], ""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UcregWarning)
        for _ in range(n_sim):
            try:
                runs.append(survey(size))
            except (InputError, EstimationError) as error:
                reason = str(error)
    failed = (
        f"With {size:,} pairs, {n_sim - len(runs)} of {n_sim} simulated surveys could "
        f"not be fitted: {reason}"
    )
    if len(runs) < 2:
        raise InputError(failed)
    if reason:
        _warn(failed, InferenceWarning)
    return np.array(runs)
