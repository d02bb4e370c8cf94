"""Whether part of the marginal is a guess."""

from .study import Finding, Outcome, Study


def check(study: Study) -> Outcome:
    account = study.account
    if not account.guessed_share:
        return Outcome()
    allowed = (
        "allow for it only roughly"
        if study.problem.longer_tail
        else "do not allow for it"
    )
    message = (
        f"The values of {100 * account.guessed_share:.3g}% of people are a guess: "
        f"{'; '.join(account.tails)}. The slopes scale with that guess, and the "
        f"intervals {allowed}. Give the Marginal the target's mean=."
    )
    return Outcome(finding=Finding("assumed-tail", message))
