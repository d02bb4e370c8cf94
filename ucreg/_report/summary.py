"""What the summaries say."""

from typing import Any

import numpy as np

from .._checks import options
from .._checks.messages import counted, p_value
from .._data.account import Account
from .._diagnostics import Checks
from .._typing import Array
from .._variance.designs import FEW_CLUSTERS
from . import numbers
from .record import Record
from .tables import Summary, Table

_BIAS_ROWS = 8


def _estimand(account: Account) -> str:
    if account.tau is not None:
        return f" ({account.tau:g} quantile)"
    parts = [f"{kind} {name}".strip() for kind, name in account.offsets.items()]
    return (
        ""
        if account.family == "gaussian"
        else f" ({', '.join([f'{account.family} family', *parts])})"
    )


def _first_stage(values: dict[str, Any]) -> str:
    if not values:
        return ""
    each = zip(values["f"], values["names"], strict=True)
    strengths = ", ".join(f"{f:,.1f} for {name}" for f, name in each)
    return f"F = {strengths} ({counted(values['n_excluded'], 'excluded instrument')})"


def _privacy(account: Account, own: dict[str, Any]) -> str:
    if account.epsilon is None:
        return ""
    if np.isinf(account.epsilon):
        return "no guarantee: some answers were randomised, but not all"
    most = np.ceil(round(100 * account.epsilon, 6)) / 100
    measured = "; it covers neither the target nor the features"
    measured += "; the measured rows are not covered" * bool(account.n_known)
    refused = (
        "; whether a person answers is not covered" if own.get("n_refused") else ""
    )
    return (
        f"epsilon = {most:g} at most, over all of a person's answers{measured}{refused}"
    )


def _own_answers(own: dict[str, Any]) -> str:
    if not own:
        return ""
    brackets = counted(own["n_brackets"], "bracket")
    brackets += f" ({own['n_randomised']:,} randomised)" if own["n_randomised"] else ""
    exact = counted(own["n_exact"], "exact value")
    return f"{exact}, {brackets}, {own['n_refused']:,} with no answer"


def _refusers(own: dict[str, Any]) -> str:
    if not own.get("n_refused"):
        return ""
    how = "assumed to be like others with the same features"
    if own["has_target"]:
        how = "inferred so that everyone together matches the target"
    if "means" not in own:
        return how
    refused, answered = map(_rounded, own["means"])
    return (
        f"{how}; their mean is then {refused} in the target's units, against "
        f"{answered} for those who answered"
    )


def _trust_beside_own(values: dict[str, Any]) -> str:
    if not values:
        return ""
    trust, role = values["trust"], "serve only as one more feature"
    if not values["helps"]:
        role = "are left out, as they add little to the own answers"
    line = f"their comparisons are {trust:.0%} trusted as unbiased"
    if not values["joinable"]:
        line += ", as they were made within groups or not at random"
    return line if trust == 1 else f"{line}; {'otherwise ' * (trust > 0)}they {role}"


def _trust(trust: float | None) -> str:
    if trust is None:
        return ""
    return (
        f"{trust:.0%} weight on the uncorrected slopes, and {1 - trust:.0%} on the "
        "fully corrected ones"
    )


def _rounded(value: float) -> str:
    return f"{float(f'{value:.4g}'):,.10g}"


def _extent(cells: Array, account: Account) -> str:
    """Give the left side's mean, and a range that shows nobody's own value."""
    if account.by_row:
        return ""
    low, mean, high = map(_rounded, (cells[0], cells.mean(), cells[-1]))
    outer = f"{'roughly ' * account.weighted}{1 / len(cells):.0%}"
    ends = f"; the bottom {outer} average {low}, and the top {outer} average {high}"
    among = " over all ranked rows" * (account.n_ranked > account.n_rows)
    return f"{account.endog_name} has mean {mean}{among}{ends * account.increasing}"


