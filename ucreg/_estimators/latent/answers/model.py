"""The chance of an answer given the latent values.

A rater sees p = z + s u, with u standard normal and drawn once for each row of each
list, and reports the order of the p. A ranked list is just that order. An answer about
a pair can also be reversed: by slips (see `votes`), or by a shared mistake at rate a.
With c the chance of just one of these,

    P(i is called higher than j | p) = c + (1 - 2 c) [p_i > p_j].

Where the answers have more ties than the target, a tie means "about the same": a gap in
p of less than a *margin* t, as in TrueSkill's draws. An order then needs a gap over t.
Some answers are also *stray* ties, which say nothing, as "don't know" does.

On a target with many ties, `perception` says what is seen. Those who look equal are
called tied at one rate and others at another, and otherwise equals are ordered at
random.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ...._data.lists import Chains, Graphs, Lists
from ...._data.pairs import Pairs
from ...._data.problem import Problem
from ...._numerics.normal import density
from ...._typing import Array
from .evidence import Sums
from .votes import Votes, either

#: No answer about a pair is certain: contradictory ones would otherwise overflow.
LEAST_RATE = 1e-4
#: A ranked list has no slips. This only keeps its messages' logarithms finite.
_LEAST_CHANCE = 1e-40
#: With fewer ties than this part of those that the target implies, some are hidden.
_ALL_MARKED = 0.8
#: Beyond this many standard deviations the normal density underflows.
_FARTHEST = 30
#: A truncated normal's variance is accurate this many standard deviations out.
_FARTHEST_TRUNCATION = 1e3
#: The search starts by doubting that all equals, and only equals, are called tied.
_FIRST_MARKED, _FIRST_STRAY = 0.95, 0.02
#: Imaginary untied answers between unequals, so that a few ties cannot all be strays.
_PRIOR_UNTIED = 10
#: With more stray ties than this, no answer would order anything.
_MOST_STRAY = 0.9


class Tilted(NamedTuple):
    """A normal gap times an answer's likelihood, with Z the product's integral."""

    #: d log Z / d mean. The tilted mean is ``mean + variance * slope``.
    slope: Array
    #: The share of the variance that the answer removes; negative if it surprises.
    narrowing: Array
    #: The posterior chance that the answer was reversed.
    wrong: Array
    #: d log Z / d margin, and the posterior chance that the answer is a stray tie.
    of_margin: Array
    stray: Array

    def put(self, at: Array, other: "Tilted") -> None:
        """Overwrite some answers' entries."""
        for part, new in zip(self, other, strict=True):
            part[at] = new


class Likelihood(NamedTuple):
    """An answer's chance if its first row looks above, below or equal."""

    above: Array
    below: Array
    equal: Array

    def reversed(self) -> "Likelihood":
        return Likelihood(self.below, self.above, self.equal)


class Tally(NamedTuple):
    """Answers about pairs: of rows, or else of the `looks` in some lists."""

    pairs: Pairs
    #: Each pair's chance that slips reversed its majority, and that of one answer.
    outvoted: Array
    slips: float
    looks: Graphs | None = None
    #: Whether their ties mean "about the same".
    has_margin: bool = False


class Parameters(NamedTuple):
    #: The rate a of reversed answers, apart from the slips that `votes` has measured.
    rate: float = LEAST_RATE
    #: s^2 / (1 + s^2), with s in the engine's own unit.
    noise: float = 0.0
    #: On a tied target, how much of z within a level a rater sees: see `perception`.
    detail: float = 0.0
    #: v / (1 + v), for the variance v of group effects. It blurs answers across groups
    #: as noise does, so it is estimated along with the rest.
    between: float = 0.0
    #: The margin t, in the engine's own unit.
    margin: float = 0.0


def _within(
    mean: Array, sd: Array, margin: float, floor: Array | float, flipped: Array
) -> Tilted:
    """Tilt a normal gap by the likelihood ``floor + [|gap| < margin]``."""
    near = np.maximum((margin - np.abs(mean)) / sd, -_FARTHEST)
    far = near - 2 * margin / sd
    total = floor + special.ndtr(near) - special.ndtr(far)
    at_near, at_far = density(near) / total, density(far) / total
    narrowing = (at_near - at_far) ** 2 + near * at_near - far * at_far
    stray = floor / total
    # A slip would have made it an order, so a true tie counts against their rate.
    wrong = flipped * (1 - 2 * (1 - flipped) * (1 - stray) / (1 - 2 * flipped))
    slope = np.sign(mean) * (at_far - at_near) / sd
    return Tilted(slope, narrowing, wrong, (at_near + at_far) / sd, stray)


