"""Whiten a design matrix, and check that its coefficients can be estimated."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import linalg

from .._checks.messages import counted, few
from .._numerics.chunks import table_type
from .._numerics.matrices import whitening
from .._typing import Array
from ..exceptions import InputError

#: A column with less than this part in a direction is there only by rounding.
_NO_PART = 1e-5


@dataclass(frozen=True)
class Basis:
    """The design as ``q @ r``, with q's columns orthonormal in mean square.

    Estimators work on q, so that they do not depend on the columns' units. A row
    that is ranked but not regressed on is zero in q, and so drops out of any equation.
    """

    q: Array
    r: Array
    #: The means of q's columns, if the rows that are regressed on were all there are.
    mean: Array
    #: Selects the rows that are regressed on.
    inside: Array | slice = field(default_factory=lambda: slice(None))

    @classmethod
    def of(cls, matrix: Array, names: list[str]) -> "Basis":
        """Factor a matrix, which is overwritten."""
        n_rows, n_columns = matrix.shape
        if not 0 < n_columns < n_rows:
            raise InputError(
                f"The design has {counted(n_columns, 'column')} for "
                f"{counted(n_rows, 'row')}; it needs more rows than columns."
            )
        # Centring first keeps the spread of a column with a huge mean exact.
        origin = np.median(matrix[:: max(n_rows // 1000, 1)], axis=0)
        chunks = np.split(matrix, range(2048, n_rows, 2048))
        shift, square = np.zeros(n_columns), np.zeros((n_columns, n_columns))
        for chunk in chunks:
            chunk -= origin
            shift += np.full(len(chunk), 1 / n_rows) @ chunk
            square += chunk.T @ chunk / n_rows
        spread = _root_of_covariance(square - np.outer(shift, shift), matrix, shift)
        r = np.linalg.qr(np.vstack([origin + shift, spread]))[1]
        r *= np.where(np.diag(r) < 0, -1, 1)[:, None]  # So that q is unique.
        _refuse_collinear(r, np.linalg.norm(spread, axis=0), names)
        inverse = np.linalg.inv(r)
        offset = origin @ inverse
        for chunk in chunks:
            np.add(chunk @ inverse, offset, out=chunk)
        return cls(matrix, r, offset + shift @ inverse)

    def among(self, regressed: Array) -> "Basis":
        """Put these rows where a mask of all the ranked rows says."""
        if regressed.all():
            return self
        q, scale = np.zeros((len(regressed), len(self.r))), np.sqrt(regressed.mean())
        q[regressed] = self.q / scale
        return Basis(q, self.r * scale, self.mean, regressed)

    @cached_property
    def regressed(self) -> Array:
        """Mark the rows that are regressed on."""
        mask = np.zeros(len(self.q), dtype=bool)
        mask[self.inside] = True
        return mask

    @property
    def n_rows(self) -> int:
        """The number of rows that are regressed on."""
        return int(self.regressed.sum())

    @cached_property
    def filled(self) -> Array:
        """Q as features: the other rows have each design column's lower median."""
        if self.regressed.all():
            return self.q
        medians = np.quantile(self.q[self.inside] @ self.r, 0.5, axis=0, method="lower")
        row = medians @ self._inverse
        return np.where(self.regressed[:, None], self.q, row)

    @property
    def has_constant(self) -> bool:
        """Whether some combination of the columns is constant."""
        return bool(self.mean @ self.mean > 1 - 1e-10)

    def slopes(self) -> Array:
        """Return the map from coefficients of q to how the fitted values vary."""
        rotation, covariance = whitening(self.q[self.inside])[1:]
        return rotation.T @ covariance

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.r)

    def to_params(self, coef: Array) -> Array:
        """Turn coefficients of q, one set in each row, into those of the design."""
        return coef @ self._inverse.T

    @property
    def _sd(self) -> Array:
        return np.linalg.norm(self.r - np.outer(self.mean, self.mean @ self.r), axis=0)

    def columns_in(self, directions: Array) -> Array:
        """Mark the design's columns that some directions of q, in columns, involve."""
        part = np.abs(self.to_params(directions.T)).max(axis=0) * self._sd
        return part > _NO_PART * part.max()

    def beyond(self, other: "Basis") -> Array:
        """Mark the design's columns that are no combination of another's."""
        left = (self.q - other.q @ (other.q.T @ self.q / len(self.q))) @ self.r
        rounding = 1e-13 * np.linalg.norm(self.r, axis=0)
        return np.sqrt(np.mean(left**2, axis=0)) > _NO_PART * self._sd + rounding

    @cached_property
    def standard(self) -> Array:
        """The design's columns in rows, centred and scaled; zeros if constant."""
        columns = self.r.T @ self.filled.T
        for column in columns:
            size = np.abs(column).max()
            column -= column.mean()
            sd = column.std()
            column[:] = (column / sd).round(7) if sd > 1e-13 * size else 0
        columns = columns.astype(table_type(len(self.q)), copy=False)
        columns.flags.writeable = False
        return columns

    @cached_property
    def varies(self) -> Array:
        """Mark the design's columns that are not constant."""
        return np.count_nonzero(self.standard, axis=1) > 0


def _root_of_covariance(covariance: Array, matrix: Array, mean: Array) -> Array:
    """Use the fast Cholesky route only where it loses no accuracy that matters."""
    sd = np.sqrt(np.diag(covariance))
    unit = np.where(sd > 0, sd, 1)
    correlation = covariance / np.outer(unit, unit) + np.diag(sd == 0)
    if np.linalg.eigvalsh(correlation)[0] > 1e-4:
        return np.linalg.cholesky(correlation).T * sd
    return np.asarray(np.linalg.qr(matrix - mean, mode="r")) / np.sqrt(len(matrix))


def _refuse_collinear(r: Array, sd: Array, names: list[str]) -> None:
    size = np.linalg.norm(r, axis=0)
    for j, name in enumerate(names):
        if size[j] == 0:
            raise InputError(
                f"The column {name!r} is zero in every row, so it is collinear with "
                "the rest. Leave it out, or merge the levels that make it."
            )
        weights = linalg.solve_triangular(r[:j, :j], r[:j, j]) if j else np.zeros(0)
        rounding = 1e-14 * (size[j] + np.abs(weights) @ size[:j])
        if abs(r[j, j]) <= max(1e-7 * sd[j], rounding):
            part = np.abs(weights) * np.where(sd > 0, sd, size)[:j]
            others = [names[k] for k in np.flatnonzero(part > 1e-6 * part.max())]
            raise InputError(
                f"The columns are collinear: {name!r} is a linear function of "
                f"{few(others, 10)}. Leave one of them out."
            )
