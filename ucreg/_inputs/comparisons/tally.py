"""Add up the answers among the rows that are ranked, by pair and by list."""

from typing import NamedTuple

import numpy as np

from ..._checks.messages import counted
from ..._checks.notes import dropped
from ..._data.anchors import Anchors
from ..._data.distribution import Distribution
from ..._data.lists import Lists
from ..._data.pairs import Pairs
from ..._typing import Array
from ...exceptions import InputError
from .anchors import check_amounts, ranks_of
from .marks import share_lacking
from .pairs import Answers


class Tally(NamedTuple):
    pairs: Pairs
    lists: Lists | None
    #: The same for the answers that no earlier answer chose, if there are others.
    unchosen: tuple[Pairs, Lists | None] | None
    anchors: Anchors | None
    #: The part of the answers that chose those others that is missing.
    lacking: float
    #: Phrases on the answers that were left out.
    dropped: list[str]


def _unchosen(answers: Answers) -> Answers:
    unchosen = answers.at(answers.n_choosing == 0)
    if unchosen is not answers and unchosen.tie.all():
        raise InputError(
            "pairs has only lists that next_lists chose. They are biased without the "
            "answers that chose them: concatenate the pairs of every round."
        )
    return unchosen


def at_random(answers: Answers, user: str) -> Answers:
    """Leave out the lists that earlier answers chose, and say that `user` must."""
    unchosen = _unchosen(answers)
    if n_chosen := answers.count.sum() - unchosen.count.sum():
        phrase = f"{counted(n_chosen, 'pair')} (chosen by earlier answers)"
        dropped([phrase], f" {user} needs random pairs.")
    return unchosen


def _add_up(answers: Answers, keep: Array) -> tuple[Pairs, Lists | None]:
    """Number the kept rows anew, and then the anchors."""
    rows, is_anchor = (np.cumsum(keep) - 1)[answers.rows], ~np.isnan(answers.amounts)
    size = keep.sum() + is_anchor.sum()
    rows[is_anchor] = np.arange(keep.sum(), size)
    answered = answers.numbered(rows[answers.people])
    pairs = answered.tally(size)
    both_ways = abs(pairs.lead) @ pairs.count < abs(answers.lead) @ answers.count - 0.5
    if "list_id" in answers.roles or both_ways or answers.anchored.any():
        return pairs, Lists.of(answered, answers.lists, size)
    return pairs, None


def tally(answers: Answers, keep: Array, target: Distribution | None = None) -> Tally:
    """`keep` marks the rows of data that stay. Any anchors are placed in `target`."""
    use, phrases = answers.count > 0, []
    for reason, fault in (
        ("missing id", answers.people.min(axis=0) < 0),
        ("unknown id", ((answers.ends < 0) & ~answers.anchored).any(axis=0)),
        ("row paired with itself", answers.people[0] == answers.people[1]),
        ("dropped row", ~(keep[answers.ends] | answers.anchored).all(axis=0)),
    ):
        if n_lost := answers.count[use & fault].sum():
            phrases.append(f"{counted(n_lost, 'pair')} ({reason})")
        use &= ~fault
    used = answers.at(use)
    if answers.roles and (used.tie | used.anchored.all(axis=0)).all():
        raise InputError(
            f"There are no usable pairs: of {counted(answers.count.sum(), 'answer')}, "
            "none orders two rows of data."
            + "".join(f" Dropped {phrase}." for phrase in phrases)
        )
    anchors, unchosen = None, _unchosen(used)
    lacking = 0.0 if unchosen is used else share_lacking(used.n_choosing, used.count)
    if used.anchored.any():
        assert target is not None
        amounts, n_rows = used.amounts[~np.isnan(used.amounts)], int(keep.sum())
        ranks, (pairs, lists) = ranks_of(amounts, target), _add_up(used, keep)
        pairs = pairs.at((pairs.first < n_rows) & (pairs.second >= n_rows))
        check_amounts(amounts, ranks, pairs, n_rows)
        anchors = Anchors(ranks, pairs, lists) if lists and len(pairs) else None
    every, random = (own.at(own.anchored.sum(axis=0) == 0) for own in (used, unchosen))
    others = None if unchosen is used else _add_up(random, keep)
    return Tally(*_add_up(every, keep), others, anchors, lacking, phrases)
