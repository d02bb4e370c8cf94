"""Axes and labels for the plots. matplotlib is imported only when one is drawn."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._checks.messages import few
from ..exceptions import InputError

GREY = "0.45"
Terms = str | Sequence[str] | Mapping[str, str] | None


def axes(ax: Any, width: float, heights: Sequence[float]) -> Any:
    """Give the caller's `ax`, or make a figure with a column of axes, or with one."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError(
            "Plots need matplotlib: install it, or ucreg's 'notebook' extra."
        ) from None
    return pyplot.subplots(
        len(heights),
        figsize=(width, sum(heights)),
        height_ratios=heights,
        layout="constrained",
    )[1]


def panels(ax: Any, heights: Sequence[float]) -> tuple[Any, list[Any]]:
    """Give what to return, and an axes for each panel, dividing one if need be."""
    ax = axes(ax, 7, heights)
    if np.ndim(ax) == 0:
        ax.set_axis_off()
        # Each panel gives up the same room for its title and axis labels.
        shares, labels = np.array(heights) / sum(heights), 0.9 / sum(heights)
        return ax, [
            ax.inset_axes([0, bottom + labels / 2, 1, max(share - labels, 0.02)])
            for bottom, share in zip(1 - np.cumsum(shares), shares, strict=True)
        ]
    if np.size(ax) != len(heights):
        raise InputError(
            f"ax must be one Axes or {len(heights)} of them; got {np.size(ax)}."
        )
    return ax, list(np.ravel(ax))


def plain(text: Any, width: int = 30) -> str:
    """Wrap a name, and keep matplotlib from reading it as mathematics."""
    lines = [""]
    for piece in re.findall(rf"[^ _:)\]-]{{1,{width - 1}}}[ _:)\]-]?|.", str(text)):
        if len(lines[-1]) + len(piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.strip() for line in lines).replace("$", r"\$")


def height_for(terms: Collection[str], per_term: float) -> float:
    lines = max(plain(term).count("\n") + 1 for term in terms)
    return 1.2 + len(terms) * max(per_term, 0.19 * lines)


def label_rows(ax: Any, terms: Collection[str]) -> None:
    """List terms down the side, first on top, with a line at zero."""
    ax.set_yticks(range(len(terms)), [plain(term) for term in terms])
    ax.set_ylim(len(terms) - 0.4, -0.6)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)


def choose_terms(terms: Terms, available: Iterable[str]) -> dict[str, str]:
    """Give the terms asked for, with their labels; by default all but the intercept."""
    names = list(dict.fromkeys(available))
    if terms is None:
        terms = [name for name in names if name not in ("Intercept", "const")] or names
    chosen = [terms] if isinstance(terms, str) else list(terms)
    if not chosen or not set(chosen) <= set(names):
        raise InputError(f"terms must be among {few(names, 20)}; got {few(chosen)}.")
    return dict(terms) if isinstance(terms, Mapping) else {t: t for t in chosen}
