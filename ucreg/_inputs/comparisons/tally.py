"""Add up the answers among the rows that are ranked, by pair and by list."""

from typing import NamedTuple

import numpy as np

from ..._checks.messages import counted
from ..._checks.notes import dropped
from ..._data.lists import Lists
from ..._data.pairs import Pairs
from ..._typing import Array
from ...exceptions import InputError
from .marks import share_lacking
from .pairs import Answers


class Tally(NamedTuple):
    pairs: Pairs
    lists: Lists | None
    #: The same for the answers that no earlier answer chose, if there are others.
    unchosen: tuple[Pairs, Lists | None] | None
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
    higher, lower = (np.cumsum(keep) - 1)[answers.ends]
    parts = higher, lower, answers.tie, answers.count, answers.flips
    size = int(keep.sum())
    lists = None
    if "list_id" in answers.roles:
        lists = Lists.of(*parts, answers.lists, size)
    return Pairs.tally(*parts, size), lists


def tally(answers: Answers, keep: Array) -> Tally:
    """`keep` marks the rows of data that stay, which are numbered anew."""
    if not answers.roles:  # No table of pairs was given.
        return Tally(
            Pairs(answers.rows, answers.rows, *[answers.count] * 4), None, None, 0.0, []
        )
    use, phrases = answers.count > 0, []
    for reason, fault in (
        ("missing id", answers.people.min(axis=0) < 0),
        ("unknown id", answers.ends.min(axis=0) < 0),
        ("row paired with itself", answers.people[0] == answers.people[1]),
        ("dropped row", ~keep[answers.ends].all(axis=0)),
    ):
        if n_lost := answers.count[use & fault].sum():
            phrases.append(f"{counted(n_lost, 'pair')} ({reason})")
        use &= ~fault
    used = answers.at(use)
    if used.tie.all():
        raise InputError(
            f"There are no usable pairs: of {counted(answers.count.sum(), 'answer')}, "
            "none orders two rows of data."
            + "".join(f" Dropped {phrase}." for phrase in phrases)
        )
    unchosen = _unchosen(used)
    if unchosen is used:
        return Tally(*_add_up(used, keep), None, 0.0, phrases)
    lacking = share_lacking(used.n_choosing, used.count)
    return Tally(*_add_up(used, keep), _add_up(unchosen, keep), lacking, phrases)
