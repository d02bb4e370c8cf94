"""The saved-file format: one JSON object, described in the manual."""

import json
import os
import secrets
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from ..._data.account import Account
from ..._diagnostics import CHECKS, Checks
from ..._diagnostics.study import Finding, Outcome
from ..._estimands.response import MeanModel, Response
from ..._inference.uncertainty import Uncertainty
from ..._version import __version__
from ...exceptions import SavedFileError
from ..record import Index, Record
from . import codec
from . import design as saved_design

FORMAT, VERSION = "ucreg-results", 1
_START = f'{{"format": "{FORMAT}"'.encode()


def _dump(record: Record, mean: MeanModel | None, checks: Checks) -> dict[str, Any]:
    fit = {field.name: getattr(record, field.name) for field in fields(record)}
    fit.update(
        {name: asdict(fit[name]) for name in ("account", "uncertainty", "response")}
    )
    fit["design"] = saved_design.dump(record.design)
    if record.index is not None:
        fit["index"] = vars(record.index) | {
            "design": saved_design.dump(record.index.design)
        }
    return {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "fit": fit,
        "mean_model": mean and asdict(mean),
        "diagnostics": {
            name: asdict(outcome) for name, outcome in checks.everything().items()
        },
    }


def _load(saved: dict[str, Any]) -> tuple[Record, MeanModel | None, Checks]:
    fit, mean = dict(saved["fit"]), saved["mean_model"]
    for name, kind in (
        ("account", Account),
        ("uncertainty", Uncertainty),
        ("response", Response),
    ):
        fit[name] = kind(**fit[name])
    fit["design"] = saved_design.load(fit["design"])
    if fit["index"] is not None:
        fit["index"] = Index(
            **fit["index"] | {"design": saved_design.load(fit["index"]["design"])}
        )
    if fit["params"].shape != (len(fit["design"].names),):
        raise ValueError("its coefficients do not match its design")
    outcomes = {}
    for name in CHECKS:
        outcome = saved["diagnostics"][name]
        outcomes[name] = Outcome(
            outcome["values"], outcome["finding"] and Finding(**outcome["finding"])
        )
    return (
        Record(**fit),
        mean and MeanModel(**mean | {"curve": Response(**mean["curve"])}),
        Checks(None, outcomes),
    )


def write(
    path: str | os.PathLike[str], record: Record, mean: MeanModel | None, checks: Checks
) -> None:
    """Write beside the destination and then rename, so a failure loses nothing."""
    text = json.dumps(codec.encode(_dump(record, mean, checks)), allow_nan=False)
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


def read(path: str | os.PathLike[str]) -> tuple[Record, MeanModel | None, Checks]:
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
