"""Checks of a fit: each gives some numbers, and any findings."""

from collections.abc import Callable

from ..exceptions import InputError
from . import (
    answers,
    bias,
    bound,
    concordance,
    disclosure,
    dominance,
    extremes,
    group_spread,
    index,
    line,
    misfit,
    noise,
    pairing,
    population,
    quantile,
    raters,
    shape,
    spread,
    support,
    tails,
    target_sample,
    ties,
)
from .study import Outcome, Study

#: In the order in which their findings are shown.
CHECKS: dict[str, Callable[[Study], Outcome]] = {
    "population": population.of_rows,
    "measured": population.of_measured,
    "raters": raters.check,
    "bias": bias.check,
    "pairing": pairing.check,
    "answers": answers.check,
    "noise": noise.check,
    "ties": ties.check,
    "support": support.check,
    "dominance": dominance.check,
    "extremes": extremes.check,
    "quantile": quantile.check,
    "index": index.check,
    "misfit": misfit.check,
    "shape": shape.check,
    "spread": spread.check,
    "group_spread": group_spread.check,
    "tails": tails.check,
    "target_size": target_sample.of_size,
    "target_clusters": target_sample.of_clusters,
    "disclosure": disclosure.check,
    "line": line.check,
    "bound": bound.check,
    "concordance": concordance.check,
}
#: Their findings are of biases that a correction by measured rows removes.
_CORRECTED = {
    "population",
    "target_size",
    "target_clusters",
    "bias",
    "pairing",
    "answers",
    "noise",
    "ties",
    "dominance",
    "misfit",
    "spread",
    "group_spread",
    "tails",
}


class Checks:
    """Runs each check once, when it is first asked for."""

    def __init__(
        self, study: Study | None, done: dict[str, Outcome] | None = None
    ) -> None:
        self._study, self._done = study, dict(done or {})

    def __getitem__(self, name: str) -> Outcome:
        if name not in self._done:
            if self._study is None:
                return Outcome(recorded=False)
            outcome = CHECKS[name](self._study)
            if self._study.problem.known is not None and name in _CORRECTED:
                outcome = Outcome(outcome.values)
            self._done[name] = outcome
        return self._done[name]

    def study(self, wanted_by: str) -> Study:
        if self._study is None:
            raise InputError(
                f"{wanted_by} needs each row's posterior, which a loaded or unpickled "
                "fit does not keep. Fit the model again."
            )
        return self._study

    def recorded(self) -> dict[str, Outcome]:
        """Run every check. A loaded fit has only those that its file holds."""
        outcomes = {name: self[name] for name in {**CHECKS, **self._done}}
        return {name: o for name, o in outcomes.items() if o.recorded}

    def not_recorded(self) -> list[str]:
        return [name for name in CHECKS if not self[name].recorded]

    def __reduce__(self) -> tuple[type, tuple[None, dict[str, Outcome]]]:
        """Pickle the outcomes alone: the study has each row's imputed target."""
        return Checks, (None, self.recorded())
