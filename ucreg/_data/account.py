"""What a study used, in counts and phrases."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Account:
    """What was used and dropped. It holds nothing about any one row."""

    endog_name: str
    formula: str | None
    family: str
    #: The number of rows that were regressed on, and of those that were ranked.
    n_rows: int
    n_ranked: int
    n_pairs: int
    n_ties: int
    ties_marked: bool
    n_target: int | None
    target_source: str
    n_clusters: int | None
    #: A phrase on any strata or replicate weights, and the design's degrees of freedom.
    sampling: str
    design_df: int | None
    weighted: bool
    same_units: bool
    #: Phrases such as "3 rows (missing values in 'age')".
    dropped: list[str]
    #: Phrases on the ambiguous input that was taken as it stands.
    confirmed: list[str]
    #: The models of the target's open ends, and the share of people in guessed ones.
    tails: list[str]
    guessed_share: float
    #: The number of lists of three rows or more.
    n_lists: int
    #: The number of measured rows.
    n_known: int
    #: Phrases on the groups' levels, and on absorbed effects; empty if there are none.
    groups: str
    absorbed: str
    #: Cautions about the input, and advice, that are no finding.
    hints: list[str]
    #: The number of answers from lists that earlier answers chose.
    n_chosen: int
    #: For "offset" and "exposure", if given: its column's name, or "" if it had none.
    offsets: dict[str, str]
    #: The quantile that was fitted, and whether the left side rises with the target.
    tau: float | None
    increasing: bool
    #: A phrase on how the left side's names were read, and whether any is a column.
    left_side: str
    by_row: bool
    #: The most that anyone has spent on randomised answers; infinite if some are not.
    epsilon: float | None
