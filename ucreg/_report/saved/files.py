"""Write a fit without ever losing an older file, and read one back."""

import json
import os
import shutil
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..._checks import options
from ..._inputs.design.right_side import FormulaDesign
from ..._inputs.design.variables import whole_of
from ..._version import __version__
from ...exceptions import SavedFileError
from . import codec, purity
from .migrations import VERSION, migrate
from .schema import FILE, Contents

FORMAT = "ucreg-results"


def checksum(saved: Any, with_text: bool = True) -> int:
    """Return a checksum of some JSON, however it is laid out."""
    parts: Any = None
    match saved:
        case dict() if with_text:
            parts = sorted((ascii(key), checksum(item)) for key, item in saved.items())
        case dict():
            parts = tuple(sorted(checksum(item, False) for item in saved.values()))
        case list():
            parts = [checksum(item, with_text) for item in saved]
        case str():
            parts = saved if with_text else ""
        case int() | float():
            parts = saved if saved % 1 else int(saved)
    return zlib.crc32(ascii(parts).encode())


def write(path: str | os.PathLike[str], contents: Contents, rows: Any) -> None:
    """Save a fit, once its formulas have been read back and tried on its `rows`."""
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    # The checksum is of what a reader will see, in which numpy's strings are plain.
    saved = json.loads(json.dumps(codec.encode(header | FILE.dump(contents))))
    text = json.dumps(saved | {"checksum": checksum(saved)}, allow_nan=False)
    try:
        read_back = _formulas(_contents(text))
        for own, again in zip(_formulas(contents), read_back, strict=True):
            if rows is not None and all(column.name in rows for column in own.columns):
                matrices = own.transform(rows)[0], again.transform(rows)[0]
                if not np.allclose(*matrices, equal_nan=True):
                    raise ValueError("it gives other columns")
    except Exception as error:
        raise SavedFileError(
            f"Cannot save to {path}: the formula would not work when loaded "
            f"({error!r:.300}). Use plain numbers, text, lists and dicts in it."
        ) from error
    _replace(Path(path).expanduser().resolve(), text)


def _replace(final: Path, text: str) -> None:
    """Write beside the destination and then rename, so a failure loses nothing."""
    if final.exists():  # Renaming asks only the folder's permission, not the file's.
        writable = final.stat().st_mode & 0o222 and os.access(final, os.W_OK)
        if not (writable and final.is_file()):
            raise PermissionError(f"{final} is read-only, or is not an ordinary file.")
    with tempfile.TemporaryDirectory(dir=final.parent) as folder:
        with open(draft := Path(folder, final.name), "w", encoding="utf-8") as file:
            print(text, file=file, flush=True)
            os.fsync(file.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        os.replace(draft, final)


def read(path: str | os.PathLike[str], trusted: bool | None = None) -> Contents:
    """Read a fit, and run none of its code. `trusted` is as in `ucreg.load`."""
    trusted = trusted if trusted is None else options.flag("trusted", trusted)
    content, saved = Path(path).expanduser().read_bytes(), None
    with suppress(ValueError, RecursionError):
        saved = json.loads(content)
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise SavedFileError(f"{path} is not a saved ucreg fit, or is truncated.")
    stated, version = saved.pop("checksum", None), saved.get("version")
    if type(version) is int and version > VERSION:
        raise SavedFileError(
            f"{path} has the newer format version {version}; this ucreg "
            f"({__version__}) reads up to version {VERSION}. Upgrade ucreg."
        )
    # Versions before 4 have no checksum, and that of version 4 leaves text out.
    if stated != (None if version in (1, 2, 3) else checksum(saved, version != 4)):
        raise SavedFileError(f"{path} is damaged: it does not match its checksum.")
    try:
        contents = _contents(content)
        reasons = [] if trusted else _forbid_unknown_code(contents, path)
    except Exception as error:  # Whatever is wrong inside, the file is at fault.
        raise SavedFileError(f"{path} is damaged: {error!r:.500}.") from error
    if reasons and trusted is False:
        raise SavedFileError(reasons[0])
    return contents


def _contents(text: str | bytes) -> Contents:
    return FILE.load(migrate(json.loads(text, object_hook=codec.decode)))


def _formulas(contents: Contents) -> list[FormulaDesign]:
    record = contents.record
    designs = whole_of(record.design)[0], record.index and record.index.design
    return [design for design in designs if isinstance(design, FormulaDesign)]


def _forbid_unknown_code(contents: Contents, path: Any) -> list[str]:
    """Make whatever would run such code raise an error, and give its messages."""
    reasons = []
    for design in _formulas(contents):
        recipe, columns = design.recipe, [column.name for column in design.columns]
        if doubts := purity.doubts(recipe.codes, columns, recipe.scope):
            recipe.forbidden = (
                f"The formula in {path} has Python code that is not known to be "
                f"harmless: {doubts!r:.1000}. None of it has run. If you trust the "
                "file, load it with trusted=True."
            )
            reasons.append(recipe.forbidden)
    return reasons
