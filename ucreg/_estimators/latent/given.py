"""The options of the latent model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Given:
    """What a fit takes as known of the latent model. None is to be estimated."""

    error_rate: float | None = None
    #: Both are in standard deviations of z.
    noise: float | None = None
    shared_noise: float = 0.0
    index: str = "auto"
    shape: str = "auto"
