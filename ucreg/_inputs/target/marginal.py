"""The public description of the target's distribution."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..._checks import options
from ..._checks.messages import counted, few
from ..._checks.notes import Note, keeps_notes
from ..._data.distribution import Distribution
from ..._typing import Array
from ...exceptions import InputError
from . import tables
from .brackets import read_brackets, read_quantiles
from .cells import Cells
from .distributions import fill_distribution
from .provenance import Provenance
from .published import read_table
from .sample import Drawn, Points, fill_sample
from .shares import fill_shares, read_shares
from .suspicions import size_of


def _with_notes(marginal: "Marginal", notes: list[Note]) -> "Marginal":
    """Keep with a marginal what was dropped or confirmed, for a fit's summary."""
    marginal._provenance = replace(marginal._provenance, notes=tuple(notes))
    return marginal


class Marginal:
    """The distribution of the target, with no link to any row.

    Make one with `from_sample`, `from_table`, `from_brackets`, `from_quantiles`,
    `from_shares` or `from_distribution`, and pass it as a model's ``target``. Its
    repr states the tail model, if it needs one.

    Examples
    --------
    >>> table = ucreg.Marginal.from_brackets(
    ...     [0, 20, 40, 80, float("inf")], [210, 420, 290, 80], mean=42.0, n=1000
    ... )
    >>> print(round(table.mean(), 1), table.cdf(40).round(2))
    42.0 0.63
    """

    _cells: Cells
    _distribution: Distribution
    _provenance: Provenance

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise InputError(
            "Make a Marginal with Marginal.from_sample, from_table, from_brackets, "
            "from_quantiles, from_shares or from_distribution."
        )

    @classmethod
    def _of(
        cls, cells: Cells, provenance: Provenance, points: Points | None = None
    ) -> "Marginal":
        """Assemble a marginal. A sample's first cells are its `points`."""
        self = object.__new__(cls)
        self._cells, self._provenance, n = cells, provenance, provenance.n
        values, atom = cells.mean, np.cumsum(np.r_[0, np.diff(cells.mean) > 0])
        if atom[-1] == 0:
            raise InputError(f"target is constant at {values[0]:g}; it must vary.")
        mass = np.bincount(atom, cells.mass / cells.mass.sum())
        first = np.r_[True, np.diff(atom) > 0]
        values, tied = values[first], (cells.low == cells.high)[first].astype(float)
        noise = np.zeros(len(mass))
        if n is not None and (points is None or provenance.tails):
            # Cells further out than n people reach would add variance, without limit
            # in a heavy tail, that no sample of this size has.
            outside = np.minimum(mass.cumsum(), mass[::-1].cumsum()[::-1])
            size = points and points.tail_size or n
            noise = np.where(outside * n > 0.25, mass / size, 0)
        if points is not None:
            noise[: len(points.noise)] = points.noise
            tied[: len(points.tied)] = points.tied
        design = points.design if points else None
        self._distribution = Distribution(values, mass, noise, tied, values, design)
        return self

    @classmethod
    @keeps_notes(_with_notes)
    def from_sample(
        cls,
        values: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        top_code: float | None = None,
        mean: float | None = None,
        groups: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        n: int | None = None,
    ) -> "Marginal":
        """Describe the target by a sample, which may be complex or top-coded.

        Parameters
        ----------
        values : array_like
            Target values, in any order. Missing ones are dropped and counted.
        weights : array_like, optional
            A survey weight for each value, on any scale.
        top_code : float, optional
            Values at or above this are known only to be at least this large. They
            are spread over a Pareto tail.
        mean : float, optional
            The mean before top-coding, which fixes the tail's length. Without it
            the tail is a guess, and fits have the finding ``assumed-tail``.
        groups, strata : array_like, optional
            Each value's cluster and stratum in the sample's own design. Without them
            the values count as independent.
        n : int, optional
            The size of a simple random sample that would be as precise: the sample's
            effective size, or the number of people behind a table of values.

        Returns
        -------
        Marginal
        """
        mean, top_code = _optional("mean", mean), _optional("top_code", top_code)
        if mean is not None and top_code is None:
            raise InputError(
                "mean= sets the tail above top_code=, so it needs top_code=. A sample "
                "that is not top-coded gives its own mean."
            )
        drawn = Drawn(weights, groups, strata, _size(n))
        return cls._of(*fill_sample(values, drawn, top_code, mean))

    @classmethod
    @keeps_notes(_with_notes)
    def from_brackets(
        cls,
        edges: ArrayLike,
        counts: ArrayLike,
        *,
        mean: float | None = None,
        n: int | None = None,
    ) -> "Marginal":
        """Describe the target by a table of brackets.

        Parameters
        ----------
        edges : array_like
            Increasing bracket edges, one more than `counts`. The first may be
            ``-inf`` and the last ``inf``; an open top gets a Pareto tail.
        counts : array_like
            People in each bracket: counts, shares or population totals. A Series
            indexed by intervals, labels of brackets or ordered categories is put in
            their order.
        mean : float, optional
            The published mean, which the result then has exactly. Every bracket takes
            a part of any gap, as far as its own mean is uncertain. Without it an open
            end is a guess, and fits have the finding ``assumed-tail``.
        n : int, optional
            The sample size behind the table, whose sampling noise enters the
            intervals. By default it is the total of counts that are whole numbers.
            Shares and percentages count as exact without it.

        Returns
        -------
        Marginal
        """
        n = _size(n)
        return cls._from_counts(*read_brackets(edges, counts, n), mean, n)

    @classmethod
    @keeps_notes(_with_notes)
    def from_table(
        cls,
        counts: pd.Series,
        *,
        mean: float | None = None,
        n: int | None = None,
        cumulative: bool = False,
    ) -> "Marginal":
        """Describe the target by a published table, reading its row labels.

        Parameters
        ----------
        counts : Series
            People in each bracket, in any order, labelled by intervals or by text
            such as ``"Under $10,000"``, ``"10k-19k"``, ``"20 to under 30"`` and
            ``"$200,000 or more"``. Totals are only checked, and rows such as
            ``"Not stated"`` are dropped with a warning. A bottom bracket "under" a
            positive number starts at 0. A label with two readings is an error.
        mean : float, optional
            The published mean, as in `from_brackets`.
        n : int, optional
            The sample size behind the table, as in `from_brackets`.
        cumulative : bool, default False
            Whether each row also counts all those below it, or all those above it.

        Returns
        -------
        Marginal

        Examples
        --------
        >>> counts = pd.Series({"$40k or more": 25, "Under $20k": 30, "$20k-$39k": 45})
        >>> print(ucreg.Marginal.from_table(counts).cdf(40_000).round(2))
        0.75
        """
        n, cumulative = _size(n), options.flag("cumulative", cumulative)
        return cls._from_counts(*read_table(counts, cumulative, n), mean, n)

    @classmethod
    def _from_counts(
        cls, edges: Array, counts: Array, mean: Any, n: int | None
    ) -> "Marginal":
        if not counts.any():
            raise InputError("counts are all zero; some bracket must hold people.")
        shares, n = counts / counts.sum(), n or size_of(counts)
        if mean is None:  # A mean shows more directly whether the top can be closed.
            tables.check_closed_top(edges, shares, n)
        return cls._from_table(edges, shares, mean, n)

    @classmethod
    @keeps_notes(_with_notes)
    def from_quantiles(
        cls,
        quantiles: Mapping[float, float] | pd.Series,
        *,
        mean: float | None = None,
        n: int | None = None,
    ) -> "Marginal":
        """Describe the target by published quantiles.

        Parameters
        ----------
        quantiles : dict or Series
            Values by probability, such as ``{0.1: 14.0, 0.5: 33.0, 0.9: 71.0}``.
            The keys 0 and 1 give the minimum and maximum. An end without one gets
            a tail model, Pareto at the top. A lowest quantile of exactly 0 is taken
            as the minimum.
        mean : float, optional
            The published mean, as in `from_brackets`.
        n : int, optional
            The sample size behind the table. Without it the table counts as exact.

        Returns
        -------
        Marginal
        """
        edges, shares, source = read_quantiles(quantiles)
        return cls._from_table(edges, shares, mean, _size(n), source)

    @classmethod
    def _from_table(
        cls, edges: Array, shares: Array, mean: Any, n: int | None, source: str = ""
    ) -> "Marginal":
        """Fill in a table whose edges and shares have been checked."""
        cells, tails = tables.fill_brackets(edges, shares, _optional("mean", mean), n)
        source = (source or counted(len(shares), "bracket")) + _behind(n)
        origin = Provenance(
            source, n, tuple(tails), mean is not None, brackets=(edges, shares)
        )
        return cls._of(cells, origin)

    @classmethod
    @keeps_notes(_with_notes)
    def from_shares(
        cls, shares: ArrayLike, *, mean: float, n: int | None = None
    ) -> "Marginal":
        """Describe the target by the shares or means of equal classes, such as deciles.

        The result has each class's mean exactly. The top three classes set the shape of
        the richest, which ends in a Pareto tail.

        Parameters
        ----------
        shares : array_like
            For three or more classes of equal size, poorest first: each one's share
            of the total, as a fraction or a percentage, or its mean.
        mean : float
            The mean of everyone, which sets the scale.
        n : int, optional
            The sample size behind the table. Without it the table counts as exact.

        Returns
        -------
        Marginal

        Examples
        --------
        >>> fifths = ucreg.Marginal.from_shares([7, 12, 17, 23, 41], mean=30_000)
        >>> print(round(fifths.mean()))
        30000
        """
        n, means = _size(n), read_shares(shares, options.number("mean", mean))
        cells, tails = fill_shares(means)
        source = f"{len(means)} class means{_behind(n)}"
        return cls._of(cells, Provenance(source, n, tuple(tails), known_mean=True))

    @classmethod
    def from_distribution(cls, distribution: Any) -> "Marginal":
        """Describe the target by a known distribution, which counts as exact.

        Parameters
        ----------
        distribution : scipy distribution
            Continuous or discrete, with a finite mean, such as
            ``scipy.stats.lognorm(0.6, scale=30)`` or ``scipy.stats.Normal(mu=5)``.

        Returns
        -------
        Marginal
        """
        cells, name = fill_distribution(distribution)
        return cls._of(cells, Provenance(f"{name} distribution"))

    def mean(self) -> float:
        """Give the mean.

        Returns
        -------
        float
        """
        return self._distribution.mean

    def cdf(self, x: ArrayLike) -> Any:
        """Give the share of people at or below each value.

        Parameters
        ----------
        x : array_like
            Values of the target.

        Returns
        -------
        float or ndarray
        """
        values, shares = self._cells.knots()
        return np.interp(np.asarray(x, dtype=float), values, shares, left=0, right=1)

    def ppf(self, q: ArrayLike) -> Any:
        """Give quantiles.

        Parameters
        ----------
        q : array_like
            Probabilities from 0 to 1.

        Returns
        -------
        float or ndarray
        """
        levels = np.asarray(q, dtype=float)
        if ((levels < 0) | (levels > 1)).any():
            raise InputError(f"q must be from 0 to 1; got {few(levels.ravel())}.")
        values, shares = self._cells.knots()
        return np.interp(levels - 1e-13, shares, values)

    def __repr__(self) -> str:
        origin = self._provenance
        lines = [f"Marginal: {origin.source}; mean {self.mean():,.6g}"]
        basis = "matched to the mean" if origin.known_mean else "assumed"
        for tail in origin.tails:
            lines.append(f"  tail of {tail.mass:.1%}: {tail.name}, {basis}")
        return "\n".join(lines)


def _size(n: Any) -> int | None:
    return None if n is None else options.whole("n", n, 2)


def _behind(n: int | None) -> str:
    return ", exact" if n is None else f" of {n:,} people in all"


def _optional(name: str, value: Any) -> float | None:
    return None if value is None else options.number(name, value)
