"""What a formula has learnt, as plain values that become code only on first use."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import patsy

from ...exceptions import SavedFileError
from . import patsy_state, portable
from .probe import Probe


@dataclass
class Recipe:
    state: dict[str, Any]
    #: The functions and constants that the formula uses, described.
    scope: dict[str, Any]
    probe: Probe | None
    #: Whether it was read from a file, and so is checked before it is used.
    from_file: bool = False
    #: Why its code must not run, if it must not.
    forbidden: str = ""

    @classmethod
    def of(
        cls, info: patsy.DesignInfo, namespace: dict[str, Any], probe: Probe | None
    ) -> "Recipe":
        recipe = cls(patsy_state.dump(info), portable.describe(namespace), probe)
        vars(recipe)["info"] = info
        return recipe

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out patsy's objects, which cannot be pickled."""
        return Recipe, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def terms(self) -> dict[str, slice]:
        terms = self.state["terms"]
        widths = (sum(part["width"] for part in term["parts"]) for term in terms)
        spans = pairwise(accumulate(widths, initial=0))
        return {
            ":".join(term["factors"]) or "Intercept": slice(*span)
            for term, span in zip(terms, spans, strict=True)
        }

    @cached_property
    def info(self) -> patsy.DesignInfo:
        if self.forbidden:
            raise SavedFileError(self.forbidden)
        if not self.from_file:
            return patsy_state.load(self.state, portable.make(self.scope))
        try:
            info = patsy_state.load(self.state, portable.make(self.scope))
            holds = self.probe is None or self.probe.holds(info)
        except Exception as error:  # Whatever is wrong inside, the file is at fault.
            raise SavedFileError(
                f"The saved formula is damaged or cannot be rebuilt here: {error!r}."
            ) from error
        if not holds:
            raise SavedFileError(
                "The saved formula no longer gives the columns that it gave when "
                "saved, so it cannot predict. Restore the file, or fit the model again."
            )
        return info
