"""What the newest format holds: every key, and the kind of its value.

The keys are the file's own. If one of our fields is renamed, say so in its part's
`fields`, and the format stays as it is. Any other change needs a migration.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._data.account import Account
from ..._diagnostics.study import Finding, Outcome
from ..._equations.curves import Curves
from ..._equations.response import MeanModel, Response
from ..._variance.uncertainty import Uncertainty
from ..record import IndexTerms, Record
from . import design


class Kind(Protocol):
    def dump(self, value: Any) -> Any: ...

    def load(self, saved: Any) -> Any: ...


@dataclass(frozen=True)
class Plain:
    """A value that the codec writes as it is."""

    types: Any

    def dump(self, value: Any) -> Any:
        return value

    def load(self, saved: Any) -> Any:
        if not isinstance(saved, self.types):
            raise TypeError(f"{saved!r:.40} is of the wrong kind")
        return saved


@dataclass(frozen=True)
class OrNull:
    kind: Kind

    def dump(self, value: Any) -> Any:
        return None if value is None else self.kind.dump(value)

    def load(self, saved: Any) -> Any:
        return None if saved is None else self.kind.load(saved)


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
    """An object with fixed keys, which stands for one of our records."""

    build: Callable[..., Any]
    keys: dict[str, Kind]
    #: Our field for a key, where the names differ.
    fields: dict[str, str] = field(default_factory=dict)

    def dump(self, record: Any) -> dict[str, Any]:
        return {
            key: kind.dump(getattr(record, self.fields.get(key, key)))
            for key, kind in self.keys.items()
        }

    def load(self, saved: Mapping[str, Any]) -> Any:
        values = {
            self.fields.get(key, key): kind.load(saved[key])
            for key, kind in self.keys.items()
        }
        return self.build(**values)


class Contents(NamedTuple):
    record: Record
    mean_model: MeanModel | None
    outcomes: dict[str, Outcome]


TEXT, FLAG, WHOLE, NUMBER = Plain(str), Plain(bool), Plain(int), Plain(int | float)
LIST, ARRAY = Plain(list), Plain(np.ndarray)

DESIGN = design.DesignKind()
RESPONSE = Part(
    Response, {"kind": TEXT, "table": OrNull(ARRAY), "noise": NUMBER, "offset": NUMBER}
)
ACCOUNT = Part(
    Account,
    {
        "endog_name": TEXT,
        "formula": OrNull(TEXT),
        "family": TEXT,
        "n_rows": WHOLE,
        "n_ranked": WHOLE,
        "n_pairs": WHOLE,
        "n_ties": WHOLE,
        "ties_marked": FLAG,
        "n_target": OrNull(WHOLE),
        "target_source": TEXT,
        "n_groups": OrNull(WHOLE),
        "sampling": TEXT,
        "design_df": OrNull(WHOLE),
        "weighted": FLAG,
        "same_units": FLAG,
        "dropped": LIST,
        "tails": LIST,
        "guessed_share": NUMBER,
        "n_lists": WHOLE,
        "n_known": WHOLE,
        "groups": TEXT,
        "absorbed": TEXT,
        "hints": LIST,
        "n_chosen": WHOLE,
        "offsets": ByName(TEXT),
        "tau": OrNull(NUMBER),
        "increasing": FLAG,
        "left_side": TEXT,
        "by_row": FLAG,
        "epsilon": OrNull(NUMBER),
    },
    fields={"n_groups": "n_clusters"},
)
UNCERTAINTY = Part(
    Uncertainty,
    {
        "cov_type": TEXT,
        "root": OrNull(ARRAY),
        "draws": OrNull(ARRAY),
        "df": OrNull(WHOLE),
        "noise_ratio": NUMBER,
        "default_interval": TEXT,
        "n_failed": WHOLE,
    },
)
INDEX = Part(IndexTerms, {"formula": TEXT, "design": DESIGN, "scaling": ARRAY})
FIT = Part(
    Record,
    {
        "model_name": TEXT,
        "method": TEXT,
        "title": TEXT,
        "covers": TEXT,
        "settings": TEXT,
        "engine": OrNull(TEXT),
        "scale": OrNull(TEXT),
        "converged": FLAG,
        "df_model": WHOLE,
        "account": ACCOUNT,
        "design": DESIGN,
        "params": ARRAY,
        "uncertainty": UNCERTAINTY,
        "response": RESPONSE,
        "index": OrNull(INDEX),
    },
)
CURVES = Part(
    Curves,
    {
        "columns": ARRAY,
        "knots": LIST,
        "n_cosines": ARRAY,
        "n_interacting": WHOLE,
        "mixing": ARRAY,
    },
)
MEAN_MODEL = Part(
    MeanModel,
    {
        "coef": ARRAY,
        "offset": NUMBER,
        "curve": RESPONSE,
        "shift": OrNull(ARRAY),
        "curves": OrNull(CURVES),
        "spread": OrNull(ARRAY),
        "noise": OrNull(ARRAY),
    },
)
FINDING = Part(Finding, {"code": TEXT, "message": TEXT, "severity": TEXT})
OUTCOME = Part(Outcome, {"values": Plain(dict), "finding": OrNull(FINDING)})
FILE = Part(
    Contents,
    {"fit": FIT, "mean_model": OrNull(MEAN_MODEL), "diagnostics": ByName(OUTCOME)},
    fields={"fit": "record", "diagnostics": "outcomes"},
)
