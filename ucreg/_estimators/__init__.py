"""The estimators: a `Problem` in, an `Estimate` out."""

from . import latent, ra, tt
from .base import Method

METHODS: dict[str, Method] = {m.name: m for m in (ra.METHOD, tt.METHOD, latent.METHOD)}
