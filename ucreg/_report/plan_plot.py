"""The plot of a survey plan."""

import itertools
from functools import partial
from typing import Any

import pandas as pd

from .._checks import options
from .canvas import GREY, Terms, axes, choose_terms, height_for, plain

#: The columns of a plan that tell its designs apart.
_DESIGNS = ("list_size", "rounds", "n_known", "epsilon")
_EXPOSED = "values that can be\nguessed to within 10%"


def plot_plan(
    plan: pd.DataFrame,
    *,
    value: str = "power",
    terms: Terms = None,
    ax: Any = None,
) -> Any:
    """Plot a survey plan against the number of questions, with a line for each design.

    Parameters
    ----------
    plan : DataFrame
        What `plan_survey` returned.
    value : {"power", "std_err", "bias", "disclosure"}, default "power"
        What to draw for each term. Power is drawn with the disclosure risk.
    terms : str, list or dict, optional
        The coefficients to show; a dict gives their labels.
        By default, all.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    labels = {
        "power": "Power, or share exposed",
        "std_err": "Standard error",
        "bias": "Bias",
        "disclosure": "Share of values guessed to within 10%",
    }
    options.choice("value", value, labels)
    shown = choose_terms(terms, plan["term"])
    varied = [c for c in _DESIGNS if c in plan and plan[c].nunique() > 1]
    designs = list(plan.groupby(varied)) if varied else [((), plan)]
    legend = [*shown.values(), *[""] * len(designs)]
    ax = axes(ax, 7.5, [max(height_for(legend, 0.2), 3.8)])
    line = partial(ax.plot, markersize=4)
    # Colour tells the designs apart, and markers the terms. One design colours terms.
    for k, (amounts, lines) in enumerate(designs):
        colour = f"C{k % 10}" if varied else None
        for term, marker in zip(shown, itertools.cycle("oD^v<>p" if varied else "o")):
            rows = lines[lines["term"] == term]
            label = None if varied else plain(shown[term], 26)
            line(rows["n_pairs"], rows[value], marker + "-", color=colour, label=label)
        if value == "power":
            label, exposed = None if varied else _EXPOSED, rows["disclosure"]
            line(rows["n_pairs"], exposed, "--s", color=colour or "k", label=label)
        if varied:
            design = ", ".join(f"{c}={a}" for c, a in zip(varied, amounts, strict=True))
            line([], [], color=colour, linewidth=5, label=design)
    if varied:
        for label, marker in zip(shown.values(), itertools.cycle("oD^v<>p")):
            line([], [], marker + "k-", label=plain(label, 26))
        if value == "power":
            line([], [], "k--s", label=_EXPOSED)
    if value == "power":
        ax.axhline(0.8, color=GREY, linewidth=0.8, zorder=0)
        ax.set_ylim(0, 1.03)
    asked = "Lists" if "list_size" in plan else "Pairs"
    ax.set(xscale="log", xlabel=asked, ylabel=labels[value])
    if not (sizes := plan["n_pairs"]).all():  # Brackets alone are at zero.
        ax.set_xscale("symlog", linthresh=min(sizes[sizes > 0], default=2) / 2)
    ax.set_xticks(rows["n_pairs"], [f"{size:,}" for size in rows["n_pairs"]])
    ax.minorticks_off()
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
