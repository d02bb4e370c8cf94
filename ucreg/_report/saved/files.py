"""Write a fit without ever losing an older file, and read one back."""

import json
import os
import secrets
from pathlib import Path
from typing import Any

from ..._version import __version__
from ...exceptions import SavedFileError
from . import codec
from .migrations import VERSION, migrate
from .schema import FILE, Contents

FORMAT = "ucreg-results"
_START = f'{{"format": "{FORMAT}"'.encode()


def _load(saved: dict[str, Any]) -> Contents:
    contents: Contents = FILE.load(migrate(saved))
    if contents.record.params.shape != (len(contents.record.design.names),):
        raise ValueError("its coefficients do not match its design")
    return contents


def write(path: str | os.PathLike[str], contents: Contents) -> None:
    """Write beside the destination and then rename, so a failure loses nothing."""
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    text = json.dumps(codec.encode(header | FILE.dump(contents)), allow_nan=False)
    final = Path(path).expanduser().resolve()
    if not final.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: its folder does not exist.")
    draft = final.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "x", encoding="utf-8") as file:
            if final.exists():
                os.chmod(draft, final.stat().st_mode)
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, final)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> Contents:
    content = Path(path).expanduser().read_bytes()
    foreign = (
        f"{path} is not a saved ucreg fit; load reads only what results.save wrote."
    )
    try:
        header = json.loads(content)
    except (ValueError, RecursionError):
        if _START.startswith(content[: len(_START)]):
            raise SavedFileError(
                f"{path} is truncated or damaged. Restore it, or save the fit again."
            ) from None
        raise SavedFileError(foreign) from None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise SavedFileError(foreign)
    try:
        if header["version"] <= VERSION:
            return _load(json.loads(content, object_hook=codec.decode))
    except Exception as error:  # Whatever is wrong inside, the file is at fault.
        raise SavedFileError(
            f"{path} is damaged or cannot be rebuilt here: {error!r}."
        ) from error
    raise SavedFileError(
        f"{path} has the newer format version {header['version']}; this ucreg "
        f"({__version__}) reads up to version {VERSION}. Upgrade ucreg."
    )
