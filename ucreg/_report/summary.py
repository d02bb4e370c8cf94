"""What the summaries say."""

import numpy as np

from .._checks import options
from .._checks.messages import counted
from .._diagnostics import Checks
from .._inference.uncertainty import FEW_CLUSTERS, z_test
from .._typing import Array
from .record import Record
from .tables import Summary, Table, number

_BIAS_ROWS = 8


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
        "Dropped": "; ".join(account.dropped),
        "Covariance": covariance,
    }
    return Table([[label, text] for label, text in lines.items() if text])


def _checks_table(checks: Checks) -> Table:
    line, answers, exposure = (
        checks[name].values for name in ("line", "answers", "disclosure")
    )
    low, high = answers["interval"]
    wrong = f"{answers['error_rate']:.1%} ("
    wrong += "given; the data suggest" if answers["given"] else "95%:"
    wrong += f" {low:.1%} to {high:.1%}" + (
        ")" if answers["identified"] else "; barely identified)"
    )
    if answers["contradictions"]:
        wrong += f", {counted(answers['contradictions'], 'contradiction')}"
    return Table(
        [
            [
                "Rank linearity",
                f"{line['rank_linearity']:.3f} (w1 {line['w1']:.4g}, w2 "
                f"{line['w2']:.4g}, Err {line['err']:.4g})",
            ],
            ["Concordance", f"{checks['concordance'].values['concordance']:.3f}"],
            [
                "Tests",
                f"random pairing p = {checks['pairing'].values['pvalue']:.3f}, index "
                f"misfit p = {checks['misfit'].values['pvalue']:.3f}",
            ],
            ["Wrong answers", wrong],
            [
                "Disclosure",
                f"{exposure['share']:.0%} placed within 10% "
                f"({exposure['baseline']:.0%} by features alone)",
            ],
        ]
    )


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


def _caveats(record: Record) -> list[str]:
    account, notes = record.account, []
    if record.uncertainty.root is not None:
        notes.append(f"Intervals cover {record.covers}.")
    notes.append(
        "Coefficients describe what respondents ranked, in the target's units."
    )
    link = {
        "exp": "the log of the target's mean",
        "expit": "the log-odds of the target's mean",
    }.get(record.response.kind)
    if record.scale or link:
        notes[-1] = (
            "Coefficients describe what respondents ranked, on the scale of "
            f"{record.scale or link}."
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
    return notes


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
            _checks_table(checks),
            *_bias_tables(record, checks, _BIAS_ROWS),
        ],
        _caveats(record) + _findings(checks),
    )


def of_diagnostics(record: Record, checks: Checks) -> Summary:
    return Summary(
        "Diagnostics",
        [_checks_table(checks), *_bias_tables(record, checks, None)],
        _findings(checks),
    )
