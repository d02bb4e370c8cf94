"""Randomised response, which gives the answers a guarantee of differential privacy."""

import os
import re
from collections import defaultdict
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ._checks import options
from ._checks.messages import counted, few
from ._checks.notes import ambiguous, dropped, keeps_notes
from ._inputs.bounds import MARK, RANDOMISED, bracket_of, read_edges
from ._inputs.columns import as_floats, as_series
from ._inputs.comparisons.anchors import anchor_ids
from ._inputs.comparisons.marks import ours_in
from ._inputs.comparisons.pairs import Answers, read_answers, with_notes
from ._inputs.mistakes.disguises import check_spellings
from ._typing import Array, Seed
from .exceptions import InputError

#: A spelling marks a side if the other side has it under this fraction as often, and
#: chance would do that less often than this.
_ONE_SIDED, _BY_CHANCE = 0.1, 1e-3
#: In standard errors. The order of showing evidently matters beyond this.
_EVIDENT = 4


def _marks(name: Any) -> set[str]:
    """Describe how an id is written, apart from the letters and digits that it has."""
    text = str(name)
    marks = {f"the character {c!r}" for c in text if not c.isalnum()}
    end = int("0" + re.sub(r"\D", "", text)[-2:])
    found = {
        f"the type {type(name).__name__}": True,
        "capitals": text != text.lower(),
        "a leading zero": re.search(r"(?<![\d.])0\d", text),
        "a long fraction": re.search(r"\.\d{7}", text),
        # Rounding, in decimal or in binary, leaves none of the last two.
        "a rounded end": re.search(r"\d000$", text),
        "a last digit other than 0": end % 10,
        "a number that 4 does not divide": end % 4,
    }
    return marks | {mark for mark, has in found.items() if has}


def _require_same_spelling(ids: list[Any], people: Array) -> None:
    """Refuse a way of writing ids that marks one side, as no flip would hide it."""
    on_side = np.array([np.isin(np.arange(len(ids)), side) for side in people])
    marked = defaultdict(list)
    for person, name in enumerate(ids):
        for mark in _marks(name):
            marked[mark].append(person)
    for mark, members in marked.items():
        counts = on_side[:, members].sum(axis=1)
        fewer, more = np.sort(counts / on_side.sum(axis=1))
        chance = special.bdtr(counts.min(), counts.sum(), 0.5)
        if fewer < _ONE_SIDED * more and chance < _BY_CHANCE:
            ambiguous(
                "id-spelling",
                "pairs",
                f"Ids with {mark} are nearly all on one side of pairs, such as "
                f"{few((ids[k] for k in members), 3)}, so their spelling would show "
                "the true answers. Read both columns in the same way.",
            )


def _plain_ids(answers: Answers, is_person: Array) -> pd.Index:
    """Write the people's ids alike, so that none shows which side it was on."""
    ids = [v.item() if isinstance(v, np.number | np.str_) else v for v in answers.ids]
    # A missing id makes floats of its own side's whole numbers.
    ids = [int(v) if isinstance(v, float) and v.is_integer() else v for v in ids]
    if len({isinstance(name, str) for name in compress(ids, is_person)}) > 1:
        raise InputError(
            "Some ids in pairs are text, and others are not. A person could then count "
            "as two. Give all of them the same type."
        )
    padded = [name for name in ids if isinstance(name, str) and name != name.strip()]
    if padded:
        ambiguous(
            "id-spelling",
            "pairs",
            f"Some ids in pairs begin or end with a space, such as {few(padded, 3)}, "
            "which could show the side that they were on. Use .str.strip() on both "
            "columns.",
        )
    # An anchor may well be on one side, and gives nobody away.
    people = np.where(np.r_[is_person, False][answers.people], answers.people, -1)
    labels = pd.Index(ids, tupleize_cols=False)
    check_spellings("pairs", pd.Series(labels))
    if people.max(axis=1, initial=-1).min() >= 0:
        _require_same_spelling(ids, people)
    return labels


