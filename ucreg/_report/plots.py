"""Plots of fits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._checks import options
from .._diagnostics import Checks
from ..exceptions import InputError
from .canvas import (
    GREY,
    Terms,
    axes,
    choose_terms,
    height_for,
    label_rows,
    panels,
    plain,
)
from .record import Record


def _named(results: Any) -> dict[str, Any]:
    if isinstance(results, Mapping):
        return dict(results)
    fits = list(results) if isinstance(results, list | tuple) else [results]
    names = [
        f"q = {fit.q:g}"
        if getattr(fit, "q", None)
        else str(getattr(fit, "method", type(fit.model).__name__))
        for fit in fits
    ]
    return {
        name if names.count(name) == 1 else f"{name} ({k + 1})": fit
        for k, (name, fit) in enumerate(zip(names, fits, strict=True))
    }


def plot_coefficients(
    results: Any,
    *,
    terms: Terms = None,
    alpha: float = 0.05,
    ax: Any = None,
) -> Any:
    """Plot coefficients with their intervals, for one fit or several side by side.

    Parameters
    ----------
    results : UncoupledResults, or a list or dict of them
        A dict's keys are the legend. statsmodels results with named
        coefficients can be among them.
    terms : str, list or dict, optional
        The coefficients to show; a dict gives their labels.
        By default, all but the intercept.
    alpha : float, default 0.05
        Intervals have level ``1 - alpha``.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    fits, alpha = _named(results), options.alpha_level(alpha)
    if not fits:
        raise InputError("results is empty; give at least one fit.")
    shown = choose_terms(
        terms, (name for fit in fits.values() for name in fit.params.index)
    )
    ax = axes(ax, 7, [height_for(shown.values(), 0.2 + 0.12 * len(fits))])
    for k, (name, fit) in enumerate(fits.items()):
        rows = np.arange(len(shown)) + (k - (len(fits) - 1) / 2) * min(
            0.7 / len(fits), 0.2
        )
        scale = getattr(getattr(fit, "_record", None), "scale", None)
        label = plain(name) + (f"\n({plain(scale)})" if scale else "")
        (points,) = ax.plot(
            fit.params.reindex(list(shown)),
            rows,
            "osD^v"[k % 5],
            markersize=4.5,
            label=label,
        )
        if getattr(fit, "cov_type", None) != "none":
            ends = fit.conf_int(alpha).reindex(list(shown))
            ax.hlines(rows, ends[0], ends[1], color=points.get_color())
    label_rows(ax, shown.values())
    ax.set_xlabel(f"Coefficient, with {100 * (1 - alpha):g}% interval")
    if len(fits) > 1 or scale:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def plot_quantiles(
    results: Any,
    *,
    terms: Terms = None,
    alpha: float = 0.05,
    ax: Any = None,
) -> Any:
    """Plot coefficients across quantiles, with a panel for each term.

    Parameters
    ----------
    results : list of UncoupledResults
        Fits of `UncoupledQuantReg` at different ``q``. One fit of `UncoupledOLS` among
        them is drawn as a level line.
    terms : str, list or dict, optional
        The coefficients to show; a dict gives their labels.
        By default, all but the intercept.
    alpha : float, default 0.05
        Each interval by itself has level ``1 - alpha``.
    ax : matplotlib Axes, or one for each term, optional

    Returns
    -------
    matplotlib Axes, or an array of them for several terms
    """
    fits, alpha = list(_named(results).values()), options.alpha_level(alpha)
    by_q = {fit.q: fit for fit in fits if getattr(fit, "q", None) is not None}
    means = [fit for fit in fits if getattr(fit, "q", None) is None]
    if not by_q or len(means) > 1 or len(by_q) + len(means) < len(fits):
        raise InputError(
            "results must be fits of UncoupledQuantReg, each at its own q, with at "
            "most one other fit."
        )
    levels, shown = sorted(by_q), choose_terms(terms, fits[0].params.index)
    if len(shown) == 1:
        each = [whole := axes(ax, 7, [3.2])]
    else:
        whole, each = panels(ax, [2.0] * len(shown))
    for panel, (term, label) in zip(each, shown.items(), strict=True):
        values = [by_q[q].params.get(term, np.nan) for q in levels]
        (line,) = panel.plot(levels, values, "o-", markersize=4)
        if all(getattr(fit, "cov_type", None) != "none" for fit in by_q.values()):
            ends = [by_q[q].conf_int(alpha).reindex([term]).iloc[0] for q in levels]
            panel.fill_between(
                levels,
                *np.transpose(ends),
                color=line.get_color(),
                alpha=0.2,
                linewidth=0,
            )
        for fit in means:
            panel.axhline(
                fit.params.get(term, np.nan),
                color="k",
                linestyle="--",
                linewidth=1,
                label="mean",
            )
        panel.axhline(0, color=GREY, linewidth=0.8, zorder=0)
        panel.set_title(plain(label, 70), loc="left", fontsize="medium")
        panel.set_ylabel("Coefficient")
    each[-1].set_xlabel(f"Quantile, with pointwise {100 * (1 - alpha):g}% intervals")
    if means:
        each[0].legend(frameon=False)
    return whole


