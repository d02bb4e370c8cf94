"""Whether the pairs have the ties that the marginal implies."""

from .study import Finding, Outcome, Study


def check(study: Study) -> Outcome:
    problem, pairs = study.problem, study.problem.pairs
    implied, observed = (
        problem.target.tie_share,
        float(problem.pair_weights @ pairs.ties),
    )
    if implied < 0.05 or observed > implied / 2 or implied * len(pairs) < 10:
        return Outcome()
    message = f"The target's values imply that {implied:.0%} of pairs are tied, but "
    if study.account.ties_marked:
        message += f"only {observed:.0%} are marked as ties. "
    else:
        message += "pairs has no tie column. "
    message += (
        "Were ties dropped, or broken at random? Breaking them is harmless. Dropping "
        f"them inflates slopes, RA's by {(implied - observed) / (1 - implied):.0%}: "
        "put them back with tie=True."
    )
    return Outcome(finding=Finding("unreported-ties", message))
