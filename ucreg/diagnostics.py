"""A fit's diagnostics, as data."""

from typing import Any

import numpy as np
import pandas as pd

from ._checks import options
from ._diagnostics import Checks, disclosure
from ._diagnostics.study import Finding
from ._inputs.groups.levels import read_breakdown
from ._report import summary
from ._report.record import Record
from ._report.tables import Summary
from .exceptions import InputError

#: A wider tolerance places nearly everyone, and was surely meant in per cent.
_WIDEST = 1


class Diagnostics:
    """Checks of a fit's bias, of its answers, and of what they disclose.

    Get it as ``results.diagnostics``. Each check runs when it is first read, and
    nothing is printed. Those that need the latent model fit it once, whatever the
    fit's own method. Without pairs, the figures on comparisons are NaN.
    """

    def __init__(self, record: Record, checks: Checks) -> None:
        self._record, self._checks = record, checks

    @property
    def w1(self) -> float:
        """The top of RA's line, ``w1 * rank + w2 * (1 - rank)``."""
        return self._checks["line"].values["w1"]

    @property
    def w2(self) -> float:
        """The bottom of RA's line."""
        return self._checks["line"].values["w2"]

    @property
    def err(self) -> float:
        """The mean absolute distance from the target to RA's line."""
        return self._checks["line"].values["err"]

    @property
    def rank_linearity(self) -> float:
        """The squared correlation of the target with its rank; 0.955 if normal."""
        return self._checks["line"].values["rank_linearity"]

    @property
    def concordance(self) -> float:
        """The share of untied answers that the fit orders as reported."""
        return self._checks["concordance"].values.get("concordance", np.nan)

    @property
    def pairing_pvalue(self) -> float:
        """The p-value of the test that pairs are drawn at random from the rows."""
        return self._checks["pairing"].values.get("pvalue", np.nan)

    @property
    def misfit_pvalue(self) -> float:
        """The p-value of the test that the latent index lacks no curvature."""
        return self._checks["misfit"].values["pvalue"]

    @property
    def error_rate(self) -> float:
        """The share of answers that are inconsistent with the others.

        It counts slips and any evident noise, and is at least the share that repeats
        of the same pair outvote. A latent fit that was given an ``error_rate`` reports
        that.
        """
        return self._checks["answers"].values.get("error_rate", np.nan)

    @property
    def slip_rate(self) -> float:
        """The rate of answers flipped at random, which is what RA can undo."""
        return self._checks["answers"].values.get("slip_rate", np.nan)

    @property
    def noise(self) -> float:
        """Raters' noise, in sd of the latent value; NaN if a file did not record it."""
        return self._checks["noise"].values.get("noise", np.nan)

    @property
    def noise_interval(self) -> tuple[float, float]:
        """A 95% interval for the noise, from the data."""
        low, high = self._checks["noise"].values.get("interval", (np.nan, np.nan))
        return low, high

    @property
    def order_effect(self) -> float:
        """How far raters overrate the row shown first, in that unit; NaN if unknown."""
        return self._checks["order"].values.get("effect", np.nan)

    @property
    def order_effect_interval(self) -> tuple[float, float]:
        """A 95% interval for `order_effect`."""
        low, high = self._checks["order"].values.get("interval", (np.nan, np.nan))
        return low, high

    @property
    def rater_pvalue(self) -> float:
        """The p-value of the test of the raters; NaN without ``known``."""
        return self._checks["raters"].values.get("pvalue", np.nan)

    @property
    def trust(self) -> float:
        """The weight that measured rows or own answers left the raters, or NaN."""
        beside_own = self._checks["trust"].values.get("trust", np.nan)
        return self._checks["raters"].values.get("trust", beside_own)

    @property
    def first_stage_f(self) -> pd.Series:
        """Each endogenous regressor's effective F; empty but for `UncoupledIV`."""
        values = self._checks["instruments"].values
        return pd.Series(values.get("f"), values.get("names"), dtype=float)

    @property
    def error_rate_interval(self) -> tuple[float, float]:
        """A 95% interval for `error_rate`, from the data."""
        low, high = self._checks["answers"].values.get("interval", (np.nan, np.nan))
        return low, high

    @property
    def n_contradictions(self) -> int:
        """The number of pairs of rows that were given both orders."""
        return self._checks["answers"].values.get("contradictions", 0)

    @property
    def disclosure(self) -> float:
        """The share of people whom the data place within 10% of their own value."""
        return self._checks["disclosure"].values["share"]

    @property
    def epsilon(self) -> float:
        """The most that any person has spent; infinite unless all was randomised."""
        return self._record.account.epsilon or np.inf

    def disclosure_table(self, tolerance: float = 0.1, by: Any = None) -> pd.DataFrame:
        """Give the share of people whom the data place near their own value.

        No line stands for fewer than ten people: smaller domains are pooled as "other
        groups", and a study of under 100 rows has no tenths.

        Parameters
        ----------
        tolerance : float, default 0.1
            How near counts as placed, as a part of the person's value.
        by : str or array_like, optional
            A column of the data, or each row's domain, to add a line for each.

        Returns
        -------
        DataFrame
            Lines for everyone, for the most exposed tenth, for each decile of the
            target from the lowest, and for any domains. Columns are the number of
            ``rows``, their ``disclosure``, and the same ``by_features`` alone.
        """
        if options.number("tolerance", tolerance) < 0 or tolerance > _WIDEST:
            raise InputError(
                "tolerance is a part of a person's value, such as 0.1 for 10%, from 0 "
                f"to {_WIDEST}; got {tolerance!r}."
            )
        study = self._checks.study("disclosure_table")
        codes, names = read_breakdown(by, study.inputs.data, study.inputs.rows.ranked)
        cells = disclosure.cells(study, tolerance, codes, names)
        columns = ["group", "rows", "disclosure", "by_features"]
        return pd.DataFrame(cells, columns=columns).set_index("group")

    @property
    def table(self) -> pd.DataFrame:
        """Bias by coefficient: ``bias``, ``bias_in_se`` and ``bias_bound``.

        ``bias`` is this fit minus the latent fit, so it is zero for a latent fit by
        definition. It is NaN for TT's logistic link, whose coefficients have another
        scale. ``bias_bound`` needs no model; it is left out for that link and for
        `UncoupledGLM`, where it does not hold.

        With ``known`` both are zero, and there are also ``uncorrected`` (the method
        without the measured rows), ``measured_alone`` (those rows without the pairs),
        and their standard errors, whose names end in ``_se``.
        """
        bias, bound = self._checks["bias"].values, self._checks["bound"].values["bound"]
        raters = self._checks["raters"].values
        columns = {
            "bias": bias["bias"],
            "bias_in_se": bias["in_se"],
            "bias_bound": bound,
            "uncorrected": raters.get("uncorrected"),
            "uncorrected_se": raters.get("uncorrected_se"),
            "measured_alone": raters.get("alone"),
            "measured_alone_se": raters.get("alone_se"),
        }
        known = {name: np.array(c) for name, c in columns.items() if c is not None}
        return pd.DataFrame(known, index=self._record.design.names)

    @property
    def findings(self) -> list[Finding]:
        """What the analyst should know, warnings first. A clean study has none."""
        return self._checks.findings()

    def summary(self) -> Summary:
        """Report every check, with the bias of every coefficient.

        Returns
        -------
        Summary
        """
        return summary.of_diagnostics(self._record, self._checks)

    def __repr__(self) -> str:
        return (
            f"<Diagnostics of a {self._record.method} fit; see .summary() and "
            ".findings>"
        )
