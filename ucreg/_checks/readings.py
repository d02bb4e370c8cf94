"""The codes of ambiguous input, and what an analyst states by confirming each."""

READINGS = {
    # Any column of numbers or labels
    "far-out-values": "the values that stand apart are real",
    "similar-labels": "each spelling, even a blank one, is a level of its own",
    "shifted-columns": "the columns are under the right names",
    # The formula
    "numbers-as-levels": "the values are categories",
    "lost-power": "no power was meant",
    "endogenous-parts": "a term that is built from an endogenous one is exogenous",
    "missing-in-formula": "rows with missing values are to be dropped",
    # The target
    "not-a-sample": "the target holds one value for each person",
    "repeated-values": "equal values belong to different people",
    "top-coded": "the values at the maximum are exact",
    "closed-top-bracket": "nobody lies above the top edge",
    "table-counts": "each count belongs to its own bracket alone",
    "table-mean": "the mean is that of the table's people, in its units",
    "group-means": "the groups' means and the target describe one population",
    # The people that the target describes, and how they were sampled
    "unweighted-target": "the target needs no weights",
    "zero-weights": "the target describes the rows of zero weight too",
    "other-population": "the target describes only the rows of data",
    "target-clustering": "the target's values are independent",
    "few-clusters": "those few levels are clusters",
    "clusters-across-strata": "one label in two strata is two clusters",
    "fpc-against-weights": "the sampling fractions are right",
    "replicate-columns": "these columns are the replicates of these weights",
    "replicate-scale": "the scale is the survey's own",
    "measured-not-random": "the measured rows were drawn at random",
    "unlike-target": "the target and the own answers describe the same people alike",
    "known-weights": "the weights are inverse chances",
    # The comparisons
    "row-ids": "the ids in pairs are labels in data.index",
    "unused-column": "the column is to be ignored",
    "rank-order": "the ranks or places are in the right order",
    "ordering-cells": "each cell or label is one id",
    "merged-lists": "equal ranks in a list are ties",
    "order-of-showing": "the order of showing did not sway the raters",
    "order-before-answers": "the order of showing was fixed without regard to values",
    "anchor-values": "the anchors have these values",
    "recurring-rows": "each row is a different person",
    "nonrandom-pairs": (
        "the pairs were chosen at random, by the model's features, or by answers that "
        "are all in the fit"
    ),
    "missing-round": "the missing answers played no part in choosing later lists",
    # Results
    "poverty-line": "the line is an amount in the target's units",
    "contrast-labels": "the contrast is in the order of the coefficients",
    "id-spelling": "the ids are spelt the same way whichever side they are on",
    "identifying-coefficient": "that person's value may be disclosed",
}