def _keeps_order(answers: Answers) -> bool:
    """Keep the order of showing if it sways raters, once it is stated to be safe."""
    lead = answers.lead * ~answers.tie
    net, total = abs(answers.count @ lead), answers.count @ np.abs(lead)
    if net == total or net < _EVIDENT * np.sqrt(total):
        return False
    ambiguous(
        "order-before-answers",
        "pairs",
        f"One side of the order of showing wins {(1 + net / total) / 2:.0%} of the "
        "answers. A fit needs that order to allow for this, but it would reveal answers"
        " if it depends on them. In that case, drop the column 'higher_first'.",
    )
    return True


def _uniform(size: int, rng: np.random.Generator | None) -> Array:
    """Draw from the operating system, unless a simulation has given its generator."""
    if rng is not None:
        return rng.random(size)
    return (np.frombuffer(os.urandom(8 * size), np.uint64) >> 11) / 2.0**53


def _our_list_ids(ids: pd.Index, codes: Array, people: Array) -> Array:
    """Keep only our own ids, which were made before the answers."""
    members = np.unique(np.c_[np.tile(codes, 2), people.ravel()], axis=0)[:, 0]
    if n_ranked := int(np.sum(np.bincount(members[members >= 0]) > 2)):
        raise InputError(
            f"pairs has {counted(n_ranked, 'ranked list')} of three rows or more, and "
            "randomize_answers takes only single pairs: a list's pairs repeat each "
            "other, and would use up epsilon for little. Ask about pairs. If list_id "
            "only names who answered, drop that column."
        )
    return np.array([*map(ours_in, ids), None], dtype=object)[codes]


@keeps_notes(with_notes)
def randomize_answers(
    pairs: Any, epsilon: float, *, anchors: Any = None, rng: Seed = None
) -> pd.DataFrame:
    """Flip answers at random, so that they are differentially private.

    Whatever one person's value is, the chance of any output changes by a factor of at
    most ``exp(epsilon)``, given the features and who was compared. Ties are first
    broken at random. Each answer is then flipped with probability
    ``1 / (1 + exp(epsilon / k))``, where ``k`` counts the answers of whichever of its
    two people has more. Every fit reads these rates, with no further option.

    Call it once for each round, and then destroy the true answers. The epsilons of
    several calls add up, even if they are of the same answers.

    Parameters
    ----------
    pairs : DataFrame or array_like
        True answers about single pairs, as the models take them. Each `count` of an
        answer is flipped by itself.
    epsilon : float
        What each person spends, at most. A smaller one protects more.
    anchors : dict or list, optional
        The ids of any vignettes or amounts, which are nobody, and need no protection.
    rng : int or numpy.random.Generator, optional
        For simulations only. **Whoever knows or guesses the seed can undo the flips**,
        so leave it out for real answers. The flips then come from the operating
        system's source of secure randomness.

    Returns
    -------
    DataFrame
        The columns ``higher``, ``lower`` and ``flip_rate``, in a random order and with
        new labels. A ``list_id`` from `design_lists` or ``next_lists`` is kept. All
        other ids of lists and columns are dropped, as they could reveal answers. An
        order of showing that evidently matters is ambiguous, and kept if confirmed.

    Examples
    --------
    >>> pairs = pd.DataFrame({"higher": ["a", "c"], "lower": ["b", "d"]})
    >>> ucreg.randomize_answers(pairs, epsilon=2)["flip_rate"].round(3).tolist()
    [0.119, 0.119]
    """
    epsilon = options.epsilon_level(epsilon)
    rng = None if rng is None else options.generator(rng)
    answers = read_answers(pairs)
    if "flip_rate" in answers.roles:
        raise InputError(
            "pairs has a flip_rate, so it is already randomised. Randomise each "
            "round's true answers once, and then concatenate the rounds."
        )
    named = None if anchors is None else anchor_ids(anchors, answers.ids[:0])
    is_person = ~answers.ids.isin([] if named is None else named)
    ids = _plain_ids(answers, is_person)
    people, tie, count = answers.people, answers.tie, answers.count
    usable = (people.min(axis=0) >= 0) & (people[0] != people[1])
    if n_lost := int(count[~usable].sum()):
        why = "missing id, or row paired with itself"
        dropped([f"{counted(n_lost, 'pair')} ({why})"])
    if not options.within_limit("pairs", int(count @ usable), options.MOST_ROWS):
        raise InputError("pairs has no answer that compares two people.")

    rows = np.repeat(np.arange(len(tie)), (count * usable).astype(int))
    rows = rows[np.argsort(_uniform(len(rows), rng))]
    people = people[:, rows]
    n_answers = np.where(is_person, np.bincount(people.ravel(), None, len(ids)), 1)
    rates = special.expit(-epsilon / n_answers[people].max(axis=0))
    # Flipping a tie that was broken at random leaves each order equally likely.
    flipped = _uniform(len(rows), rng) < np.where(tie[rows], 0.5, rates)
    higher, lower = np.where(flipped, people[::-1], people)
    frame = pd.DataFrame(
        {"higher": ids[higher], "lower": ids[lower], "flip_rate": rates}
    )
    if _keeps_order(answers):
        lead = np.where(flipped, -1, 1) * answers.lead[rows]
        frame["higher_first"] = pd.Series(lead > 0, dtype="boolean").mask(lead == 0)
    names = _our_list_ids(answers.list_ids, answers.lists[rows], people)
    return frame.assign(list_id=names) if any(names) else frame


