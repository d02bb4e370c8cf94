"""A progress bar that appears when it is asked for, or when someone waits for it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from ..exceptions import InputWarning, _warn

_QUIET_SECONDS = 2.0
#: The function that advances the bar of the outermost job that is running.
_RUNNING: ContextVar[Callable[[int], None] | None] = ContextVar("job", default=None)


def _is_watched() -> bool:
    """Tell a terminal or a notebook from a log or a pipe."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or getattr(sys.stderr, "isatty", bool)()


def _bar(title: str, total: int | None, wanted: bool | None) -> Any:
    if not (_is_watched() if wanted is None else wanted):
        return None
    try:
        from tqdm import tqdm
    except ImportError:
        if wanted and total:
            _warn(
                "progress=True needs tqdm: install it, or ucreg's 'notebook' extra.",
                InputWarning,
            )
        return None
    at_once = bool(wanted and total)
    delay = 0 if at_once else _QUIET_SECONDS
    return tqdm(total=total, desc=title, leave=at_once, delay=delay, unit=" steps")


@contextmanager
def progress_of(
    title: str, total: int | None, wanted: bool | None
) -> Iterator[Callable[[int], None]]:
    """Give a function to call with each amount of work that is done."""
    bar = _bar(title, total, wanted)

    def advance(amount: int) -> None:
        if bar is not None:
            bar.update(amount)

    # A job of known length has its own count, and the jobs inside it stay quiet.
    token = _RUNNING.set(advance if total is None else lambda amount: advance(0))
    try:
        yield advance
    finally:
        _RUNNING.reset(token)
        if bar is not None:
            bar.close()


@contextmanager
def steps_of(title: str, wanted: bool | None = None) -> Iterator[None]:
    """Count the `tick`s of a job of unknown length, unless it is part of another."""
    inner = _RUNNING.get() is not None
    with nullcontext() if inner else progress_of(title, None, wanted):
        yield


def tick() -> None:
    if advance := _RUNNING.get():
        advance(1)