def _what_was_fitted(record: Record, checks: Checks, yname: str) -> Table:
    account, uncertainty = record.account, record.uncertainty
    method = [f"{record.method} ({record.title})", record.settings]
    if record.index is not None:
        method.append(f"index adds {record.index.formula}")
    rows = counted(account.n_rows, "weighted row" if account.weighted else "row")
    if account.n_clusters is not None:
        rows += f" in {counted(account.n_clusters, 'cluster')}"
    if account.n_ranked > account.n_rows:
        rows += f" in the regression, of {account.n_ranked:,} ranked"
    pairs = counted(account.n_pairs, "pair") + (
        f" ({account.n_ties:,} tied)" if account.n_ties else ""
    )
    if account.n_chosen:
        pairs += f", {account.n_chosen:,} of them chosen"
    if anchors := checks["anchors"].values:
        named = counted(anchors["n_anchors"], "anchor")
        pairs += f", {anchors['n_pairs']:,} of them with one of {named}"
    if account.n_lists:
        pairs += f", {counted(account.n_lists, 'list')}"
    if account.n_known:
        how = " adaptively" if "trust" in checks["raters"].values else ""
        method.append(f"corrected{how} by {counted(account.n_known, 'measured row')}")
    target = [
        account.target_source + (" (these rows' own)" if account.same_units else ""),
        *account.tails,
    ]
    covariance = uncertainty.cov_type
    if uncertainty.draws is not None:
        covariance += f", {len(uncertainty.draws):,} replicates"
        covariance += (
            f" ({uncertainty.n_failed} more failed)" if uncertainty.n_failed else ""
        )
    if uncertainty.default_interval == "percentile":
        covariance += ", percentile intervals"
    if uncertainty.df is not None:
        covariance += f"; t on {uncertainty.df:,} df"
    lines = {
        "Dep. variable": yname + _estimand(account),
        "Left side": account.left_side,
        "Method": ", ".join(filter(None, method))
        + ("" if record.converged else ", NOT CONVERGED"),
        "Used": f"{rows}; {pairs}" if account.n_pairs else rows,
        "Own answers": _own_answers(own := checks["own"].values),
        "Refusers": _refusers(own),
        "Raters": _trust_beside_own(checks["trust"].values),
        "Target": "; ".join(target),
        "Distribution": _extent(checks["line"].values["curve"], account),
        "First stage": _first_stage(checks["instruments"].values),
        "Design": account.sampling,
        "Groups": account.groups,
        "Absorbed": account.absorbed,
        "Trust": _trust(checks["raters"].values.get("trust")),
        "Privacy": _privacy(account, own),
        "Dropped": "; ".join(account.dropped),
        "Confirmed": "; ".join(account.confirmed),
        "Covariance": covariance,
    }
    return Table.of_phrases(lines)


def _estimated(value: str, values: dict[str, Any], style: str) -> str:
    """Give a figure of the answer model with its interval."""
    low, high = values["interval"]
    if 0 < low == high:  # The repeats prove more than the model found.
        return f"at least {value}"
    source = "as you stated; the data suggest" if values["given"] else "95% interval"
    caveat = "" if values["identified"] else "; the answers say little of this"
    return f"{value} ({source} {low:{style}} to {high:{style}}{caveat})"


def _tests(record: Record, checks: Checks) -> str:
    """List the tests that were made, and that bear on this method."""
    names = {
        "pairing": "non-random pairing",
        "raters": "raters' bias",
    }
    if record.method == "latent":
        names["misfit"] = "a curve that the latent index lacks"
    parts = []
    for check, name in names.items():
        values = checks[check].values
        if values.get("allowed_for"):
            parts.append("many pairs stay inside groups, which the fit allows for")
        elif values and values.get("tested", True):
            parts.append(f"for {name}, {p_value(values['pvalue'])}")
    return "; ".join(parts)


def _order_effect(values: dict[str, Any]) -> str:
    if not values:
        return ""
    effect, low, high = (
        f"{abs(size):.2f} sd {'lower' if size < 0 else 'higher'}"
        for size in (values["effect"], *values["interval"])
    )
    return f"raters see that row {effect} than it is (95% interval {low} to {high})"


