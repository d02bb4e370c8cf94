"""The errors and warnings that ucreg gives."""

import os
import sys
import warnings
from types import FrameType


class InputError(ValueError):
    """The data or an option cannot be used as given."""


class AmbiguousInputError(InputError):
    """The input has two readings, and they give different results.

    The message says how to state each reading.

    Attributes
    ----------
    code : str
        The kind of input. `confirm` takes it, to accept the input as it stands.
    """

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), (str(self), self.code)


class SavedFileError(ValueError):
    """A fit cannot be saved, or a file cannot be read as a saved fit."""


class EstimationError(RuntimeError):
    """The input is valid, but the estimate does not exist."""


class UcregWarning(UserWarning):
    """Base class of every warning that ucreg gives."""


class DroppedDataWarning(UcregWarning):
    """Rows, pairs or target values were left out."""


class InputWarning(UcregWarning):
    """The input was read as it was meant, but has a drawback."""


class ConvergenceWarning(UcregWarning):
    """An iteration stopped before it reached its solution."""


class InferenceWarning(UcregWarning):
    """Estimates or intervals may be unreliable, as a finding of the fit says."""


def _warn(message: str, category: type[UcregWarning]) -> None:
    """Warn at the caller's own line, however deep inside the package we are."""
    package = os.path.dirname(__file__) + os.sep
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
