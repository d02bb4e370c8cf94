"""The errors and warnings that ucreg gives."""

import os
import sys
import warnings
from types import FrameType


class InputError(ValueError):
    """The data or an option cannot be used as given."""


class SavedFileError(ValueError):
    """A fit cannot be saved, or a file cannot be read as a saved fit."""


class EstimationError(RuntimeError):
    """The input is valid, but the estimate does not exist."""


class UcregWarning(UserWarning):
    """Base class of every warning that ucreg gives."""


class DroppedDataWarning(UcregWarning):
    """Rows, pairs or target values were left out."""


class InputWarning(UcregWarning):
    """The input was accepted, but may not mean what was intended."""


class ConvergenceWarning(UcregWarning):
    """An iteration stopped before it reached its solution."""


class InferenceWarning(UcregWarning):
    """Standard errors and intervals may be unreliable."""


def _warn(message: str, category: type[UcregWarning]) -> None:
    """Warn at the caller's own line, however deep inside the package we are."""
    package = os.path.dirname(__file__) + os.sep
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