def _of_comparisons(checks: Checks) -> dict[str, str]:
    answers, noise = checks["answers"].values, checks["noise"].values
    if not answers:
        return {}
    share = f"{answers['error_rate']:.1%} of the answers conflict"
    inconsistent, size = _estimated(share, answers, ".1%"), "not recorded"
    if answers["contradictions"]:
        inconsistent += (
            f"; {counted(answers['contradictions'], 'pair')} got both orders"
        )
    if noise:
        size = f"{noise['noise']:.2f} sd in how they see a row"
        size = _estimated(size, noise, ".2f")
    return {
        "Inconsistent": inconsistent,
        "Raters' noise": size,
        "Shown first": _order_effect(checks["order"].values),
    }


def _of_latent_model(checks: Checks) -> dict[str, str]:
    kept = checks["index"].values.get("kept", "not recorded")
    shape = checks["shape"].values.get("found", "not recorded")
    return {
        "Latent index": f"places rows, and leaves your formula as it is; {kept}",
        "Latent residual": f"what that index misses, on a normal scale; {shape}",
    }


def _of_line(record: Record, checks: Checks) -> dict[str, str]:
    line = checks["line"].values
    phrase = (
        f"a line in the rank explains {line['rank_linearity']:.1%} of the target's "
        "variance, and the rest biases this method"
    )
    if record.method == "ra":
        low, high = _rounded(line["w2"]), _rounded(line["w1"])
        phrase += f" (line: {low} to {high})"
    return {"Rank linearity": phrase}


def _checks_table(record: Record, checks: Checks) -> Table:
    fitted, exposure, raters = (
        checks[name].values for name in ("concordance", "disclosure", "raters")
    )
    is_latent = record.method == "latent"
    rows = _of_latent_model(checks) if is_latent else _of_line(record, checks)
    if fitted:
        rows["Concordance"] = (
            f"the features alone order {fitted['concordance']:.1%} of the untied pairs "
            "as raters did (chance is 50%)"
        )
    rows |= {"Tests": _tests(record, checks), **_of_comparisons(checks)}
    rows["Disclosure"] = (
        f"{exposure['share']:.0%} of people's values can be guessed to within 10% from "
        f"these data, and {exposure['baseline']:.0%} from the features alone"
    )
    if raters:
        size = record.account.n_known
        rows["Answers add" if checks["own"].values else "Pairs add"] = (
            f"under the full correction, they make {size:,} measured rows worth "
            f"{size * raters['worth']:,.0f}"
        )
    return Table.of_phrases(rows)


def _comparison_tables(record: Record, checks: Checks, names: list[str]) -> list[Table]:
    """Set the corrected coefficients beside those of each source by itself."""
    raters = checks["raters"].values
    if not raters:
        return []

    def cells(values: Array, errors: Array | None = None) -> list[str]:
        shown = zip(numbers.column(values, errors), values, strict=True)
        return [cell if np.isfinite(value) else "none" for cell, value in shown]

    columns = [("reported", cells(record.params, record.errors))]
    for title, key in (("uncorrected", "uncorrected"), ("measured only", "alone")):
        errors = raters[f"{key}_se"]
        columns += [(title, cells(raters[key], errors)), ("std err", cells(errors))]
    return [Table.of_columns("", names, *columns)]


def _bias_tables(
    record: Record, checks: Checks, names: list[str], most: int | None
) -> list[Table]:
    bias = checks["bias"].values
    if bias["slope_gap"] is None or record.scale is not None:
        return []
    bound = checks["bound"].values["bound"]
    shown = np.sort(np.argsort(-np.abs(bias["in_se"]), kind="stable")[:most])
    title = (
        "Bias"
        if len(shown) == len(names)
        else f"Bias (largest {len(shown)} of {len(names)})"
    )
    columns = [
        ("estimated", numbers.column(bias["bias"][shown], record.errors[shown])),
        ("in s.e.", [f"{size:.1f}" for size in bias["in_se"][shown]]),
    ]
    if bound is not None:
        columns.append(("at most", numbers.column(bound[shown])))
    return [Table.of_columns(title, [names[j] for j in shown], *columns)]


