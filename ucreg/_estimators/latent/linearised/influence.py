"""The influence of a latent estimate, from its stacked estimating equations.

To first order, the estimate's error is

    sum E[F_i | answers] + sum (H_i - E[H_i | answers]) + (the target sample's part),

for functions F and H of each row's latent value. F is the equation's score, less its
effect t through the map onto the target (see `mapping`), plus the score for the prior's
parameters (see `engines`). If the target holds the rows' own values, it is no separate
sample: H is then t, which F gains too. Otherwise H is zero.

The two sums are uncorrelated. By the law of total variance, the first has the variance
of independent rows, less the posterior covariance between different rows' F. The second
has the posterior variance of the total of H. The manual's mathematics has the details.
"""

from typing import Any

import numpy as np

from ...._equations import Equation
from ...._equations.row_wise import Pointwise
from ...._numerics.matrices import centre
from ...._typing import Array
from ...._variance.designs import SamplingDesign
from ...._variance.influence import Influence
from ..posterior import Posterior
from ..row_functions import RowFunction
from . import far_tails, targets
from .cells import Cells
from .engines import linearisation_of
from .mapping import LinearisedMap

#: The posterior of the answers' parameters is represented by this many even points.
_ANSWER_POINTS = 200
#: The estimated dependence leaves at least this fraction of independent rows' variance.
_LEAST_LEFT = 0.1


def answer_slopes(posterior: Posterior, equation: Equation) -> dict[int, Array]:
    """Return the coefficients' slopes in each estimated parameter of the answers."""
    now, coef = posterior.fit.answers.parameters, posterior.solve(equation).coef
    loadings, score, _ = equation.linearise_in_target(
        coef, posterior.values_for(equation)
    )

    def newton_step(other: Posterior) -> Array:
        scores = np.atleast_2d(score(other.values_for(equation))).mean(axis=0)
        return (equation.weights * scores) @ loadings

    start = newton_step(posterior.normal)
    return {
        k: (newton_step(other) - start) / (other.fit.answers.parameters[k] - now[k])
        for k, other in posterior.nearby.items()
    }


def answer_effects(posterior: Posterior, equation: Equation) -> Array:
    """Return terms whose squares add up to the error from those parameters.

    They lie on a boundary or are barely identified, so that no sandwich would hold.
    Their posterior is used instead.
    """
    slopes, fit = answer_slopes(posterior, equation), posterior.fit
    if not slopes:
        return np.zeros((1, len(equation.basis.r)))
    errors = fit.parameter_posterior.points(_ANSWER_POINTS)
    errors = errors - np.array(fit.answers.parameters)[list(slopes)]
    return errors @ list(slopes.values()) / np.sqrt(_ANSWER_POINTS)


def _between_clusters(
    engine: Any, function: Any, posterior: Posterior, sampling: SamplingDesign
) -> Array:
    """Return the posterior covariance between different clusters' totals.

    Giving each cluster a pseudo-random sign keeps the covariances within clusters, and
    cancels the rest (Hutchinson, 1990).
    """
    between = engine.between_rows(function)
    if not sampling.clustered:
        return between
    signs = sampling.signs(posterior.problem.row_keys)
    return between - engine.between_rows(function, signs)


def _score_slopes(posterior: Posterior, kappa: Array) -> Array:
    """Return roughly the slope on e of the parameters' scores, times a matrix."""
    engine = posterior.fit.final
    if (shape := engine.index.shape) is None:
        return engine.index.x @ kappa
    mean, variance = engine.moments()
    ends = np.c_[[-1, 1]] * np.sqrt(variance + 1e-6)
    table = shape.tilts.at(mean - engine.index.value + ends)
    return shape.terms.by_coefficient(table.means(0.5 / ends)) @ kappa


def _unseen_design(
    posterior: Posterior, sampling: SamplingDesign, shown: Array, unseen: Array
) -> Array:
    """Return the variance that the design adds to H, given the slopes of F and of H.

    The posterior takes the residuals as independent, and so shows only the fraction
    1 - v of what the rows of a cluster or a stratum share, for the posterior variance
    v. The rest is added under the intraclass correlations that it does show. What a
    stratum's rows share is then taken out again, as the design has it fixed.
    """
    engine, weights = posterior.fit.final, posterior.problem.weights
    mean, variance = engine.moments()

    def products(values: Array) -> Array:
        """Add up products of rows in one cluster, and those that strata take away."""
        totals, deviations = sampling.totals(values), sampling.deviations(values)
        squares = totals.T @ totals
        return np.array(
            [squares - values.T @ values, deviations.T @ deviations - squares]
        )

    variance = variance / engine.index.variance
    seen, residuals = np.maximum(1 - variance, 0), mean - engine.index.mean
    residuals -= weights @ residuals
    correlations = products(weights * residuals) / (products(weights * seen) + 1e-100)
    shown = shown * seen[:, None]
    whole = shown + unseen * variance[:, None]
    return np.tensordot(
        np.clip(correlations, 0, 1), products(whole) - products(shown), 1
    )


