"""Factors whose answers are about a blurred copy of each row."""

import numpy as np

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

    def _forward(self, measure: Array, model: AnswerModel) -> Array:
        return product(measure, self._matrix(model)) + 1e-25

    def _backward(self, messages: Array, model: AnswerModel) -> Array:
        return product(messages, self._matrix(model).T)

    def _heard(self, copies: Array, messages: Array, model: AnswerModel) -> None:
        """Take note of the copies' cavities, and of the messages to them."""

    def update(self, cavities: Array, model: AnswerModel, step: float) -> Reply:
        copies = normalised(self._forward(cavities, model))
        heard, scores = self.inner.update(copies, self._inner_model(model), step)
        heard = heard / dot(copies, heard)[:, None]
        for k, slope in model.shared((type(self),), self._matrix)[1].items():
            scores[:, k] += dot(product(cavities, slope), heard)
        messages = self._backward(heard, model)
        self._heard(copies, heard, model)
        return Reply(messages / dot(cavities, messages)[:, None], scores)

    def links(self, cavities: Array, model: AnswerModel, values: Array) -> Links:
        copies = self._forward(cavities, model)
        means = np.array([self._forward(cavities * v, model) / copies for v in values])
        return self.inner.links(normalised(copies), self._inner_model(model), means)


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

    def _tilts(self, model: AnswerModel, dtype: np.dtype) -> tuple[Array, Array]:
        limit = _MAX_PULL / np.sqrt(model.scale_variance)
        logs = np.outer(self.pulls.clip(-limit, limit), model.cells.scores).astype(
            dtype
        )
        own, wider = model.scale_variance, self._inner_model(model).scale_variance
        return np.exp(logs * own**0.5), np.exp(-logs * wider**0.5)

    def _forward(self, measure: Array, model: AnswerModel) -> Array:
        before, after = self._tilts(model, measure.dtype)
        return super()._forward(measure * before, model) * after

    def _backward(self, messages: Array, model: AnswerModel) -> Array:
        before, after = self._tilts(model, messages.dtype)
        return super()._backward(messages * after, model) * before

    def _heard(self, copies: Array, messages: Array, model: AnswerModel) -> None:
        scale = self._inner_model(model).scale_variance
        places = model.cells.scores * np.sqrt(scale)
        before, after = moments(copies, places), moments(copies * messages, places)
        variance = before[1] + scale * model.cells.inner_variance
        self.pulls = (after[0] - before[0]) / variance
        self.information = (before[1] - after[1]) / variance**2
