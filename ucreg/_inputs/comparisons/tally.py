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
    """Tally the answers that name no anchor, with the kept rows numbered anew."""
    answers, n_rows = answers.at(answers.anchored.sum(axis=0) == 0), int(keep.sum())
    answered = answers.numbered((np.cumsum(keep) - 1)[answers.rows])
    pairs = answered.tally(n_rows)
    both_ways = abs(pairs.lead) @ pairs.count < abs(answers.lead) @ answers.count - 0.5
    listed = "list_id" in answers.roles or both_ways
    return pairs, Lists.of(answered, n_rows) if listed else None


def _anchors(
    answers: Answers, keep: Array, target: Distribution | None
) -> Anchors | None:
    """Number the anchors after the kept rows, and tally their answers with those."""
    assert target is not None
    is_anchor, n_rows = ~np.isnan(answers.amounts), int(keep.sum())
    amounts, numbers = answers.amounts[is_anchor], (np.cumsum(keep) - 1)[answers.rows]
    ranks, size = ranks_of(amounts, target), n_rows + len(amounts)
    numbers[is_anchor] = np.arange(n_rows, size)
    answered = answers.numbered(numbers)
    pairs = answered.at(answers.anchored.sum(axis=0) == 1).tally(size)
    check_amounts(amounts, ranks, pairs, n_rows)
    return Anchors(ranks, pairs, Lists.of(answered, size)) if len(pairs) else None


def tally(answers: Answers, keep: Array, target: Distribution | None = None) -> Tally:
    """`keep` marks the rows of data that stay. Any anchors are placed in `target`."""
    use, phrases = answers.count > 0, []
    for reason, fault in (
        ("missing id", answers.people.min(axis=0) < 0),
        ("unknown id", ((answers.ends < 0) & ~answers.anchored).any(axis=0)),
        ("row paired with itself", answers.people[0] == answers.people[1]),
        ("two anchors", answers.anchored.all(axis=0)),
        ("dropped row", ~(keep[answers.ends] | answers.anchored).all(axis=0)),
    ):
        if n_lost := answers.count[use & fault].sum():
            phrases.append(f"{counted(n_lost, 'pair')} ({reason})")
        use &= ~fault
    used = answers.at(use)
    if answers.roles and used.tie.all():
        raise InputError(
            f"There are no usable pairs: of {counted(answers.count.sum(), 'answer')}, "
            "none orders two rows of data."
            + "".join(f" Dropped {phrase}." for phrase in phrases)
        )
    unchosen = _unchosen(used)
    lacking = 0.0 if unchosen is used else share_lacking(used.n_choosing, used.count)
    anchors = _anchors(used, keep, target) if used.anchored.any() else None
    others = None if unchosen is used else _add_up(unchosen, keep)
    return Tally(*_add_up(used, keep), others, anchors, lacking, phrases)
