"""Bring an older file's contents up to the newest format, a version at a time."""

from collections.abc import Callable
from typing import Any

Saved = dict[str, Any]


def _from_version_1(saved: Saved) -> None:
    saved["fit"]["engine"] = None
    saved["fit"]["account"] |= {
        "n_lists": 0,
        "n_known": 0,
        "groups": "",
        "absorbed": "",
        "hints": [],
    }
    saved["fit"]["response"]["offset"] = 0.0
    if saved["mean_model"] is not None:
        saved["mean_model"] |= dict.fromkeys(["shift", "curves", "spread", "noise"])
        saved["mean_model"]["curve"]["offset"] = 0.0
    answers = saved["diagnostics"]["answers"]["values"]
    answers["slip_rate"] = answers["error_rate"]
    saved["diagnostics"]["raters"] = {"values": {}, "finding": None}  # None measured.


def _from_version_2(saved: Saved) -> None:
    saved["fit"]["account"] |= {
        "n_chosen": 0,
        "offsets": {},
        "tau": None,
        "increasing": True,
    }
    for check in (
        "quantile",
        "spread",
    ):  # They concern only kinds of fit that are newer.
        saved["diagnostics"][check] = {"values": {}, "finding": None}


def _from_version_3(saved: Saved) -> None:
    fit, account = saved["fit"], saved["fit"]["account"]
    account |= {
        "n_ranked": account["n_rows"],
        "sampling": "",
        "left_side": "",
        "by_row": False,
        "epsilon": None,
        "design_df": account["n_groups"] and account["n_groups"] - 1,
    }
    subtracts_pairs = fit["method"] != "latent" and not account["n_known"]
    has_draws = fit["uncertainty"]["draws"] is not None
    fit["uncertainty"] |= {
        "df": None,
        "noise_ratio": 2.15 if subtracts_pairs else 1.0,  # As its joint tests took it.
        "default_interval": "percentile" if has_draws else "normal",
    }
    for outcome in saved["diagnostics"].values():
        if finding := outcome["finding"]:
            harmless = finding["code"] in ("disclosure", "rater-bias")
            allowed = "This fit allows for" in finding["message"]
            finding["severity"] = "note" if harmless or allowed else "warning"
    shape = {"found": "assumed normal"} if fit["method"] == "latent" else {}
    saved["diagnostics"]["shape"] = {"values": shape, "finding": None}
    saved["diagnostics"]["instruments"] = {"values": {}, "finding": None}


def _from_version_4(saved: Saved) -> None:
    fit = saved["fit"]
    fit["account"]["confirmed"] = []
    for check in "own", "trust", "coarseness", "order", "anchors":  # It had none.
        saved["diagnostics"][check] = {"values": {}, "finding": None}
    if fit.pop("engine") == "ordinal":
        fit["settings"] = ", ".join(filter(None, ["ordinal engine", fit["settings"]]))


#: Entry k turns version k + 1 into the next, in place. Released entries never change.
_STEPS: list[Callable[[Saved], None]] = [
    _from_version_1,
    _from_version_2,
    _from_version_3,
    _from_version_4,
]
VERSION = len(_STEPS) + 1


def migrate(saved: Saved) -> Saved:
    if saved["version"] not in range(1, VERSION + 1):
        raise ValueError(f"no release wrote version {saved['version']!r}")
    for step in _STEPS[saved["version"] - 1 :]:
        step(saved)
    return saved