def _of_predicted_groups(
    cells: Cells, sampling: SamplingDesign, phi: RowFunction, unseen: RowFunction
) -> tuple[Array | float, Array]:
    """Return the influences through groups that lack a mean: of the rows, and the rest.

    `phi` is the row's F - H, and `unseen` is its H.
    """
    posterior = cells.posterior
    between = posterior.placement.between if posterior.placement else None
    groups = posterior.problem.group_targets
    if between is None or groups is None:
        return 0.0, phi.on_rows(cells.slope[:, :0], slice(0))
    slopes = phi.integral(cells.slope)
    factor, sd = groups.factor, np.sqrt(between.variance)
    lacking, totals = ~groups.has_mean, factor.summing @ slopes
    passed = between.through_predictions(totals)
    if not sampling.samples(factor):
        return 0.0, sd * np.vstack([passed, totals[lacking]])
    rows = (passed * (between.residuals / factor.counts)[:, None])[factor.codes]
    return rows, sd * (factor.summing @ (unseen.integral(cells.slope) + 0 * slopes))[
        lacking
    ]


def influence(
    posterior: Posterior,
    equation: Equation,
    coef: Array,
    sampling: SamplingDesign,
    given_rows: bool = False,
) -> Influence:
    """With `given_rows`, it is that on the distance to these rows' own linked fit."""
    problem, groups = posterior.problem, posterior.problem.group_targets
    cells = Cells(posterior)
    mapping = LinearisedMap(cells)
    engine, index = linearisation_of(cells), posterior.fit.final.index
    linearised = equation.linearise_in_target(coef, posterior.values_for(equation))
    split = mapping.split(linearised, on_atoms=isinstance(equation.left, Pointwise))
    phi = split.psi - mapping.function(split.tables, split.multiples)
    estimated = engine.estimated(phi)
    split = split._replace(tables=split.tables + estimated.table)
    scores, rows = estimated.function, estimated.rows
    of_parameters = rows.T @ rows if sampling.finite else 0.0
    others = {
        "prior": index.prior_errors @ estimated.kappa,
        "answer model": answer_effects(posterior, equation),
    }
    if index.shape is not None:
        others["far tails"] = far_tails.effects(cells, index.shape, phi, rows)

    # A group that was sampled brings its target along, so its cluster shows that noise.
    sampled = groups is not None and sampling.samples(groups.factor)
    has_targets, unseen = bool(groups and groups.targets), RowFunction()
    # Where the pairs cannot show how the target is clustered, its own design may.
    told = problem.target_clustered and sampling.hides(problem.pairs)
    if problem.same_units and not (sampled and has_targets) and not told:
        unseen = mapping.function(split.tables, split.multiples)
        if sampled:
            unseen -= mapping.function(None, mapping.multiples_in(unseen))
    else:
        source = targets.of_group_targets if has_targets else targets.of_pooled_target
        of_atoms, of_rows = source(cells, split)
        rows += of_rows
        if problem is not posterior.observed:
            revising, of_rows, left = engine.revision(split.tables[0])
            scores, rows, of_atoms = scores + revising, rows + of_rows, left * of_atoms
        if not (sampled and has_targets):
            others["target"] = of_atoms

    of_predicted, others["groups with no mean"] = _of_predicted_groups(
        cells, sampling, phi, unseen
    )
    shown = phi + unseen
    if given_rows:
        shown, unseen = shown - split.psi, unseen - split.psi
    elif (scale := equation.residual_scale(sampling)) != 1:
        rows += (scale - 1) * split.psi.integral(cells.chance)
    rows += of_predicted
    rows += shown.integral(cells.chance)
    centre(rows, problem.weights)

    of_shown, of_unseen = engine.restated(shown) + scores, 0.0
    dependence = -_between_clusters(engine, of_shown, posterior, sampling)
    if unseen.terms:
        of_unseen = engine.restated(unseen)
        dependence += unseen.covariance(unseen, cells.chance)
        dependence += engine.between_rows(of_unseen)
    if unseen.terms and not sampling.simple:
        slopes = shown.integral(cells.slope) + _score_slopes(posterior, estimated.kappa)
        hidden = unseen.integral(cells.slope)
        dependence += _unseen_design(posterior, sampling, slopes, hidden)
    if index.effects is not None and not sampling.samples(index.effects.factor):
        dependence += engine.of_fixed_effects(of_shown, of_unseen)
    census = None
    if sampling.finite and not given_rows:
        census = phi.covariance(phi, cells.chance) + of_parameters
        census += engine.between_rows(engine.restated(phi))
        census -= engine.between_rows(estimated.function)
    q = equation.basis.q
    return Influence(rows, dependence, _LEAST_LEFT, others, q, True, census)


def parameter_influence(posterior: Posterior, sampling: SamplingDesign) -> Influence:
    """Return the influence on the prior's own parameters: g, or the shape's."""
    fit, engine = posterior.fit, linearisation_of(Cells(posterior))
    covariance = fit.prior_covariance
    wider = fit.score_scale * covariance
    function = engine.of_parameters(wider)
    between = _between_clusters(engine, function, posterior, sampling)
    prior = {"prior": fit.final.index.prior_errors @ covariance}
    return Influence(fit.final.parameter_scores() @ wider, -between, _LEAST_LEFT, prior)