def plot_bootstrap(
    results: Any,
    *,
    terms: Terms = None,
    alpha: float = 0.05,
    ax: Any = None,
) -> Any:
    """Plot the bootstrap distribution of each coefficient.

    One term is drawn in its own units. Several are each divided by their standard
    error, so that they share an axis.

    Parameters
    ----------
    results : UncoupledResults
        A fit with ``cov_type="bootstrap"``.
    terms : str, list or dict, optional
        The coefficients to show; a dict gives their labels.
        By default, all but the intercept.
    alpha : float, default 0.05
        The bar under each histogram is the ``1 - alpha`` interval.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    draws, ends = results.bootstrap_params, results.conf_int(alpha)
    shown = choose_terms(terms, draws.columns)
    ax = axes(ax, 7, [max(height_for(shown.values(), 0.55), 3)])
    for row, term in enumerate(shown):
        unit = 1 if len(shown) == 1 else results.bse[term] or 1
        counts, edges = np.histogram(draws[term] / unit, 30)
        base = row + 0.35
        ax.stairs(
            base - 0.8 * counts / counts.max(),
            edges,
            baseline=base,
            fill=True,
            color="C0",
            alpha=0.55,
        )
        ax.hlines(base, *(ends.loc[term] / unit), color="black")
        ax.plot(results.params[term] / unit, base, "o", color="black", markersize=4)
    limits = ax.get_xlim()
    label_rows(ax, shown.values())
    ax.set_ylim(bottom=len(shown) - 0.45)
    if len(shown) == 1:
        ax.set_xlim(limits)
    what = "Coefficient" if len(shown) == 1 else "Coefficient / standard error"
    ax.set_xlabel(f"{what}, with estimate and {100 * (1 - alpha):g}% interval")
    return ax


def _quantile_panel(ax: Any, line: dict[str, Any], record: Record) -> None:
    curve, account = line["curve"], record.account
    ax.plot((np.arange(len(curve)) + 0.5) / len(curve), curve, ".-", label="target")
    name = "Target, in a typical row" if account.by_row else account.endog_name
    ax.set(xlabel="Rank", ylabel=plain(name, 24), title="The target's distribution")
    if record.method != "latent":
        ax.set_title(f"Rank linearity {line['rank_linearity']:.2f}")
    if record.method == "ra":
        ax.plot([0, 1], [line["w2"], line["w1"]], "--", label="RA's line")
        ax.legend(frameon=False)


def _calibration_panel(ax: Any, calibration: Any) -> None:
    predicted, observed, count = calibration
    reach = 1.96 * np.sqrt(predicted * (1 - predicted) / count)
    ax.plot([0.5, 1], [0.5, 1], color=GREY, linewidth=0.8)
    ax.errorbar(predicted, observed, reach, fmt="o", markersize=4)
    ax.set(
        xlabel="Latent model's chance that the favourite is called higher",
        ylabel="Observed share",
        title="Calibration of pair predictions",
    )


def _gap_panel(ax: Any, in_se: pd.Series, title: str, gap: str) -> None:
    ax.axvspan(-1, 1, color="0.92", zorder=0)
    ax.barh(range(len(in_se)), in_se, height=0.6)
    label_rows(ax, list(in_se.index))
    ax.set(title=title, xlabel=f"{gap}, in standard errors")


def _raters_panel(ax: Any, checks: Checks) -> None:
    labels: list[str] = []
    for check, key, label in (
        ("answers", "error_rate", "inconsistent share"),
        ("noise", "noise", "noise, in sd"),
    ):
        if values := checks[check].values:
            ax.hlines(len(labels), *values["interval"])
            ax.plot(values[key], len(labels), "o", color="C0")
            labels.append(label)
    label_rows(ax, labels)
    ax.set(title="Raters' errors", xlabel="Estimate, with 95% interval")


def _ways_panel(ax: Any, own: dict[str, Any]) -> None:
    ax.barh(range(3), [own["n_exact"], own["n_brackets"], own["n_refused"]], 0.6)
    label_rows(ax, ["exact value", "bracket", "no answer"])
    ax.set(title="How people answered", xlabel="Rows")


def _refusers_panel(ax: Any, own: dict[str, Any]) -> None:
    if "means" not in own:
        ax.set_axis_off()
        return
    ax.barh(range(2), own["means"], 0.6)
    label_rows(ax, ["no answer", "answered"])
    ax.set(title="What is inferred of those with no answer", xlabel="Mean target")


def plot_diagnostics(results: Any, *, ax: Any = None) -> Any:
    """Plot the target's distribution, the calibration of pairs, and a fit's errors.

    The first panel has RA's line for a fit by RA. The third has the estimated bias of
    RA or TT, or what measured rows corrected, or else the raters' errors. Without
    pairs, the last two show how people answered, and the mean of those who did not.

    Parameters
    ----------
    results : UncoupledResults
    ax : matplotlib Axes, or three of them, optional
        One Axes is divided into the three panels.

    Returns
    -------
    matplotlib Axes, or an array of three
        `ax` if it was given.
    """
    checks, table = results._checks, results.diagnostics.table
    in_se, names = table["bias_in_se"], ("Estimated bias", "This fit minus latent's")
    if "uncorrected" in table:
        errors = results.bse.fillna(table["measured_alone_se"])
        in_se = (table["uncorrected"] - results.params) / errors
        names = "What the measured rows corrected", "Uncorrected minus corrected"
    has_gaps = in_se.fillna(0).any()
    tall = height_for(list(in_se.index), 0.25) if has_gaps else 1.5
    ax, (first, second, third) = panels(ax, [2.7, 2.7, tall])
    _quantile_panel(first, checks["line"].values, results._record)
    if results.n_pairs:
        _calibration_panel(second, checks["answers"].values["calibration"])
    else:
        _ways_panel(second, checks["own"].values)
    if has_gaps:
        _gap_panel(third, in_se, *names)
    elif results.n_pairs:
        _raters_panel(third, checks)
    else:
        _refusers_panel(third, checks["own"].values)
    return ax
