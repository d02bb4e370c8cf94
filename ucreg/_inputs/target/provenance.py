"""Where a marginal came from."""

from dataclasses import dataclass, field

from ..._checks.notes import Note
from ..._typing import Array
from .cells import Tail


@dataclass(frozen=True)
class Provenance:
    #: A phrase such as "sample of 500".
    source: str
    #: The sample size behind it, or None if it counts as exact.
    n: int | None = None
    tails: tuple[Tail, ...] = ()
    known_mean: bool = False
    is_sample: bool = False
    #: A sample's survey weights, as they were given.
    weights: Array | None = field(default=None, repr=False)
    n_missing: int = 0
    #: Whether the user has given a sample's clusters, or its effective size.
    clustered: bool = False
    #: A table's edges, and the share of people in each bracket.
    brackets: tuple[Array, Array] | None = None
    #: The two ends of each closed range whose shape no own answer shows.
    filled: Array | None = None
    #: What was dropped or confirmed when it was made.
    notes: tuple[Note, ...] = ()

    @property
    def weighted(self) -> bool:
        return self.weights is not None

    @property
    def guessed_share(self) -> float:
        """The share of people in tails whose length no mean has fixed."""
        return 0.0 if self.known_mean else float(sum(t.mass for t in self.tails))

    @property
    def closed_bottom(self) -> bool:
        """Whether the lowest values are not those of a guessed tail."""
        return self.known_mean or all(tail.side > 0 for tail in self.tails)

    @property
    def tail_names(self) -> list[str]:
        """Name the tails; or count them, if they are those of many groups."""
        if len(self.tails) > 2:
            return [f"{len(self.tails)} open ends with guessed tails"]
        return [tail.name for tail in self.tails]

    def could_hold(self, *n_rows: int) -> bool:
        """Tell whether it is a sample with one value for each of so many rows."""
        sizes = {self.n, (self.n or 0) + self.n_missing}
        return self.is_sample and bool(sizes & set(n_rows))
