"""A progress bar that appears when it is asked for, or when a job proves slow."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from ..exceptions import InputWarning, _warn

_QUIET_SECONDS = 2.0
#: The function that advances the bar of the outermost job that is running.
_RUNNING: ContextVar[Callable[[int], None] | None] = ContextVar("job", default=None)


def _bar(title: str, total: int | None, done: int, asked: bool) -> Any:
    try:
        from tqdm import tqdm
    except ImportError:
        if asked:
            _warn(
                "progress=True needs tqdm: install it, or ucreg's 'notebook' extra.",
                InputWarning,
            )
        return None
    return tqdm(total=total, initial=done, desc=title, leave=asked, unit=" steps")


@contextmanager
def progress_of(
    title: str, total: int | None, wanted: bool | None
) -> Iterator[Callable[[int], None]]:
    """Give a function to call with each amount of work that is done."""
    bar = _bar(title, total, 0, True) if wanted else None
    started, done = time.monotonic(), 0

    def advance(amount: int) -> None:
        nonlocal bar, done, wanted
        done += amount
        if bar is not None:
            bar.update(amount)
        elif wanted is None and time.monotonic() - started > _QUIET_SECONDS:
            bar, wanted = _bar(title, total, done, False), False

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
    with (
        nullcontext() if inner else progress_of(title, None, None if wanted else wanted)
    ):
        yield


def tick() -> None:
    if advance := _RUNNING.get():
        advance(1)
