"""The public description of the target's distribution."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..._checks import options
from ..._checks.messages import counted, few
from ..._data.distribution import Distribution
from ..._typing import Array
from ...exceptions import DroppedDataWarning, InputError, InputWarning, _warn
from ..columns import as_amounts, as_floats
from . import tables
from .cells import Cells
from .provenance import Provenance
from .sample import read_sample


class Marginal:
    """The distribution of the target, with no link to any row.

    Make one with `from_sample`, `from_brackets`, `from_quantiles` or
    `from_distribution`, and pass it as a model's ``target``. Its repr states the
    tail model, if it needs one.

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
            "Make a Marginal with Marginal.from_sample, from_brackets, from_quantiles "
            "or from_distribution."
        )

    @classmethod
    def _of(
        cls,
        cells: Cells,
        provenance: Provenance,
        points: tuple[Array, Array] | None = None,
        effective_n: float | None = None,
    ) -> "Marginal":
        """Assemble a marginal. `points` has the noise and ties of its first cells."""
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
            noise = np.where(outside * n > 0.25, mass / (effective_n or n), 0)
        if points is not None:
            noise[: len(points[0])], tied[: len(points[1])] = points
        self._distribution = Distribution(values, mass, noise, tied, values)
        return self

    @classmethod
    def from_sample(
        cls,
        values: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        top_code: float | None = None,
        mean: float | None = None,
    ) -> "Marginal":
        """Describe the target by a sample, which may be weighted or top-coded.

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

        Returns
        -------
        Marginal
        """
        self = cls._from_sample(values, weights, top_code, mean)
        if self._provenance.n_missing:
            dropped = counted(self._provenance.n_missing, "missing target value")
            _warn(f"Dropped {dropped}.", DroppedDataWarning)
        return self

    @classmethod
    def _from_sample(
        cls, values: Any, weights: Any = None, top_code: Any = None, mean: Any = None
    ) -> "Marginal":
        mean = _optional("mean", mean)
        top_code = _optional("top_code", top_code)
        if mean is not None and top_code is None:
            raise InputError(
                "mean= sets the tail above top_code=, so it needs top_code=. A sample "
                "that is not top-coded gives its own mean."
            )
        sample, weight, n_missing = read_sample(values, weights)
        mass: Array
        noise: Array
        if weights is None:
            distinct, count = np.unique(sample, return_counts=True)
            mass, noise = count / len(sample), count / len(sample) ** 2
        else:
            distinct, atom, count = np.unique(
                sample, return_inverse=True, return_counts=True
            )
            mass, noise = np.bincount(atom, weight), np.bincount(atom, weight**2)
        source = f"{'' if weights is None else 'weighted '}sample of {len(sample):,}"
        below = len(distinct)
        cells, tails = Cells.points(distinct, mass), []
        if top_code is not None:
            below = int(np.searchsorted(distinct, top_code))
            if below < 2 or below == len(distinct):
                raise InputError(
                    f"top_code={top_code!r} must have values at or above it, and two "
                    f"different ones below; the sample runs from {distinct[0]:g} to "
                    f"{float(distinct[-1])!r}."
                )
            body = Cells.points(distinct[:below], mass[:below])
            cells, tail = tables.fill_top(body, top_code, mean)
            source, tails = f"top-coded {source}", [tail]
        provenance = Provenance(
            source,
            len(sample),
            tuple(tails),
            known_mean=mean is not None,
            is_sample=True,
            weighted=weights is not None,
            n_missing=n_missing,
        )
        return cls._of(
            cells,
            provenance,
            points=(noise[:below], 1 - 1 / count[:below]),
            effective_n=mass[below:].sum() / noise[below:].sum() if tails else None,
        )

    @classmethod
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
            indexed by intervals or ordered categories is put in their order.
        mean : float, optional
            The published mean, which the result then has exactly. Without it an
            open end is a guess, and fits have the finding ``assumed-tail``.
        n : int, optional
            The sample size behind the table. Its sampling noise then enters the
            intervals. Without it the table counts as exact.

        Returns
        -------
        Marginal
        """
        if isinstance(counts, pd.Series) and _has_order(counts.index):
            counts = counts.sort_index()  # value_counts sorts by size.
        elif isinstance(counts, pd.Series) and _sorted_by_size(counts):
            _warn(
                f"counts looks sorted by size, and is used in that order: "
                f"{few(counts.index, 12)}. If that is not the order of the edges, "
                "reorder it with .reindex([...]); if it is, pass counts.to_numpy().",
                InputWarning,
            )
        bounds, amounts = as_floats(edges, "edges"), as_amounts(counts, "counts")
        if len(bounds) != len(amounts) + 1:
            raise InputError(
                f"There must be one more edge than counts; got {len(bounds)} edges and "
                f"{len(amounts)} counts. End an open top bracket with float('inf')."
            )
        if not (bounds[1:] > bounds[:-1]).all():
            raise InputError(f"edges must be increasing; got {few(bounds, 20)}.")
        if not amounts.any():
            raise InputError("counts are all zero; some bracket must hold people.")
        source = counted(len(amounts), "bracket")
        return cls._from_table(source, bounds, amounts / amounts.sum(), mean, n)

    @classmethod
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
            The sample size behind the table, as in `from_brackets`.

        Returns
        -------
        Marginal
        """
        if not isinstance(quantiles, Mapping | pd.Series) or len(quantiles) < 2:
            raise InputError(
                "quantiles must map at least two probabilities to values, such as "
                f"{{0.1: 14.0, 0.5: 33.0, 0.9: 71.0}}; got {quantiles!r:.60}."
            )
        keys, entries = zip(*quantiles.items(), strict=True)
        levels = as_floats(keys, "The keys of quantiles")
        order = np.argsort(levels)
        levels, values = levels[order], as_floats(entries, "quantiles")[order]
        if not (levels[0] >= 0 and levels[-1] <= 1 and (np.diff(levels) > 0).all()):
            raise InputError(
                "The keys of quantiles must be different probabilities from 0 to 1, "
                f"such as 0.9 for the 90th percentile; got {few(levels)}."
            )
        if not np.isfinite(values).all() or (np.diff(values) < 0).any():
            raise InputError(
                "quantiles must be finite, and not decrease as the probability "
                f"increases; got {few(values, 20)}."
            )
        edges, shares = np.r_[-np.inf, values, np.inf], np.diff(np.r_[0, levels, 1])
        source = f"{len(values)} quantiles"
        if values[0] == 0 and levels[0] > 0:
            edges[0], source = 0, f"{source}, none below 0"
        return cls._from_table(source, edges, shares, mean, n)

    @classmethod
    def _from_table(
        cls, source: str, edges: Array, shares: Array, mean: Any, n: Any
    ) -> "Marginal":
        n = None if n is None else options.whole("n", n, 2)
        cells, tails = tables.fill_brackets(edges, shares, _optional("mean", mean))
        source += ", exact" if n is None else f" of {n:,}"
        return cls._of(
            cells,
            Provenance(
                source, n, tuple(tails), mean is not None, brackets=(edges, shares)
            ),
        )

    @classmethod
    def from_distribution(cls, distribution: Any) -> "Marginal":
        """Describe the target by a known distribution, which counts as exact.

        Parameters
        ----------
        distribution : frozen scipy distribution
            Continuous or discrete, with a finite mean, such as
            ``scipy.stats.lognorm(0.6, scale=30)``.

        Returns
        -------
        Marginal
        """
        needs_shape = getattr(distribution, "numargs", 0)
        if needs_shape or not hasattr(distribution, "ppf"):
            raise InputError(
                "distribution must be a frozen scipy distribution, such as "
                f"scipy.stats.lognorm(0.6, scale=30); got {distribution!r:.60}."
            )
        name = getattr(getattr(distribution, "dist", distribution), "name", "given")
        cells = tables.fill_distribution(distribution)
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
        return np.interp(_points(x, "x"), values, shares, left=0, right=1)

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
        levels = _points(q, "q")
        if ((levels < 0) | (levels > 1)).any():
            raise InputError(f"q must be from 0 to 1; got {few(levels.ravel())}.")
        values, shares = self._cells.knots()
        return np.interp(levels - 1e-13, shares, values)

    def __repr__(self) -> str:
        origin = self._provenance
        lines = [f"Marginal: {origin.source}; mean {self.mean():,.6g}"]
        for tail in origin.tails:
            matched = origin.known_mean and tail is origin.tails[-1]
            basis = "matched to the mean" if matched else "assumed"
            lines.append(f"  tail of {tail.mass:.1%}: {tail.name}, {basis}")
        return "\n".join(lines)


