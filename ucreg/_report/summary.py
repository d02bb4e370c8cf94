"""What the summaries say."""

from typing import Any

import numpy as np

from .._checks import options
from .._checks.messages import counted
from .._diagnostics import Checks
from .._inference.measure import FEW_CLUSTERS
from .._inference.uncertainty import z_test
from .._typing import Array
from .record import Record
from .tables import Summary, Table, number

_BIAS_ROWS = 8
#: Findings that cast no doubt on what the intervals cover.
_HARMLESS = {"disclosure", "rater-bias", "approximation-bias"}


def estimates_table(
    names: list[str], value: Array, se: Array, null: Array, ends: Array, alpha: float
) -> Table:
    z, p = z_test(value - null, se)
    rows = [
        [
            name,
            number(value[j]),
            number(se[j]),
            f"{z[j]:.3f}" if abs(z[j]) < 1000 else f"{z[j]:.2g}",
            f"{p[j]:.3f}",
            *map(number, ends[j]),
        ]
        for j, name in enumerate(names)
    ]
    return Table(
        rows,
        ["", "coef", "std err", "z", "P>|z|", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"],
    )


def _what_was_fitted(record: Record) -> Table:
    account, uncertainty = record.account, record.uncertainty
    method = [f"{record.method} ({record.title})", record.settings]
    if record.engine == "ordinal":
        method.insert(1, "ordinal engine")
    if record.index is not None:
        method.append(f"index adds {record.index.formula}")
    rows = counted(account.n_rows, "weighted row" if account.weighted else "row")
    if account.n_clusters is not None:
        rows += f" in {counted(account.n_clusters, 'cluster')}"
    pairs = counted(account.n_pairs, "pair") + (
        f" ({account.n_ties:,} tied)" if account.n_ties else ""
    )
    if account.n_lists:
        pairs += f", {counted(account.n_lists, 'list')}"
    if account.n_known:
        method.append(f"corrected by {counted(account.n_known, 'measured row')}")
    target = [
        account.target_source + (" (the same units)" if account.same_units else ""),
        *account.tails,
    ]
    covariance = uncertainty.cov_type
    if uncertainty.draws is not None:
        covariance += f", {len(uncertainty.draws):,} replicates"
        covariance += (
            f" ({uncertainty.n_failed} more failed)" if uncertainty.n_failed else ""
        )
        covariance += ", percentile intervals"
    lines = {
        "Dep. variable": account.endog_name
        + ("" if account.family == "gaussian" else f" ({account.family} family)"),
        "Method": ", ".join(filter(None, method))
        + ("" if record.converged else ", NOT CONVERGED"),
        "Used": f"{rows}, {pairs}",
        "Target": "; ".join(target),
        "Groups": account.groups,
        "Absorbed": account.absorbed,
        "Dropped": "; ".join(account.dropped),
        "Covariance": covariance,
    }
    return Table([[label, text] for label, text in lines.items() if text])


def _estimated(value: str, values: dict[str, Any], style: str) -> str:
    """Give a figure of the answer model with its interval."""
    low, high = values["interval"]
    source = "given; the data suggest" if values["given"] else "95%:"
    caveat = "" if values["identified"] else "; barely identified"
    return f"{value} ({source} {low:{style}} to {high:{style}}{caveat})"


def _checks_table(record: Record, checks: Checks) -> Table:
    line, answers, noise, exposure, raters = (
        checks[name].values
        for name in ("line", "answers", "noise", "disclosure", "raters")
    )
    inconsistent = _estimated(f"{answers['error_rate']:.1%} of answers", answers, ".1%")
    if answers["contradictions"]:
        inconsistent += f", {counted(answers['contradictions'], 'contradiction')}"
    pairing = f"random pairing p = {checks['pairing'].values['pvalue']:.3f}"
    if checks["pairing"].values.get("allowed_for"):
        pairing = "pairs inside groups (allowed for)"
    rows = {
        "Rank linearity": f"{line['rank_linearity']:.3f} (w1 {line['w1']:.4g}, w2 "
        f"{line['w2']:.4g}, Err {line['err']:.4g})",
        "Concordance": f"{checks['concordance'].values['concordance']:.3f}",
        "Tests": f"{pairing}, index misfit p = {checks['misfit'].values['pvalue']:.3f}",
        "Latent index": checks["index"].values.get("kept", "not recorded"),
        "Inconsistent": inconsistent,
        "Raters' noise": _estimated(f"{noise['noise']:.2f} sd", noise, ".2f")
        if noise
        else "not recorded",
        "Disclosure": f"{exposure['share']:.0%} placed within 10% "
        f"({exposure['baseline']:.0%} by features alone)",
    }
    if raters:
        size = record.account.n_known
        rows["Tests"] += f", answers fit the measured rows p = {raters['pvalue']:.3f}"
        rows["Pairs add"] = (
            f"{raters['worth'] - 1:+.0%} in precision: with them, {size:,} measured "
            f"rows are worth {size * raters['worth']:,.0f}"
        )
    return Table([[label, text] for label, text in rows.items()])


def _comparison_tables(record: Record, checks: Checks) -> list[Table]:
    """Set the corrected coefficients beside those of each source by itself."""
    raters = checks["raters"].values
    if not raters:
        return []
    keys = "uncorrected", "uncorrected_se", "alone", "alone_se"
    columns = np.column_stack([record.params, *(raters[key] for key in keys)])
    rows = [
        [name, *(number(value) if np.isfinite(value) else "none" for value in values)]
        for name, values in zip(record.design.names, columns, strict=True)
    ]
    return [
        Table(rows, ["", "corrected", "uncorrected", "std err", "no pairs", "std err"])
    ]


def _bias_tables(record: Record, checks: Checks, most: int | None) -> list[Table]:
    bias, names = checks["bias"].values, record.design.names
    if bias["slope_gap"] is None or record.scale is not None:
        return []
    bound = checks["bound"].values["bound"]
    shown = np.sort(np.argsort(-np.abs(bias["in_se"]), kind="stable")[:most])
    title = (
        "Bias"
        if len(shown) == len(names)
        else f"Bias (largest {len(shown)} of {len(names)})"
    )
    rows = [
        [
            names[j],
            number(bias["bias"][j]),
            f"{bias['in_se'][j]:.1f}",
            *([] if bound is None else [number(bound[j])]),
        ]
        for j in shown
    ]
    return [Table(rows, [title, "estimated", "in s.e.", "bound"][: len(rows[0])])]


def _findings(checks: Checks) -> list[str]:
    notes = [
        str(outcome.finding)
        for outcome in checks.recorded().values()
        if outcome.finding
    ]
    if absent := checks.not_recorded():
        notes.append(f"Checks not recorded in this file: {', '.join(absent)}.")
    if not checks["bias"].values["settled"]:
        notes.append(
            "The latent fit behind the diagnostics did not converge; they are rough."
        )
    return notes or ["No findings."]


def _coverage(record: Record, checks: Checks, in_doubt: bool) -> str:
    """Claim that the intervals cover only where nothing below says otherwise."""
    codes = {o.finding.code for o in checks.recorded().values() if o.finding}
    if in_doubt or codes - _HARMLESS:
        return f"Intervals aim at {record.covers}; but see below."
    return f"Intervals cover {record.covers}."


def _caveats(record: Record, checks: Checks) -> list[str]:
    account, notes = record.account, []
    subject = "the measured target" if account.n_known else "what respondents ranked"
    notes.append(f"Coefficients describe {subject}, in the target's units.")
    link = {
        "exp": "the log of the target's mean",
        "expit": "the log-odds of the target's mean",
    }.get(record.response.kind)
    if record.scale or link:
        notes[-1] = (
            f"Coefficients describe {subject}, on the scale of {record.scale or link}."
        )
    if not record.converged:
        notes.append(
            "The fit did not converge, so none of these numbers can be trusted."
        )
    if account.n_clusters is not None and account.n_clusters < FEW_CLUSTERS:
        notes.append(
            f"With only {account.n_clusters} clusters, intervals tend to be too narrow."
        )
    if record.uncertainty.n_failed:
        notes.append("Failed replicates were left out, so intervals may be too narrow.")
    if record.uncertainty.root is not None:
        notes.insert(0, _coverage(record, checks, len(notes) > 1))
    return notes + account.hints


def of_fit(record: Record, checks: Checks, alpha: float) -> Summary:
    alpha = options.alpha_level(alpha)
    names, params, uncertainty = record.design.names, record.params, record.uncertainty
    coefficients = Table(
        [[name, number(b)] for name, b in zip(names, params, strict=True)], ["", "coef"]
    )
    if uncertainty.root is not None:
        ends = uncertainty.intervals(params, alpha, None)
        coefficients = estimates_table(
            names, params, uncertainty.standard_errors(), 0 * params, ends, alpha
        )
    return Summary(
        f"{record.model_name} Regression Results",
        [
            _what_was_fitted(record),
            coefficients,
            _checks_table(record, checks),
            *_comparison_tables(record, checks),
            *_bias_tables(record, checks, _BIAS_ROWS),
        ],
        _caveats(record, checks) + _findings(checks),
    )


def of_diagnostics(record: Record, checks: Checks) -> Summary:
    return Summary(
        "Diagnostics",
        [
            _checks_table(record, checks),
            *_comparison_tables(record, checks),
            *_bias_tables(record, checks, None),
        ],
        _findings(checks),
    )
