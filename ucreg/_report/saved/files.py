"""Write a fit without ever losing an older file, and read one back."""

import errno
import json
import os
import secrets
import stat
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..._checks import options
from ..._version import __version__
from ...exceptions import SavedFileError
from . import codec, design, integrity
from .migrations import VERSION, migrate
from .schema import FILE, Contents

FORMAT = "ucreg-results"
#: This holds fifty million draws, and takes several times its size in memory to read.
_LARGEST = 2**30
#: An error quotes this many characters of each piece of code.
_QUOTED = 300
#: pandas swaps the process's warning filters while it makes or converts some objects.
#: Two threads that did so at once could each put back the other's.
_ONE_AT_A_TIME = threading.Lock()


def write(path: str | os.PathLike[str], contents: Contents) -> None:
    """Write beside the destination and then rename, so a failure loses nothing."""
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    with _ONE_AT_A_TIME:
        saved = codec.encode(header | FILE.dump(contents))
    text = json.dumps(saved | {"checksum": integrity.checksum(saved)}, allow_nan=False)
    if len(text) >= _LARGEST:
        raise SavedFileError(
            f"Cannot save to {path}: the file would be over 1 GB. Use a smaller n_boot."
        )
    try:
        record, read_back = contents.record, _contents(text).record
        with _ONE_AT_A_TIME:
            design.probe(record.design, read_back.design)
            if record.index and read_back.index:
                design.probe(record.index.design, read_back.index.design)
    except Exception as error:
        raise SavedFileError(
            f"Cannot save to {path}: the formula would not work when loaded "
            f"({error!r:.300}). Use plain numbers, text, lists and dicts in it."
        ) from error
    final = Path(path).expanduser().resolve()
    try:
        if not final.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, "its folder does not exist")
        _replace(final, text + "\n")
    except OSError as error:  # It would name the draft, which the user never chose.
        reason = f"Cannot save the fit: {error.strerror or error}"
        raise type(error)(error.errno, reason, os.fspath(path)) from None


def _replace(final: Path, text: str) -> None:
    mode = final.stat().st_mode if final.exists() else None
    if mode is not None and stat.S_ISDIR(mode):
        raise IsADirectoryError(errno.EISDIR, "this is a folder")
    if mode is not None and not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "this is not an ordinary file")
    # Renaming asks only the folder's permission, and not the file's.
    if mode is not None and not (mode & 0o222 and os.access(final, os.W_OK)):
        raise PermissionError(errno.EACCES, "the file is read-only")
    draft = final.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "x", encoding="utf-8") as file:
            if mode is not None:
                os.chmod(draft, mode)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, final)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str], trusted: bool | None = None) -> Contents:
    """Read a fit, and run none of its code. `trusted` is as in `ucreg.load`."""
    if trusted is not None:
        trusted = options.flag("trusted", trusted)
    content, saved = _json(path)
    version = saved.get("version")
    if type(version) is int and version > VERSION:
        raise SavedFileError(
            f"{path} has the newer format version {version}; this ucreg "
            f"({__version__}) reads up to version {VERSION}. Upgrade ucreg."
        )
    try:
        integrity.require_checksum(saved)
        contents = _contents(content)
        record = contents.record
        designs = [record.design, *([record.index.design] if record.index else [])]
        doubts = [] if trusted else [design.doubts(each) for each in designs]
    except Exception as error:  # Whatever is wrong inside, the file is at fault.
        raise SavedFileError(
            f"{path} is damaged or cannot be rebuilt here: {error!r:.500}."
        ) from error
    for each, code in zip(designs, doubts, strict=False):
        if code and trusted is False:
            raise SavedFileError(_refusal(path, code))
        if code:
            design.forbid(each, _refusal(path, code))
    return contents


def _contents(text: str | bytes) -> Contents:
    with _ONE_AT_A_TIME:
        saved = json.loads(text, object_hook=codec.decode)
    contents: Contents = FILE.load(migrate(saved))
    integrity.rehearse(contents)
    return contents


def _refusal(path: Any, doubts: list[str]) -> str:
    quotes = (f"`{c[:_QUOTED]}`" + "..." * (len(c) > _QUOTED) for c in doubts)
    # Control characters could hide the code on a terminal.
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in ", ".join(quotes))
    return (
        f"The formula in {path} has Python code that is not known to be harmless: "
        f"{shown}. None of it has run. If you trust the file, load it with "
        "trusted=True."
    )


def _json(path: str | os.PathLike[str]) -> tuple[bytes, dict[str, Any]]:
    file, saved = Path(path).expanduser(), None
    content = file.read_bytes() if file.stat().st_size <= _LARGEST else b""
    with suppress(ValueError, RecursionError):
        saved = json.loads(content)
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise SavedFileError(
            f"{path} is not a saved ucreg fit, or is truncated. load reads only what "
            "results.save wrote, which is JSON of at most 1 GB."
        )
    return content, saved
