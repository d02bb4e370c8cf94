"""Checks of a fit: each gives some numbers, and any findings."""

from collections.abc import Callable
from enum import Flag, auto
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


class Kind(Flag):
    """When a check is made, and when its finding is given."""

    PLAIN = 0
    #: Its finding is of a bias that a correction by measured rows removes.
    BIAS = auto()
    #: It is of the comparisons. Beside own answers, its finding matters only if the fit
    #: trusts the raters. With PAIRS, answers about anchors are of no use to it.
    RATERS = auto()
    PAIRS = auto()
    #: It needs the latent model, which for a large fit by RA may see a random part.
    LATENT = auto()
    #: It gives no finding that is a warning.
    QUIET = auto()
    #: It bears on a table as a whole.
    TABLE = auto()


_OF_STUDY, _OF_PAIRS = Kind.BIAS | Kind.TABLE, Kind.RATERS | Kind.PAIRS
#: In the order in which their warnings, and then their notes, are shown.
CHECKS: dict[str, tuple[Callable[[Study], Outcome], Kind]] = {
    "instruments": (instruments.check, Kind.PLAIN),
    "raters": (raters.check, Kind.QUIET),
    "own": (own.of_answers, _OF_STUDY),
    "trust": (own.of_raters, Kind.QUIET),
    "coarseness": (own.of_coarseness, _OF_STUDY),
    "bias": (bias.of_latent, Kind.BIAS | Kind.LATENT),
    "pairing": (pairing.check, _OF_STUDY | _OF_PAIRS),
    "answers": (answers.check, _OF_STUDY | Kind.RATERS | Kind.LATENT),
    "noise": (noise.check, _OF_STUDY | Kind.RATERS | Kind.LATENT),
    "order": (asking.of_order, Kind.QUIET | Kind.LATENT),
    "anchors": (asking.of_anchors, Kind.QUIET),
    "ties": (ties.check, _OF_STUDY | _OF_PAIRS),
    "support": (support.of_pairs, Kind.PLAIN),
    "dominance": (support.of_dominance, _OF_STUDY | _OF_PAIRS),
    "extremes": (target.of_extremes, Kind.PLAIN),
    "quantile": (quantile.check, Kind.PLAIN),
    "index": (index.check, Kind.QUIET | Kind.LATENT),
    "misfit": (misfit.check, _OF_STUDY | Kind.LATENT),
    "shape": (shape.check, Kind.QUIET),
    "spread": (spread.check, Kind.BIAS),
    "group_spread": (group_spread.check, Kind.BIAS | Kind.RATERS),
    "tails": (target.of_tails, Kind.BIAS),
    "target_size": (target.of_size, _OF_STUDY),
    "target_clusters": (target.of_clusters, _OF_STUDY),
    "disclosure": (disclosure.check, Kind.QUIET | Kind.LATENT),
    "line": (bias.of_line, Kind.QUIET),
    "bound": (bias.of_bound, Kind.QUIET),
    "concordance": (answers.of_concordance, Kind.QUIET | _OF_PAIRS),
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

    def _run(self, study: Study, name: str) -> Outcome:
        (check, kind), problem = CHECKS[name], study.problem
        pairs = problem.pairs if Kind.PAIRS in kind else problem.contrasts
        if Kind.RATERS in kind and not len(pairs):
            return Outcome()
        outcome = check((Kind.LATENT in kind and self._part) or study)
        corrected = Kind.BIAS in kind and problem.known is not None
        overruled = Kind.RATERS in kind and study.own_trust == 0
        return Outcome(outcome.values) if corrected or overruled else outcome

    def __getitem__(self, name: str) -> Outcome:
        if name not in self._done:
            with steps_of("diagnostics", self.progress):
                if self._study is None:
                    return Outcome(recorded=False)
                self._done[name] = self._run(self._study, name)
                tick()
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
        study, skipped = self.study("warnings"), Kind.QUIET
        found = []
        if not study.method.has_posterior:
            skipped |= Kind.LATENT
            found.append(bias.of_skewness(study))
        found += [
            self[k].finding for k, (_, kind) in CHECKS.items() if not kind & skipped
        ]
        return [f for f in found if f and f.severity == "warning"]

    def not_recorded(self) -> list[str]:
        return [name for name in CHECKS if not self[name].recorded]

    def __reduce__(self) -> tuple[type, tuple]:
        """Pickle no study, as it has each row's imputed target."""
        done = self._done if self._remake else self.recorded()
        return Checks, (None, done, self._remake, self.progress)
