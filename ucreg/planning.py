"""Plan a survey, and draw its first lists, before any comparison is collected."""

import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ._checks import options
from ._checks.messages import few
from ._checks.notes import confirm
from ._checks.progress import progress_of
from ._checks.readings import READINGS
from ._estimators import METHODS
from ._estimators.latent.simulate import Raters, require_few_enough
from ._fieldwork import rounds as fieldwork
from ._fieldwork.request import Request, read_across
from ._fieldwork.world import World
from ._inputs.bounds import bracket_of, read_edges
from ._inputs.columns import as_frame
from ._inputs.comparisons.anchors import anchor_ids
from ._inputs.comparisons.pairs import row_labels
from ._inputs.design.scope import capture
from ._inputs.source import Source
from ._inputs.target.reading import is_by_group
from ._rehearsal import Effort, Rehearsal, Unasked
from ._typing import Array, Seed
from .exceptions import (
    EstimationError,
    InferenceWarning,
    InputError,
    UcregWarning,
    _warn,
)

#: The smallest value of each part of an effort.
_LEAST = {"n_pairs": 1, "list_size": 2, "rounds": 1, "n_known": 0}
#: Far more than any plan needs, or any survey could field.
_MOST_SURVEYS, _MOST_ROUNDS = 100_000, 100
#: The customary power of a study.
_ENOUGH_POWER = 0.8


def _guesses(effects: Any, slopes: list[str]) -> pd.Series:
    if not isinstance(effects, Mapping | pd.Series):
        raise InputError(
            "effects must map coefficient names to guesses; the names are "
            f"{few(slopes, 20)}."
        )
    # patsy respaces a term, so that I(x**2) is named I(x ** 2).
    spelt = {"".join(name.split()): name for name in slopes}
    given: dict[Any, Any] = {
        k if k in slopes else spelt.get("".join(str(k).split()), k): v
        for k, v in effects.items()
        if k != "Intercept"
    }
    options.known_keywords("effects", given, slopes, "term")
    return pd.Series(
        {
            name: options.number(f"effects[{name!r}]", given.get(name, 0))
            for name in slopes
        }
    )


