"""The options of the latent model."""

from dataclasses import dataclass
from typing import Any

from ..._checks import options


@dataclass(frozen=True)
class Given:
    """What a fit takes as known of the latent model. None is to be estimated."""

    error_rate: float | None = None
    #: Both are in standard deviations of z.
    noise: float | None = None
    shared_noise: float = 0.0
    index: str = "auto"
    shape: str = "auto"


def shape_of(shape: Any, index: Any) -> str:
    """Check `shape=`. By default a linear index goes with normal residuals."""
    if shape is None:
        return "normal" if index == "linear" else "auto"
    return options.choice("shape", shape, ("auto", "normal"))
