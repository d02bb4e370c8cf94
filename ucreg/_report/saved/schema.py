"""What the newest format holds: an object for each of our records, with its fields.

If a field is renamed, say so in its part's `keys`, and the format stays as it is. Any
other change needs a migration. A kept file of each version pins its keys.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ..._data.account import Account
from ..._diagnostics.study import Finding, Outcome
from ..._equations.curves import Curves
from ..._equations.response import MeanModel, Response
from ..._variance.uncertainty import Uncertainty
from ..record import IndexTerms, Record
from .design import DesignKind


class Kind(Protocol):
    def dump(self, value: Any) -> Any: ...

    def load(self, saved: Any) -> Any: ...


@dataclass(frozen=True)
class ByName:
    """An object with any keys, whose values are all of one kind."""

    kind: Kind

    def dump(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.kind.dump(value) for name, value in values.items()}

    def load(self, saved: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.kind.load(value) for name, value in saved.items()}


@dataclass(frozen=True)
class Part:
    """An object that stands for one of our records."""

    build: Callable[..., Any]
    #: The kinds of the fields that are no plain values. Any field may be null.
    kinds: dict[str, Kind] = field(default_factory=dict)
    #: The file's key for a field, where the names differ; None if it is not saved.
    keys: dict[str, str | None] = field(default_factory=dict)

    def _fields(self) -> dict[str, str]:
        names = inspect.signature(self.build).parameters
        return {key: name for name in names if (key := self.keys.get(name, name))}

    def dump(self, record: Any) -> dict[str, Any]:
        saved = {}
        for key, name in self._fields().items():
            value, kind = getattr(record, name), self.kinds.get(name)
            saved[key] = kind.dump(value) if kind and value is not None else value
        return saved

    def load(self, saved: Mapping[str, Any]) -> Any:
        values = {}
        for key, name in self._fields().items():
            value, kind = saved[key], self.kinds.get(name)
            values[name] = kind.load(value) if kind and value is not None else value
        return self.build(**values)


class Contents(NamedTuple):
    record: Record
    mean_model: MeanModel | None
    outcomes: dict[str, Outcome]


_FIT = Part(
    Record,
    {
        "account": Part(Account, keys={"n_clusters": "n_groups"}),
        "design": DesignKind(),
        "uncertainty": Part(Uncertainty),
        "response": Part(Response),
        "index": Part(IndexTerms, {"design": DesignKind()}),
    },
)
_MEAN_MODEL = Part(MeanModel, {"curve": Part(Response), "curves": Part(Curves)})
_OUTCOME = Part(Outcome, {"finding": Part(Finding)}, {"recorded": None})
FILE = Part(
    Contents,
    {"record": _FIT, "mean_model": _MEAN_MODEL, "outcomes": ByName(_OUTCOME)},
    {"record": "fit", "outcomes": "diagnostics"},
)
