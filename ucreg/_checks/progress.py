"""A progress bar that appears when it is asked for, or when a job proves slow."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..exceptions import InputWarning, _warn

_QUIET_SECONDS = 2.0


def _bar(title: str, total: int, done: int, asked: bool) -> Any:
    try:
        from tqdm import tqdm
    except ImportError:
        if asked:
            _warn(
                "progress=True needs tqdm: install it, or ucreg's 'notebook' extra.",
                InputWarning,
            )
        return None
    return tqdm(total=total, initial=done, desc=title, leave=asked)


@contextmanager
def progress_of(
    title: str, total: int, wanted: bool | None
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

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()
