"""Factors whose answers are about a blurred copy of each row."""

import numpy as np

from ...._numerics.chunks import fill, for_chunks, stacked, table_type
from ...._numerics.products import product
from ...._typing import Array
from ..cells import dot, moments, normalised
from .model import AnswerModel, blur
from .network import Factor, Links, Reply

#: In sd. A row pulls on its group's effect with at most this force, which keeps a tilt
#: within the range of single precision.
_MAX_PULL = 5.0


class Blurred:
    """An inner factor, behind a matrix from the rows' cells to their copies'."""

    def __init__(self, inner: Factor, rows: Array) -> None:
        self.inner, self.rows, self.nested = inner, rows, inner.nested

    def _matrix(self, model: AnswerModel) -> Array:
        raise NotImplementedError

    def _inner_model(self, model: AnswerModel) -> AnswerModel:
        return model

    def _matrices(self, model: AnswerModel) -> tuple[Array, dict[int, Array]]:
        return model.shared((type(self),), self._matrix)

    def _forward(self, measure: Array, model: AnswerModel, rows: slice) -> Array:
        return product(measure, self._matrices(model)[0]) + 1e-25

    def _backward(
        self, copies: Array, messages: Array, model: AnswerModel, rows: slice
    ) -> Array:
        """Carry back the messages to some copies, whose cavities are given too."""
        return product(messages, self._matrices(model)[0].T)

    def _copies(self, cavities: Array, model: AnswerModel) -> Array:
        return stacked(
            lambda rows: normalised(self._forward(cavities[rows], model, rows)),
            len(cavities),
        )

    def update(self, cavities: Array, model: AnswerModel, step: float) -> Reply:
        copies = self._copies(cavities, model)
        heard, scores = self.inner.update(copies, self._inner_model(model), step)

        def of_chunk(rows: slice) -> Array:
            own = heard[rows] / dot(copies[rows], heard[rows])[:, None]
            for k, slope in self._matrices(model)[1].items():
                scores[rows, k] += dot(product(cavities[rows], slope), own)
            messages = self._backward(copies[rows], own, model, rows)
            return messages / dot(cavities[rows], messages)[:, None]

        return Reply(fill(copies, of_chunk), scores)

    def links(self, cavities: Array, model: AnswerModel, values: Array) -> Links:
        def to_means(rows: slice) -> None:
            whole = self._forward(cavities[rows], model, rows)
            for own in values[:, rows]:
                own[:] = self._forward(cavities[rows] * own, model, rows) / whole

        copies = self._copies(cavities, model)
        for_chunks(to_means, len(cavities))
        return self.inner.links(copies, self._inner_model(model), values)


class Looks(Blurred):
    """The looks of lists. A row is seen once for all of its answers in a list."""

    def _matrix(self, model: AnswerModel) -> Array:
        return model.perception


class SharedNoise(Blurred):
    """Each row as all raters misjudge it, by noise of a stated sd."""

    def __init__(self, inner: Factor, sd: float) -> None:
        super().__init__(inner, inner.rows)
        self._sd = sd

    def _variance(self, model: AnswerModel) -> float:
        return self._sd**2 * model.total_variance

    def _matrix(self, model: AnswerModel) -> Array:
        variance = self._variance(model) / model.scale_variance
        return blur(model.cells, variance, model.values["detail"])

    def _inner_model(self, model: AnswerModel) -> AnswerModel:
        return model.widened(self._variance(model))


class AcrossGroups(Blurred):
    """Each row with the error of its group's effect, which answers across groups see.

    The estimated effect has already followed the row's own *pull* q, the score for a
    shift of that row. So the blur, of variance v, is centred at -v q: the effect's
    cavity. Shifting a normal kernel by that much is the same as tilting both of its
    sides.
    """

    def __init__(self, inner: Factor) -> None:
        super().__init__(inner, inner.rows)
        #: Each row's pull and its information, with the residual's sd as the unit.
        self.pulls, self.information = np.zeros((2, len(inner.rows)))

    def _matrix(self, model: AnswerModel) -> Array:
        return blur(model.cells, model.effect_variance / model.scale_variance)

    def _inner_model(self, model: AnswerModel) -> AnswerModel:
        return model.widened(model.effect_variance)

    def _tilts(self, model: AnswerModel, rows: slice) -> tuple[Array, Array]:
        own, wider = model.scale_variance, self._inner_model(model).scale_variance
        pulls = self.pulls[rows].clip(-_MAX_PULL / own**0.5, _MAX_PULL / own**0.5)
        dtype = table_type(len(self.rows))
        logs: Array = np.outer(pulls, model.cells.scores).astype(dtype)
        return np.exp(logs * own**0.5), np.exp(-logs * wider**0.5)

    def _forward(self, measure: Array, model: AnswerModel, rows: slice) -> Array:
        before, after = self._tilts(model, rows)
        return super()._forward(measure * before, model, rows) * after

    def _backward(
        self, copies: Array, messages: Array, model: AnswerModel, rows: slice
    ) -> Array:
        before, after = self._tilts(model, rows)
        self._take_note(copies, messages, model, rows)
        return super()._backward(copies, messages * after, model, rows) * before

    def _take_note(
        self, copies: Array, messages: Array, model: AnswerModel, rows: slice
    ) -> None:
        scale = self._inner_model(model).scale_variance
        places = model.cells.scores * np.sqrt(scale)
        before, after = moments(copies, places), moments(copies * messages, places)
        variance = before[1] + scale * model.cells.inner_variance
        self.pulls[rows] = (after[0] - before[0]) / variance
        self.information[rows] = (before[1] - after[1]) / variance**2