class Target(NamedTuple):
    """A marginal as the rest of the package reads it."""

    distribution: Distribution
    provenance: Provenance
    #: The least and the greatest value that it holds or allows.
    ends: tuple[float, float]

    @classmethod
    def of(cls, marginal: Marginal) -> "Target":
        ends = float(marginal._cells.low.min()), float(marginal._cells.high.max())
        return cls(marginal._distribution, marginal._provenance, ends)

    def with_longer_tail(self, factor: float) -> Distribution | None:
        """Stretch a top tail whose length is a guess, if there is one."""
        origin, values = self.provenance, self.distribution.values
        edges = [tail.edge for tail in origin.tails if tail.side > 0]
        if origin.known_mean or not edges:
            return None
        values = values + (factor - 1) * np.maximum(values - edges[0], 0)
        return replace(self.distribution, values=values, raw=values)


def of_sample(values: Any) -> Marginal:
    """Read a plain sample, leaving its missing values for the caller to report."""
    return Marginal._from_sample(values)


def _has_order(index: pd.Index) -> bool:
    return isinstance(index, pd.IntervalIndex) or getattr(index, "ordered", False)


def _sorted_by_size(counts: pd.Series) -> bool:
    """Tell whether this looks like the value_counts of unordered labels."""
    in_order = counts.index.dtype.kind in "iuf" and counts.index.is_monotonic_increasing
    return len(counts) > 2 and counts.is_monotonic_decreasing and not in_order


def _points(value: Any, name: str) -> Array:
    try:
        return np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers; got {value!r:.60}.") from None


def _optional(name: str, value: Any) -> float | None:
    return None if value is None else options.number(name, value)
