"""What each row has said of its own value: the value, a bracket, or nothing."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from .._numerics.matrices import summing_matrix
from .._typing import Array
from .distribution import Distribution

#: A bracket that holds less of the target than this holds none of it.
EMPTY = 1e-11
#: Answers are coarse if over this share of them are one bracket.
_MOST_PEOPLE = 2 / 3


@dataclass(frozen=True)
class Bounds:
    """Each row's answer that lower <= y < upper. Equal ends are an exact value."""

    #: An open end is infinite.
    lower: Array = field(repr=False)
    upper: Array = field(repr=False)
    #: The chance that randomising put another bracket in place of the true one, and the
    #: number of brackets that it chose among.
    flips: Array
    n_brackets: Array

    @classmethod
    def as_told(cls, lower: Array, upper: Array) -> "Bounds":
        """Take answers that were not randomised, with NaN for an open end."""
        lower = np.where(np.isnan(lower), -np.inf, lower)
        upper = np.where(np.isnan(upper), np.inf, upper)
        return cls(lower, upper, np.zeros(len(lower)), np.full(len(lower), 2.0))

    def at(self, rows: Array | slice) -> "Bounds":
        return Bounds(*(getattr(self, part.name)[rows] for part in fields(self)))

    @cached_property
    def exact(self) -> Array:
        return self.lower == self.upper

    @cached_property
    def answered(self) -> Array:
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    @cached_property
    def bracketed(self) -> Array:
        """Mark the brackets, among which are the answers about one threshold."""
        return self.answered & ~self.exact

    @property
    def by_mistake(self) -> Array:
        """The chance of each row's answer, were its value in some other bracket."""
        return self.flips / (self.n_brackets - 1)

    @property
    def epsilon(self) -> float:
        """The most that any answer can show, as a log likelihood ratio."""
        told = self.at(self.answered)
        if not told.flips.all():
            return np.inf
        return float(np.log((1 - told.flips) / told.by_mistake).max())

    def likelihood(self, inside: Array) -> Array:
        """Return each answer's chance, from the parts of some ranges that it holds."""
        wrong = self.by_mistake[:, None]
        return wrong + (1 - self.flips[:, None] - wrong) * inside

    def n_exact_between(self, lower: Array, upper: Array) -> Array:
        values = np.sort(self.lower[self.exact])
        return np.diff(np.searchsorted(values, [lower, upper]), axis=0)[0]

    def atoms_in(self, target: Distribution) -> Array:
        """Return the first atom in each row's bounds, and the one after the last.

        Bounds that hold none, as an exact value's may not, take the nearest atom.
        """
        raw, under = target.raw, target.under
        atoms = np.searchsorted(raw, [self.lower, self.upper])
        empty = (np.diff(under[atoms], axis=0)[0] < EMPTY) & (self.flips == 0)
        nearest = np.searchsorted((raw[1:] + raw[:-1]) / 2, self.lower[empty])
        atoms[:, empty] = nearest, nearest + 1
        return atoms

    def nearest_to(self, values: Array) -> Array:
        """Move each row's value just far enough to lie within its bounds."""
        top = np.maximum(np.nextafter(self.upper, -np.inf), self.lower)
        return np.clip(values, self.lower, top)


@dataclass(frozen=True)
class EstimatedTarget:
    """How the rows move a target that was estimated, or shaped, by their own answers.

    The target is made of ranges, each with its share and a shape within it.
    """

    #: Each atom's range, and each row's influence on the ranges' shares.
    ranges: Array
    on_shares: Array
    #: The rows whose exact values are atoms, those atoms, and the mass that they bring.
    rows: Array
    atoms: Array = field(repr=False)
    mass: Array
    #: If a table gave the shares, the people behind it; infinite if it is exact.
    table_size: float | None = None

    def _shares(self, target: Distribution) -> Array:
        return np.bincount(self.ranges, target.mass, self.on_shares.shape[1])

    def redrawn(self, target: Distribution, rng: np.random.Generator) -> Distribution:
        """Draw the shapes by the Bayesian bootstrap, and the shares as lognormal."""
        shares, drawn = self._shares(target), target.redrawn(rng)
        of_table = np.diag(np.sqrt(shares / (self.table_size or np.inf)))
        errors = np.vstack([self.on_shares, of_table])
        errors /= np.maximum(shares, 1 / len(errors))
        shares *= np.exp(rng.standard_normal(len(errors)) @ errors)
        mass = drawn.mass * shares[self.ranges] / self._shares(drawn)[self.ranges]
        return replace(target, mass=mass / mass.sum())

    def effects(self, target: Distribution, of_atoms: Array) -> tuple[Array, Array]:
        """Turn derivatives in each atom's mass into the rows' and table's effects."""
        shares = self._shares(target)[:, None]
        totals = summing_matrix(self.ranges, len(shares)) @ (
            target.mass[:, None] * of_atoms
        )
        means = totals / (shares + 1e-300)
        of_rows, within = self.on_shares @ means, of_atoms - means[self.ranges]
        of_rows[self.rows] += self.mass[:, None] * within[self.atoms]
        sd = np.sqrt(shares / (self.table_size or np.inf))
        return of_rows, sd * (means - totals.sum(axis=0))


@dataclass(frozen=True)
class OwnAnswers:
    """The bounds, laid on the target's atoms."""

    bounds: Bounds
    #: See `Bounds.atoms_in`.
    atoms: Array = field(repr=False)
    #: The value of a row whose bounds leave it only one, and otherwise NaN: after the
    #: formula's left side, and before it.
    values: Array = field(repr=False)
    raw: Array = field(repr=False)
    #: Given if there was no target, or only a table.
    estimated: EstimatedTarget | None = None
    #: Whether the comparisons could be read as unbiased answers beside these.
    joinable: bool = True

    @classmethod
    def of(cls, bounds: Bounds, target: Distribution) -> "OwnAnswers":
        """The left side is yet to be applied to their `values`."""
        atoms = bounds.atoms_in(target)
        first = target.raw[np.minimum(atoms[0], len(target.raw) - 1)]
        nearest = bounds.nearest_to(first)
        is_fixed = (bounds.exact | (nearest != first)) & (bounds.flips == 0)
        raw = np.where(is_fixed, nearest, np.nan)
        return cls(bounds, atoms, raw, raw)

    @property
    def has_target(self) -> bool:
        return self.estimated is None or self.estimated.table_size is not None

    @cached_property
    def fixed(self) -> Array:
        """Mark the rows whose value is taken as known."""
        return ~np.isnan(self.raw)

    def ranks_in(self, target: Distribution) -> Array:
        """Return the ranks at which the rows' bounds start, and where they end."""
        return target.under[self.atoms]

    @cached_property
    def are_coarse(self) -> bool:
        """Whether most of those who answered gave one and the same wide bracket."""
        first, end = self.atoms[:, self.bounds.answered]
        counts = np.unique((first + 1j * end)[end > first + 1], return_counts=True)[1]
        return bool(np.any(counts > _MOST_PEOPLE * len(first)))

    @cached_property
    def ways(self) -> Array:
        """Mark, in columns, the refusals and the brackets given in place of a value.

        A bracket in which nobody gave a value is no such choice. It is the only way to
        answer there, as above a top code.
        """
        bounds = self.bounds
        chosen = bounds.bracketed & (
            bounds.n_exact_between(bounds.lower, bounds.upper) > 0
        )
        ways = np.column_stack([~bounds.answered, chosen]).astype(float)
        # With no target, nothing shows that those who withhold a value differ.
        return ways[:, (np.ptp(ways, axis=0) > 0) & self.has_target]
