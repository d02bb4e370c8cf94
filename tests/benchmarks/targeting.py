"""The share of the poor that each rule for a transfer misses, in Indonesian hamlets."""

import warnings

import numpy as np
import pandas as pd

import ucreg

from .common import arguments, show
from .villages import hamlet_means, in_true_order, model_for, read

POOR, IMPUTATIONS = 0.3, 40


def average_ranks(households, pairs):
    """Give the share of its comparisons that each household wins; a half if none."""
    wins, losses = (
        pairs[side].value_counts().reindex(households.index, fill_value=0)
        for side in ("higher", "lower")
    )
    return (wins + 0.5) / (wins + losses + 1)


def main():
    options = arguments(__doc__, 1, folder=True)
    warnings.simplefilter("ignore", ucreg.UcregWarning)
    households, pairs = read(options.folder)
    means, size = hamlet_means(households), int(POOR * len(households))
    poor, rows = households["consumption"].nsmallest(size).index, []
    orders = {"true order": in_true_order(households, pairs), "raters' own": pairs}
    for order, answers in orders.items():
        model = model_for(households, answers, target_by="hamlet", group_means=means)
        fit = model.fit("latent", cov_type="none")
        ranks = average_ranks(households, answers)
        scores = {
            "features alone": fit.predict(),
            "average rank": ranks,
            "rank times hamlet mean": (0.5 + ranks) * households["hamlet"].map(means),
            "imputations": np.log(fit.impute(IMPUTATIONS, rng=options.seed)).mean(
                axis=1
            ),
        }
        missed = {
            k: 1 - poor.isin(s.nsmallest(size).index).mean() for k, s in scores.items()
        }
        rows.append(pd.Series({"lists": order} | missed))
    show(rows, 2)


if __name__ == "__main__":
    main()
