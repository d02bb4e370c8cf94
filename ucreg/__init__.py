"""Regression from features, an unlinked target and pairwise comparisons."""

from . import baselines, datasets
from ._checks.notes import confirm
from ._diagnostics.study import Finding
from ._inputs.comparisons.features import pairs_from_features
from ._inputs.comparisons.orderings import pairs_from_orderings
from ._inputs.comparisons.outcomes import pairs_from_outcomes
from ._inputs.comparisons.rankings import pairs_from_rankings
from ._inputs.target.marginal import Marginal
from ._report.plan_plot import plot_plan
from ._report.plots import (
    plot_bootstrap,
    plot_coefficients,
    plot_diagnostics,
    plot_quantiles,
)
from ._report.tables import Summary
from ._version import __version__ as __version__
from .datasets import uncouple
from .diagnostics import Diagnostics
from .exceptions import (
    AmbiguousInputError,
    ConvergenceWarning,
    DroppedDataWarning,
    EstimationError,
    InferenceWarning,
    InputError,
    InputWarning,
    SavedFileError,
    UcregWarning,
)
from .inference import (
    MarginsResults,
    PredictionResults,
    TermTestResults,
    TTestResults,
    WaldTestResults,
)
from .model import UncoupledGLM, UncoupledIV, UncoupledOLS, UncoupledQuantReg
from .planning import design_lists, plan_survey
from .pooling import PooledResults, pool
from .privacy import randomize_answers, randomize_brackets
from .results import UncoupledResults, load

__all__ = [
    "AmbiguousInputError",
    "ConvergenceWarning",
    "Diagnostics",
    "DroppedDataWarning",
    "EstimationError",
    "Finding",
    "InferenceWarning",
    "InputError",
    "InputWarning",
    "Marginal",
    "MarginsResults",
    "PooledResults",
    "PredictionResults",
    "SavedFileError",
    "Summary",
    "TTestResults",
    "TermTestResults",
    "UcregWarning",
    "UncoupledGLM",
    "UncoupledIV",
    "UncoupledOLS",
    "UncoupledQuantReg",
    "UncoupledResults",
    "WaldTestResults",
    "baselines",
    "confirm",
    "datasets",
    "design_lists",
    "load",
    "pairs_from_features",
    "pairs_from_orderings",
    "pairs_from_outcomes",
    "pairs_from_rankings",
    "plan_survey",
    "plot_bootstrap",
    "plot_coefficients",
    "plot_diagnostics",
    "plot_plan",
    "plot_quantiles",
    "pool",
    "randomize_answers",
    "randomize_brackets",
    "uncouple",
]