@dataclass(frozen=True)
class AnswerModel:
    """The answers, with the current values of the parameters that explain them."""

    tallies: list[Tally]
    chains: Chains | None
    #: What repeated answers about single pairs show.
    votes: Votes
    #: Whether raters may see with noise. If not, every answer stands by itself.
    noisy: bool
    #: The chance that a tie is reported between equals, and between unequals.
    marked: float
    stray: float
    hides_ties: bool
    #: The share of all answers that can slip, as they are in no ranked list.
    can_slip: float
    #: The share of answers that are ties beyond the target's, if that is evident; and
    #: whether lists have such ties. Raters may have had to order lists strictly.
    excess_ties: float
    lists_have_margin: bool
    #: Whether any answer has a known chance of having been flipped.
    randomised: bool
    parameters: Parameters = Parameters()

    @classmethod
    def of(
        cls, problem: Problem, error_rate: float | None, noisy: bool
    ) -> "AnswerModel":
        """Measure what needs no fit. An `error_rate` that is given caps the slips."""
        lists = problem.lists if noisy and problem.lists else Lists(problem.pairs)
        implied, tallies = problem.target.tie_share, []
        votes, excess = Votes(0.0, 0.0), problem.excess_ties
        in_lists = bool(excess) and lists.have_ties
        if (singles := lists.singles) is not None:
            votes = Votes.of(singles, implied, error_rate)
            has_margin = bool(excess and singles.ties.any())
            tallies.append(
                Tally(singles, votes.outvoted(singles), votes.slips, None, has_margin)
            )
        if lists.graphs is not None:
            pairs = lists.graphs.pairs
            outvoted = Votes(0.0, 0.0).outvoted(pairs)
            tallies.append(Tally(pairs, outvoted, 0.0, lists.graphs, in_lists))
        can_slip = sum(t.pairs.count.sum() for t in tallies) / problem.pairs.count.sum()
        observed = float(problem.at_random.pairs.tie_shares.mean())
        marked = np.clip(observed / max(implied, LEAST_RATE), LEAST_RATE, _FIRST_MARKED)
        stray = _FIRST_STRAY * observed + LEAST_RATE
        chains = lists.chains
        if chains is not None and chains.tied.any():
            chains = chains.with_ties_by(problem.row_keys)
        return cls(
            tallies,
            chains,
            votes,
            noisy,
            float(marked),
            stray,
            bool(marked < _ALL_MARKED),
            float(can_slip),
            excess,
            in_lists,
            bool(problem.pairs.flips.any()),
        )

    def without_ties(self, keys: Array) -> "AnswerModel":
        """Order equals by their rows' pseudo-random `keys`, as their z would be."""
        tallies, chains = [], self.chains
        for pairs, outvoted, slips, looks, _ in self.tallies:
            broken = pairs.broken(keys[looks.rows] if looks else keys)
            outvoted = np.where(pairs.tie_shares == 1, slips, outvoted)
            tallies.append(Tally(broken, outvoted, slips, looks))
        if chains is not None and chains.tied.any():
            chains = replace(chains.with_ties_by(keys), tied=chains.tied & False)
        return replace(self, tallies=tallies, chains=chains)

    def looks(self, n_rows: int) -> Array:
        """Count the lists and single pairs that each row is in."""
        rows = [self.chains.rows] if self.chains else []
        for pairs, _, _, looks, _ in self.tallies:
            rows += [pairs.first, pairs.second] if looks is None else [looks.rows]
        return np.bincount(np.concatenate(rows), minlength=n_rows)

    def at(self, parameters: Parameters) -> "AnswerModel":
        return replace(self, parameters=parameters)

    @property
    def error_rate(self) -> float:
        """The chance rho that an answer is reversed, over all answers."""
        return self.can_slip * float(either(self.parameters.rate, self.votes.slips))

    @property
    def noise_variance(self) -> float:
        """s^2, in the engine's own unit."""
        return self.parameters.noise / (1 - self.parameters.noise)

    @property
    def effect_variance(self) -> float:
        return self.parameters.between / (1 - self.parameters.between)

    def flipped(self, outvoted: Array) -> Array:
        """Return the chance c that a majority is reversed, from `Tally.outvoted`."""
        return either(outvoted, self.parameters.rate)

    def tilt(
        self, mean: Array, variance: Array, outvoted: Array, tally: Tally, tied: Array
    ) -> Tilted:
        """Weigh a normal belief about a gap by the answer that it is positive, or tied.

        The gap is in p if the tally is of looks, and else in z, where noise blurs it.
        """
        blurred = variance if tally.looks else variance + 2 * self.noise_variance
        sd, flipped = np.sqrt(blurred), self.flipped(outvoted)
        margin = self.parameters.margin * tally.has_margin
        t = np.clip((mean - margin) / sd, -_FARTHEST, _FARTHEST)
        positive = special.ndtr(t)
        total = flipped + (1 - 2 * flipped) * positive
        hazard = (1 - 2 * flipped) * density(t) / total
        wrong, slope = flipped * (1 - positive) / total, hazard / sd
        tilted = Tilted(slope, hazard * (hazard + t), wrong, -slope, 0 * t)
        if tally.has_margin:
            floor = self.stray / (1 - self.stray) / (1 - 2 * flipped[tied])
            tie = _within(mean[tied], sd[tied], margin, floor, flipped[tied])
            tilted.put(tied, tie)
        return tilted._replace(narrowing=tilted.narrowing * variance / blurred)

    def tilt_link(self, mean: Array, variance: Array, tied: Array) -> Tilted:
        """Do the same for the gap in p between neighbours in a ranked list."""
        sd, margin = np.sqrt(variance), self.parameters.margin * self.lists_have_margin
        t = np.clip((mean - margin) / sd, -_FARTHEST_TRUNCATION, _FARTHEST)
        hazard = np.sqrt(2 / np.pi) / special.erfcx(-t / np.sqrt(2))
        tilted = Tilted(hazard / sd, hazard * (hazard + t), 0 * t, -hazard / sd, 0 * t)
        if self.lists_have_margin:
            tilted.put(tied, _within(mean[tied], sd[tied], margin, 0.0, 0 * sd[tied]))
        return tilted

    def likelihood(self, tally: Tally, block: slice) -> Likelihood:
        """Return some pairs' likelihoods, each scaled so that its largest is one.

        A pair with both ties and orders has their geometric mean, as one answer.
        """
        flipped = self.flipped(tally.outvoted[block])
        if_below = np.where(tally.pairs.net[block] >= 0, flipped, 1 - flipped)
        tied = tally.pairs.tie_shares[block]
        unequal = (1 - self.stray) * np.array([1 - if_below, if_below])
        logs = np.vstack(
            [
                tied * np.log(self.stray) + (1 - tied) * np.log(unequal),
                tied * np.log(self.marked) + (1 - tied) * np.log((1 - self.marked) / 2),
            ]
        )
        return Likelihood(*np.maximum(np.exp(logs - logs.max(axis=0)), LEAST_RATE))

    def link_likelihood(self, chains: Chains, n_states: int) -> Likelihood:
        """Do the same for neighbours in ranked lists, the higher first.

        A list reports all of its ties or none, and has no strays: a link that could
        fail would cut it in two. It reports none if it has more ranks than there are
        states to see, or if it has no tie and many lists hide theirs.
        """
        owner = chains.owner[:-1]
        n_ties = np.bincount(owner, chains.tied)[owner]
        hides = chains.lengths[:-1] - n_ties > n_states
        hides |= (n_ties == 0) & self.hides_ties
        equal = np.where(chains.tied, 1, np.maximum(hides / 2, _LEAST_CHANCE))
        never = np.full(len(owner), _LEAST_CHANCE)
        return Likelihood(np.where(chains.tied, never, 1), never, equal)

    def rate_scores(
        self, outvoted: Array, wrong: Array, right: Array, stretch: Array
    ) -> tuple[Array, Sums]:
        """Return answers' scores for the rate, and their sums, by Louis's identity.

        `wrong` and `right` are each majority's posterior chances; for equals it is
        neither. `stretch` is each answer's score for scaling the index up.
        """
        flipped, rate = self.flipped(outvoted), self.parameters.rate
        spread = flipped * (1 - flipped)
        # From the log odds of c to those of a.
        gain = rate * (1 - rate) * (1 - 2 * outvoted) / spread
        if_wrong, if_right = wrong * (1 - flipped), right * flipped
        score = if_wrong - if_right
        missing = if_wrong * (1 - flipped) + if_right * flipped - score * score
        curvature = gain * gain * ((wrong + right) * spread - missing)
        both = np.array([gain * score, stretch])
        return both[0], Sums(
            float(both[0].sum()), float(curvature.sum()), both @ both.T
        )

    def with_tie_rates(self, counts: Array) -> "AnswerModel":
        """Take an EM step in the rates at which ties are reported, from `Sums.ties`."""
        if not counts.any():
            return self
        unequal, equal = counts
        stray = unequal[1] / (unequal.sum() + _PRIOR_UNTIED)
        marked = equal[1] / (max(equal.sum(), 0) + 1e-9)
        return replace(
            self,
            marked=float(np.clip(marked, LEAST_RATE, 1 - LEAST_RATE)),
            stray=float(np.clip(stray, LEAST_RATE, _MOST_STRAY)),
        )
