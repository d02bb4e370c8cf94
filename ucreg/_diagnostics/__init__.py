"""Checks of a fit: each gives some numbers, and any findings."""

from collections.abc import Callable
from functools import cached_property

from .._checks.progress import steps_of, tick
from ..exceptions import InputError
from . import (
    answers,
    asking,
    bias,
    disclosure,
    group_spread,
    index,
    instruments,
    misfit,
    noise,
    own,
    pairing,
    quantile,
    raters,
    shape,
    spread,
    support,
    target,
    ties,
)
from .part import part_of
from .study import Finding, Outcome, Study

#: In the order in which their warnings, and then their notes, are shown.
CHECKS: dict[str, Callable[[Study], Outcome]] = {
    "instruments": instruments.check,
    "raters": raters.check,
    "own": own.of_answers,
    "trust": own.of_raters,
    "coarseness": own.of_coarseness,
    "bias": bias.of_latent,
    "pairing": pairing.check,
    "answers": answers.check,
    "noise": noise.check,
    "order": asking.of_order,
    "anchors": asking.of_anchors,
    "ties": ties.check,
    "support": support.of_pairs,
    "dominance": support.of_dominance,
    "extremes": target.of_extremes,
    "quantile": quantile.check,
    "index": index.check,
    "misfit": misfit.check,
    "shape": shape.check,
    "spread": spread.check,
    "group_spread": group_spread.check,
    "tails": target.of_tails,
    "target_size": target.of_size,
    "target_clusters": target.of_clusters,
    "disclosure": disclosure.check,
    "line": bias.of_line,
    "bound": bias.of_bound,
    "concordance": answers.of_concordance,
}
#: Their findings are of biases that a correction by measured rows removes.
_CORRECTED = {
    "own",
    "coarseness",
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
#: They are of the comparisons. Beside own answers, their findings matter only if the
#: fit trusts the raters.
_OF_PAIRS = {
    "pairing",
    "answers",
    "noise",
    "ties",
    "dominance",
    "group_spread",
    "concordance",
}
#: They need the latent model, which for a large fit by RA may see only a random part.
_OF_A_PART = {"bias", "answers", "noise", "order", "index", "misfit", "disclosure"}
#: They give no finding that is a warning.
_NEVER_WARN = {
    "raters",
    "trust",
    "order",
    "anchors",
    "index",
    "shape",
    "disclosure",
    "line",
    "bound",
    "concordance",
}


class Checks:
    """Runs each check once, when it is first asked for."""

    def __init__(
        self,
        study: Study | None,
        done: dict[str, Outcome] | None = None,
        remake: Callable[[], Study] | None = None,
        progress: bool | None = None,
    ) -> None:
        """`remake` fits the study again. It is given if that is cheap."""
        self._given, self._done, self._remake = study, dict(done or {}), remake
        #: The fit's own option, which also holds for all that is worked out later.
        self.progress = progress

    @cached_property
    def _study(self) -> Study | None:
        return self._given or (self._remake and self._remake())

    @cached_property
    def _part(self) -> Study | None:
        return self._study and part_of(self._study)

    def _has_pairs(self, name: str) -> bool:
        """Answers about anchors serve only the checks of the raters' errors."""
        assert self._study is not None
        problem = self._study.problem
        return (
            len(problem.all_pairs if name in ("answers", "noise") else problem.pairs)
            > 0
        )

    def __getitem__(self, name: str) -> Outcome:
        if name not in self._done:
            with steps_of("diagnostics", self.progress):
                if self._study is None:
                    return Outcome(recorded=False)
                if name in _OF_PAIRS and not self._has_pairs(name):
                    return Outcome()
                part = self._part if name in _OF_A_PART else None
                outcome = CHECKS[name](part or self._study)
                tick()
            corrected = self._study.problem.known is not None and name in _CORRECTED
            if corrected or (name in _OF_PAIRS and self._study.own_trust == 0):
                outcome = Outcome(outcome.values)
            self._done[name] = outcome
        return self._done[name]

    def study(self, wanted_by: str) -> Study:
        if self._given is None:
            raise InputError(
                f"{wanted_by} needs each row's posterior, which a loaded or unpickled "
                "fit does not keep. Fit the model again."
            )
        return self._given

    def recorded(self) -> dict[str, Outcome]:
        """Run every check. A loaded fit has only those that its file holds."""
        with steps_of("diagnostics", self.progress):
            outcomes = {name: self[name] for name in {**CHECKS, **self._done}}
        return {name: o for name, o in outcomes.items() if o.recorded}

    def findings(self) -> list[Finding]:
        found = [o.finding for o in self.recorded().values() if o.finding]
        return sorted(found, key=lambda finding: finding.severity != "warning")

    def warnings(self) -> list[Finding]:
        """Give the findings that are warnings. RA and TT make no second fit for it."""
        study, skipped = self.study("warnings"), _NEVER_WARN
        found = []
        if not study.method.has_posterior:
            skipped = skipped | _OF_A_PART
            found.append(bias.of_skewness(study))
        found += [self[name].finding for name in CHECKS if name not in skipped]
        return [f for f in found if f and f.severity == "warning"]

    def not_recorded(self) -> list[str]:
        return [name for name in CHECKS if not self[name].recorded]

    def __reduce__(self) -> tuple[type, tuple]:
        """Pickle no study, as it has each row's imputed target."""
        done = self._done if self._remake else self.recorded()
        return Checks, (None, done, self._remake, self.progress)