def randomize_brackets(
    values: Any, edges: Any, epsilon: float, *, rng: Seed = None
) -> pd.DataFrame:
    """Put values in brackets at random, so that they are differentially private.

    Among B brackets, the true one is kept with probability
    ``exp(epsilon) / (exp(epsilon) + B - 1)``. Otherwise each of the others is equally
    likely. Whatever one person's value is, the chance of any output then changes by a
    factor of at most ``exp(epsilon)``. Pass the result as ``bounds=``.

    Call it once, and then destroy the true values. The epsilons of several calls add
    up, as they do with that of `randomize_answers`.

    Parameters
    ----------
    values : Series or array_like
        The true values. NaN stays no answer, which the guarantee does not hide.
    edges : array_like
        The B + 1 rising edges, which must hold every value. Use ``-inf`` and ``inf``
        for open ends. Fix them beforehand: the guarantee does not cover edges that were
        chosen from these values. Three brackets of about equal size suit an epsilon up
        to 2, and five suit 4.
    epsilon : float
        What each person spends. A smaller one protects more.
    rng : int or numpy.random.Generator, optional
        For simulations only, as in `randomize_answers`. **Leave it out for real
        answers.**

    Returns
    -------
    DataFrame
        The columns ``lower``, ``upper``, ``flip_rate`` and ``n_brackets``, labelled as
        `values`.

    Examples
    --------
    >>> told = ucreg.randomize_brackets([12.0, 55.0], [0, 20, 40, float("inf")], 2)
    >>> told["flip_rate"].round(3).tolist()
    [0.213, 0.213]
    """
    epsilon, edges = options.epsilon_level(epsilon), read_edges(edges)
    rng = None if rng is None else options.generator(rng)
    series, size = as_series(values, "values"), len(edges) - 1
    floats = as_floats(series, "values")
    rate = float(special.expit(np.log(size - 1) - epsilon))
    flipped, other = _uniform(2 * len(series), rng).reshape(2, -1)
    steps = (flipped < rate) * (1 + (other * (size - 1)).astype(int))
    told = (bracket_of(floats, edges) + steps) % size
    ends = np.where(np.isnan(floats), np.nan, [edges[told], edges[told + 1]])
    frame = pd.DataFrame(ends.T, series.index, ["lower", "upper"])
    frame.attrs[MARK] = True  # It stays with a column that is taken out.
    return frame.assign(**dict(zip(RANDOMISED, (rate, size), strict=True)))
