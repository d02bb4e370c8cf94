"""Check that a file's parts fit together, so that nothing fails after loading."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..._diagnostics import Checks
from ..._diagnostics.study import Outcome
from ..._equations.curves import Curves
from ..._equations.families import FAMILIES
from ..._equations.response import MeanModel, Response
from ..._estimators import METHODS
from ...exceptions import InputError
from .. import summary
from ..record import Record
from . import expect
from .schema import Contents

#: What each check holds. "?" may be null, and "each" has a number for each coefficient.
_IN_EVERY_FILE = {
    "bias": {
        "bias": "each",
        "in_se": "each",
        "slope_gap": "number?",
        "settled": "flag",
    },
    "pairing": {"pvalue": "number"},
    "answers": {
        **dict.fromkeys(["error_rate", "slip_rate", "contradictions"], "number"),
        **dict.fromkeys(["given", "identified"], "flag"),
        "interval": "interval",
        "calibration": "calibration",
    },
    "misfit": {"pvalue": "number"},
    "disclosure": {"share": "number", "baseline": "number"},
    "line": {
        **dict.fromkeys(["w1", "w2", "err", "rank_linearity"], "number"),
        "curve": "curve",
    },
    "bound": {"bound": "each?"},
    "concordance": {"concordance": "number"},
    **dict.fromkeys(["ties", "support", "tails", "raters"], {}),
}
_IN_LATER_FILES = {
    "noise": {
        "noise": "number",
        "interval": "interval",
        **dict.fromkeys(["given", "identified"], "flag"),
    },
    "index": {"kept": "text"},
}
_WITH_MEASURED_ROWS = {
    **dict.fromkeys(["uncorrected", "uncorrected_se", "alone", "alone_se"], "each"),
    **dict.fromkeys(["pvalue", "worth"], "number"),
}


def check(contents: Contents) -> None:
    record = contents.record
    _check_record(record)
    if contents.mean_model is not None:
        _check_mean_model(contents.mean_model, record)
    _check_outcomes(contents.outcomes, record)
    # Whatever else a summary reads is then known to be there.
    checks = Checks(None, contents.outcomes)
    with np.errstate(all="ignore"):
        summary.of_diagnostics(record, checks)
        with suppress(InputError):  # A fit may have too few replicates for intervals.
            summary.of_fit(record, checks, 0.5)


def _check_record(record: Record) -> None:
    p, account, uncertainty = (
        len(record.design.names),
        record.account,
        record.uncertainty,
    )
    expect.array(record.params, (p,), "list of coefficients")
    expect.that(record.method in METHODS, "method")
    families = FAMILIES if account.tau is None else ["quantile"]
    expect.that(account.family in families, "family or quantile")
    expect.that(set(account.offsets) <= {"offset", "exposure"}, "list of offsets")
    for part in ("dropped", "tails", "hints"):
        expect.texts(getattr(account, part), f"list {part!r}")
    has = uncertainty.root is not None, uncertainty.draws is not None
    kinds = {
        "none": (False, False),
        "sandwich": (True, False),
        "bootstrap": (True, True),
    }
    expect.that(kinds.get(uncertainty.cov_type) == has, "covariance")
    intervals = ("normal", "percentile") if has[1] else ("normal",)
    expect.that(uncertainty.default_interval in intervals, "kind of interval")
    expect.that(uncertainty.df is None or uncertainty.df > 0, "degrees of freedom")
    expect.that(0 < uncertainty.noise_ratio < np.inf, "covariance")
    if uncertainty.root is not None:
        expect.array(uncertainty.root, (p, None), "covariance")
        least = 1 if uncertainty.draws is None else p
        expect.that(uncertainty.root.shape[1] >= least, "covariance")
    if uncertainty.draws is not None:
        expect.array(uncertainty.draws, (None, p), "table of draws")
        expect.that(len(uncertainty.draws), "table of draws")
    _check_response(record.response)
    if record.index is not None:
        expect.array(record.index.scaling, (2, len(record.index.design.names)), "index")


def _check_response(response: Response) -> None:
    expect.that(response.kind in ("identity", "exp", "expit", "table"), "link")
    expect.that((response.kind == "table") == (response.table is not None), "link")
    if response.table is not None:
        _check_points(response.table, "link")


def _check_points(points: Any, part: str) -> None:
    expect.array(points, (2, None), part)
    expect.that(points.size, part)


def _check_mean_model(mean: MeanModel, record: Record) -> None:
    p = len(record.params)
    width = p + (len(record.index.design.names) if record.index else 0)
    if mean.curves is not None:
        width += _check_curves(mean.curves, width)
    expect.array(mean.coef, (width,), "conditional mean")
    _check_response(mean.curve)
    optional = (mean.shift, (p,)), (mean.spread, (None, width + 1)), (mean.noise, (3,))
    for value, shape in optional:
        if value is not None:
            expect.array(value, shape, "conditional mean")


def _check_curves(curves: Curves, width: int) -> int:
    """Give the number of columns that the curves add to the `width` that they read."""
    size, part = len(curves.knots), "set of curves"
    expect.array(curves.columns, (size,), part, "i")
    expect.array(curves.n_cosines, (size,), part, "i")
    expect.that(((curves.columns >= 0) & (curves.columns < width)).all(), part)
    expect.that(
        (curves.n_cosines >= 0).all() and 0 <= curves.n_interacting <= size, part
    )
    for knots in curves.knots:
        _check_points(knots, part)
    n_products = curves.n_interacting * (curves.n_interacting - 1) // 2
    expect.array(curves.mixing, (curves.n_cosines.sum() + n_products, None), part)
    assert curves.mixing is not None
    return int(curves.mixing.shape[1])


def _check_outcomes(outcomes: dict[str, Outcome], record: Record) -> None:
    required: dict[str, Any] = _IN_EVERY_FILE | {
        name: keys for name, keys in _IN_LATER_FILES.items() if name in outcomes
    }
    if record.account.n_known:
        required["raters"] = _WITH_MEASURED_ROWS
    if "shape" in outcomes and outcomes["shape"].values:
        required["shape"] = {"found": "text"}
    if "instruments" in outcomes and outcomes["instruments"].values:
        required["instruments"] = {"n_excluded": "number"}
    if "pairing" in outcomes:
        expect.flag(outcomes["pairing"].values.get("allowed_for", False), "pairing")
    for name, keys in required.items():
        expect.that(name in outcomes, f"check {name!r}")
        for key, kind in keys.items():
            part, values = f"{key!r} of the check {name!r}", outcomes[name].values
            expect.that(key in values, part)
            if values[key] is not None or not kind.endswith("?"):
                _check_value(values[key], kind.rstrip("?"), len(record.params), part)


def _check_value(value: Any, kind: str, p: int, part: str) -> None:
    shapes = {"each": (p,), "curve": (None,), "calibration": (3, None)}
    if kind in shapes:
        expect.array(value, shapes[kind], part)
    elif kind == "interval":
        expect.that(isinstance(value, list | tuple) and len(value) == 2, part)
        for end in value:
            expect.number(end, part)
    elif kind == "text":
        expect.texts([value], part)
    else:
        {"number": expect.number, "flag": expect.flag}[kind](value, part)