def _doubts(record: Record) -> list[str]:
    """Say what may make the numbers wrong, apart from the checks' findings."""
    notes, n_clusters = [], record.account.n_clusters
    if not record.converged:
        notes.append(
            "The fit did not converge, so none of these numbers can be trusted."
        )
    if n_clusters is not None and n_clusters < FEW_CLUSTERS:
        notes.append(
            f"With only {n_clusters} clusters, intervals tend to be too narrow."
        )
    if record.uncertainty.n_failed:
        notes.append("Failed replicates were left out, so intervals may be too narrow.")
    return notes


def _findings(record: Record, checks: Checks) -> list[str]:
    account, notes = record.account, _doubts(record)
    notes += account.hints
    notes += [f"{f.severity.capitalize()}: {f}" for f in checks.findings()]
    if account.confirmed:
        notes.append("The numbers are right only if what was confirmed is true.")
    if absent := checks.not_recorded():
        notes.append(f"Checks not recorded in this file: {', '.join(absent)}.")
    if not checks["bias"].values["settled"]:
        notes.append(
            "The latent fit behind the diagnostics did not converge; they are rough."
        )
    if not notes:
        notes.append("No findings.")
    if size := checks["bias"].values.get("part"):
        notes.append(
            "The bias, the raters' errors and the disclosure are estimated from a "
            f"random part of the answers: {size:,} pairs."
        )
    if size := checks["misfit"].values.get("part"):
        notes.append(f"The latent model is tested on a random part: {size:,} rows.")
    return notes


def _coverage(record: Record, checks: Checks) -> str:
    """Claim that the intervals cover only where nothing below says otherwise."""
    codes = {f.code for f in checks.findings() if f.severity == "warning"}
    meaning = "the linked fit (that of everyone's own value)"
    covers = record.covers.replace("the linked fit", meaning)
    if _doubts(record) or codes - {"approximation-bias"}:  # That is of another aim.
        return f"Intervals aim at {covers}; but see below."
    return f"Intervals cover {covers}."


def _caveats(record: Record, checks: Checks) -> list[str]:
    account = record.account
    subject = "the measured target" if account.n_known else "what raters ranked"
    if checks["own"].values and not account.n_known:
        subject = "the values that people report"
    transformed = account.formula is not None and "(" in account.endog_name
    left = account.endog_name if transformed else "the target"
    scale = record.scale or {
        "exp": f"the log of the mean of {left}",
        "expit": f"the log-odds of the mean of {left}",
    }.get(record.response.kind, left if transformed else None)
    units = f"on the scale of {scale}" if scale else "in the target's units"
    notes = [_coverage(record, checks)] if record.uncertainty.root is not None else []
    return [*notes, f"Coefficients describe {subject}, {units}."]


def of_fit(
    record: Record,
    checks: Checks,
    alpha: float,
    yname: str | None = None,
    xname: Any = None,
    title: str | None = None,
    slim: bool = False,
) -> Summary:
    alpha = options.alpha_level(alpha)
    estimates, ends = record.estimates.renamed(xname), None
    if record.uncertainty.root is not None:
        ends = record.uncertainty.intervals(record.params, alpha, None)
    coefficients = estimates.table(alpha, "coef", ends)
    notes = _caveats(record, checks) + _findings(record, checks)
    yname = record.account.endog_name if yname is None else yname
    tables = [_what_was_fitted(record, checks, yname), coefficients]
    if not options.flag("slim", slim):
        tables += _diagnostic_tables(record, checks, estimates.names, _BIAS_ROWS)
    return Summary(
        f"{record.model_name} Regression Results" if title is None else title,
        tables,
        notes,
    )


def _diagnostic_tables(
    record: Record, checks: Checks, names: list[str], most: int | None
) -> list[Table]:
    return [
        _checks_table(record, checks),
        *_comparison_tables(record, checks, names),
        *_bias_tables(record, checks, names, most),
    ]


def of_diagnostics(record: Record, checks: Checks) -> Summary:
    tables = _diagnostic_tables(record, checks, record.design.names, None)
    return Summary("Diagnostics", tables, _findings(record, checks))
