"""The estimators: a `Problem` in, an `Estimate` out."""

from . import latent, ra, tt
from .base import Method

METHODS: dict[str, Method] = {"ra": ra.METHOD, "tt": tt.METHOD, "latent": latent.METHOD}
