"""Refuse ambiguous input, and keep notes of what a summary must say about the rest.

Input is read in several calls: a `Marginal`, a table of pairs, and then a model. Each
call keeps its notes with what it returns, and the model gathers them. Notes are saved
with a fit, so they quote no value and no id.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

from ..exceptions import (
    AmbiguousInputError,
    DroppedDataWarning,
    InputError,
    InputWarning,
    _warn,
)
from .messages import few
from .readings import READINGS

P = ParamSpec("P")
T = TypeVar("T")
#: A kind, which is "dropped", "confirmed" or "caution", and a phrase.
Note = tuple[str, str]
_CONFIRMED: ContextVar[frozenset[str]] = ContextVar("confirmed", default=frozenset())
_NOTES: ContextVar[list[Note] | None] = ContextVar("notes", default=None)


@contextmanager
def confirm(*codes: str) -> Iterator[None]:
    """Take some kinds of ambiguous input as they stand, inside a ``with`` block.

    The block must hold the call that raised `AmbiguousInputError`. The summary of any
    fit that uses the input says what was confirmed. Other threads and processes are
    not affected.

    Parameters
    ----------
    *codes : str
        The ``code`` of each error to accept. Its message ends with it.

    Examples
    --------
    >>> hours = [*range(20, 60), 999, 999]
    >>> with ucreg.confirm("far-out-values"):
    ...     target = ucreg.Marginal.from_sample(hours)
    """
    unknown = [c for c in codes if not isinstance(c, str) or c not in READINGS]
    if unknown or not codes:
        raise InputError(
            f"confirm takes the codes {few(sorted(READINGS), len(READINGS))}; got "
            f"{few(unknown) or 'none'}."
        )
    token = _CONFIRMED.set(_CONFIRMED.get() | set(codes))
    try:
        yield
    finally:
        _CONFIRMED.reset(token)


@contextmanager
def noting() -> Iterator[list[Note]]:
    """Collect the notes that are made inside a block."""
    notes: list[Note] = []
    token = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(token)


def keeps_notes(
    attach: Callable[[T, list[Note]], T],
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Make a function `attach` the notes that it makes to what it returns."""

    def decorate(read: Callable[P, T]) -> Callable[P, T]:
        @wraps(read)
        def noted(*args: P.args, **kwargs: P.kwargs) -> T:
            with noting() as notes:
                return attach(read(*args, **kwargs), notes)

        return noted

    return decorate


def keep(notes: Iterable[Note]) -> None:
    """Add notes to those that are being collected, with no warning."""
    if (collected := _NOTES.get()) is not None:
        collected.extend((kind, phrase) for kind, phrase in notes)


def of_kind(notes: Iterable[Note], wanted: str) -> list[str]:
    """Give each phrase once. What several tables dropped alike is marked as such."""
    phrases = Counter(phrase for kind, phrase in notes if kind == wanted)
    return [
        f"{phrase}, {n} times" if wanted == "dropped" and n > 1 else phrase
        for phrase, n in phrases.items()
    ]


def ambiguous(code: str, where: str, message: str) -> None:
    """Refuse the input named by `where`, unless its code has been confirmed.

    The message names the cause, quotes the values, and says how to state the reading
    that does not take the input as it stands.
    """
    if code not in _CONFIRMED.get():
        raise AmbiguousInputError(
            f"{message} To state that {READINGS[code]}, make this call inside "
            f'`with ucreg.confirm("{code}"):`.',
            code,
        )
    keep([("confirmed", f"{code} in {where}: {READINGS[code]}")])


def dropped(phrases: list[str], detail: str = "") -> None:
    """Warn of what was left out. The `detail` is for the warning alone."""
    keep(("dropped", phrase) for phrase in phrases)
    if phrases:
        _warn(f"Dropped {'; '.join(phrases)}.{detail}", DroppedDataWarning)


def caution(message: str) -> None:
    """Warn of input that leaves the numbers right, or that no option could mend."""
    keep([("caution", message)])
    _warn(message, InputWarning)
