"""The rows whose target was measured."""

from dataclasses import dataclass, field

from .._typing import Array


@dataclass(frozen=True)
class Known:
    rows: Array
    #: After the formula's left side.
    values: Array = field(repr=False)
    #: The part of the population that each stands for: its survey weight over its
    #: chance of being measured. They sum to one.
    shares: Array