def design_lists(
    data: pd.DataFrame,
    n_lists: int,
    size: int = 2,
    *,
    groups: Any = None,
    across: float = 0.0,
    anchors: Any = None,
    rng: Seed = None,
) -> pd.DataFrame:
    """Draw random lists in which everyone is asked about equally often.

    Add the answers as a column, and pass the frame to `pairs_from_rankings` with
    ``item="item"`` and ``by="list_id"``.

    Parameters
    ----------
    data : DataFrame
        The people to be compared, with unique row labels.
    n_lists : int
        The number of lists.
    size : int, default 2
        The number of rows in a list. No row is in a list twice.
    groups : str or array_like, optional
        Each row's group, such as a village. Lists stay inside groups.
    across : float, default 0
        The share of lists that span two or more of the `groups`.
    anchors : dict or list, optional
        The ids of vignettes or amounts, such as a model's ``anchors=``. Each list gets
        one of them beside its `size` rows, which may then be 1. They take turns.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    DataFrame
        A row for each place in a list: ``list_id``, which no other round shares; the
        ``position`` at which to show it, from 1 and in random order; and ``item``, a
        row label of `data` or an anchor's id.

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
    data = as_frame(data, "data")
    request = Request.read(n_lists, size, groups, across, rng, 1 + (anchors is None))
    row_labels(data.index)
    codes = request.group_codes(data, np.ones(len(data), dtype=bool))
    lists, labels = fieldwork.balanced(request, codes), data.index.to_flat_index()
    if anchors is not None:
        ids = anchor_ids(anchors, data.index)
        # A group's lists follow each other, so each group sees the anchors evenly.
        lists = np.column_stack([lists, len(data) + np.arange(len(lists)) % len(ids)])
        labels = labels.astype(object).append(ids)
    return request.frame(lists, labels, n_choosing=0)


def plan_survey(
    formula: str,
    data: pd.DataFrame,
    target: Any,
    effects: Mapping[str, float] | pd.Series,
    n_pairs: int | Sequence[int] = (250, 1000, 4000),
    *,
    list_size: int | Sequence[int] = 2,
    rounds: int | Sequence[int] = 1,
    n_known: int | Sequence[int] = 0,
    epsilon: float | Sequence[float] | None = None,
    edges: Any = None,
    groups: Any = None,
    across: float = 0.0,
    icc: float = 0.0,
    balanced: bool | None = None,
    method: str = "latent",
    noise: float = 0.0,
    error_rate: float = 0.0,
    same_units: bool = False,
    alpha: float = 0.05,
    n_sim: int = 40,
    rng: Seed = None,
    progress: bool | None = None,
    eval_env: Any = 0,
) -> pd.DataFrame:
    """Find how many comparisons a study needs, and how many would expose people.

    Targets are simulated for the given rows so that they have the given marginal,
    and the guessed effects as their linked fit. The survey is then fielded and fitted.
    Every combination of `n_pairs`, `list_size`, `rounds`, `n_known` and `epsilon` is
    tried.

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
        The number of questions, over all rounds: pairs, or else longer lists.
    list_size : int or list of int, default 2
        How many rows a rater orders at a time.
    rounds : int or list of int, default 1
        With several, a third of the lists are random, and the rest come from
        `UncoupledResults.next_lists` in equal rounds.
    n_known : int or list of int, default 0
        The number of random rows whose target is measured.
    epsilon : float or list of float, optional
        The guarantee of `randomize_answers`, for single pairs. Rounds share it equally,
        and any brackets count as one more round, with `randomize_brackets`.
    edges : array_like, optional
        Also ask each person for one of the brackets between these edges, which must
        hold the whole target. `n_pairs` may then be 0, for brackets alone.
    groups : str or array_like, optional
        The groups that lists stay in. The fit takes them as ``target_by`` and, if
        there are 30 or more, as its clusters. With neither `across` nor `n_known` to
        show their levels, it is told the true ``between_share``.
    across : float, default 0
        The share of lists across `groups`.
    icc : float, default 0
        The share of the unexplained latent variance that a group's rows have in common.
    balanced : bool, optional
        Whether random lists come from `design_lists`, or are drawn independently as by
        `uncouple`. By default the first, unless there are only single pairs, in one
        round, with no groups and no `epsilon`.
    method : {"latent", "ra", "tt"}, default "latent"
        The method to be fitted, with its default options.
    noise : float, default 0
        The raters' noise, as in `uncouple`.
    error_rate : float, default 0
        The share of answers that are flipped at random.
    same_units : bool, default False
        Whether the target sample will be these same people's values.
    alpha : float, default 0.05
        The level of the tests whose power is given.
    n_sim : int, default 40
        The number of simulated surveys for each number of pairs.
    rng : int or numpy.random.Generator, optional
    progress : bool, optional
        Whether to show a progress bar. By default one appears after two seconds, if
        tqdm is installed.
    eval_env : int, dict or patsy.EvalEnvironment, default 0
        As in `UncoupledOLS.from_formula`.

    Returns
    -------
    DataFrame
        A row for each ``n_pairs`` and ``term``, with the guessed ``effect``, the
        mean ``std_err``, the ``power`` of a two-sided test of zero, the ``bias``
        against the linked fit, that figure's simulation error ``bias_se``, and the
        ``disclosure``: the share of people placed within 10% of their value.
        ``list_size``, ``rounds`` and ``n_known`` have a column if they were used.
        So does ``epsilon``, with each person's ``pairs_each`` and ``n_needed``: about
        how many people, with as many pairs each, would give 80% power.

    See Also
    --------
    plot_plan
    """
    options.choice("method", method, METHODS)
    raters = Raters(options.flip_rate(error_rate), options.noise_level("noise", noise))
    edges = None if edges is None else read_edges(edges)
    least = _LEAST | {"n_pairs": int(edges is None)}
    efforts = _efforts(least, epsilon, n_pairs, list_size, rounds, n_known)
    critical = -special.ndtri(options.alpha_level(alpha) / 2)
    n_sim = options.whole("n_sim", n_sim, 2, _MOST_SURVEYS)
    # A stream of its own: features simulated with the same seed would equal the noise.
    generator = np.random.default_rng(options.generator(rng).integers(2**63, size=2))
    scope = capture(eval_env, 1)
    if is_by_group(target):
        raise InputError("plan_survey takes one pooled target, not one for each group.")
    study = Unasked.read(
        Source.of_formula(formula, data, target, scope), target, groups
    )
    if study.names[0] != "Intercept" or len(study.names) < 2 or not efforts:
        raise InputError(
            "plan_survey needs a formula with an intercept and a slope, and some "
            "n_pairs."
        )
    most = Effort(*map(max, zip(*efforts, strict=True)))
    _refuse_impossible(most, method, len(study.rows), groups, icc)
    if edges is not None:
        bracket_of(study.distribution.raw, edges)
        if not METHODS[method].has_posterior:
            raise InputError(
                f"edges= cannot be combined with method={method!r}, which reads only "
                "comparisons. Use method='latent'."
            )
    guesses = _guesses(effects, study.names[1:])
    rehearsal = Rehearsal(
        study,
        formula,
        scope,
        World.of(study.basis, study.distribution, np.r_[0, guesses]),
        raters,
        method,
        options.flag("same_units", same_units),
        _is_balanced(balanced, most, groups),
        read_across(across, groups),
        float(icc),
        edges,
        generator,
    )
    wanted = None if progress is None else options.flag("progress", progress)
    with progress_of("surveys", n_sim * len(efforts), wanted) as advance:
        runs = [_repeat(rehearsal, effort, n_sim, advance) for effort in efforts]
    biased = not METHODS[method].has_posterior
    frames = map(partial(_lines, guesses, critical, biased), efforts, runs)
    unused = [name for name, least in _LEAST.items() if getattr(most, name) == least]
    plan = pd.concat(frames, ignore_index=True)
    if epsilon is None:
        unused.append("epsilon")
    else:
        detectable = (critical + special.ndtri(_ENOUGH_POWER)) * plan["std_err"]
        ratio = detectable / plan["effect"].where(plan["effect"] != 0)
        plan["pairs_each"] = 2 * plan["n_pairs"] / len(study.rows)
        plan["n_needed"] = np.ceil(len(study.rows) * ratio**2)
    return plan.drop(columns=[name for name in unused if name != "n_pairs"])


def _efforts(smallest: dict[str, int], epsilon: Any, *given: Any) -> list[Effort]:
    """Give every combination of the amounts that are to be tried."""
    choices: list[list[Any]] = [
        sorted({options.whole(name, v, least) for v in np.ravel(values).tolist()})
        for (name, least), values in zip(smallest.items(), given, strict=True)
    ]
    levels: list[Any] = [np.inf]
    if epsilon is not None:
        levels = sorted({options.epsilon_level(e) for e in np.ravel(epsilon).tolist()})
    return [Effort(*amounts) for amounts in itertools.product(*choices, levels)]


def _refuse_impossible(
    most: Effort, method: str, n_rows: int, groups: Any, icc: Any
) -> None:
    require_few_enough(most.n_pairs, most.list_size)
    options.within_limit("rounds", most.rounds, _MOST_ROUNDS)
    options.within_limit("list_size", most.list_size, n_rows)
    options.within_limit("n_known", most.n_known, n_rows)
    if most.rounds > 1 and METHODS[method].needs_random_pairs:
        raise InputError(
            f"rounds= cannot be combined with method={method!r}, which uses only the "
            "random first round. Use method='latent'."
        )
    if most.list_size > 2 and np.isfinite(most.epsilon):
        raise InputError(
            "epsilon= cannot be combined with ranked lists, whose pairs repeat each "
            "other and would use it up for little. Use list_size=2."
        )
    if not 0 <= options.number("icc", icc) < 1 or (icc and groups is None):
        raise InputError(f"icc needs groups=, and a share under 1; got {icc!r}.")


def _is_balanced(balanced: Any, most: Effort, groups: Any) -> bool:
    designed = groups is not None or most.rounds > 1
    if balanced is None:
        return designed or most.list_size > 2 or bool(np.isfinite(most.epsilon))
    if designed and not options.flag("balanced", balanced):
        raise InputError("balanced=False cannot be combined with groups= or rounds=.")
    return options.flag("balanced", balanced)


def _repeat(
    rehearsal: Rehearsal, effort: Effort, n_sim: int, advance: Callable[[int], None]
) -> Array:
    """Run the surveys, and report those that could not be fitted once, together."""
    runs, reason = [], ""
    # The simulated surveys are what they seem, so nothing in them is ambiguous.
    with warnings.catch_warnings(), confirm(*READINGS):
        warnings.simplefilter("ignore", UcregWarning)
        for _ in range(n_sim):
            try:
                runs.append(rehearsal(effort))
            except (InputError, EstimationError) as error:
                reason = str(error)
            advance(1)
    failed = (
        f"With n_pairs={effort.n_pairs:,}, {n_sim - len(runs)} of {n_sim} simulated "
        f"surveys could not be fitted: {reason}"
    )
    if len(runs) < 2:
        inside = rehearsal.study.groups is not None and not rehearsal.across
        raise InputError(failed + " In a plan, give across= or n_known=." * inside)
    if reason:
        _warn(failed, InferenceWarning)
    return np.array(runs)


def _lines(
    guesses: pd.Series, critical: float, biased: bool, effort: Effort, runs: Array
) -> pd.DataFrame:
    bias, se, disclosure = runs.mean(axis=0)
    bias_se = runs[:, 0].std(axis=0, ddof=1) / np.sqrt(len(runs))
    # The simulation's own noise must not pass for bias, and move the power.
    clear = (guesses != 0).to_numpy() & (np.abs(bias) > 2 * bias_se) & biased
    signal = np.abs(guesses.to_numpy() + bias * clear) / se
    columns = {
        "term": guesses.index,
        "effect": guesses.to_numpy(),
        "std_err": se,
        "power": special.ndtr(signal - critical) + special.ndtr(-signal - critical),
        "bias": bias,
        "bias_se": bias_se,
        "disclosure": disclosure,
    }
    return pd.DataFrame(effort._asdict() | columns)
