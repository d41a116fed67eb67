"""The saved file: its version, its checksum, and the errors for a damaged one."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from ..._base.files import write_atomically
from ..._model.fixed.model import FixedModel
from ..._model.model import Model
from ..._model.series.model import SeriesModel
from .quantized import KIND, describe_quantized, read_quantized
from .read import Node, read_model
from .series import describe_series, read_series
from .write import describe

FORMAT = "netsieve"
VERSION = 3


def save(model: Model | FixedModel | SeriesModel, path: str | os.PathLike[str]) -> None:
    if isinstance(model, SeriesModel):
        fields = describe_series(model)
    else:
        fields = describe(model) if isinstance(model, Model) else describe_quantized(model)
    document = {"format": FORMAT, "version": VERSION, **fields}
    document["checksum"] = _checksum(document)
    entries = (f' "{key}": {_as_lines(value)}' for key, value in document.items())
    write_atomically(path, ("{\n" + ",\n".join(entries) + "\n}\n").encode("ascii"))


def read(path: str | os.PathLike[str]) -> Model | FixedModel | SeriesModel:
    content, name = Path(path).read_bytes(), repr(os.fspath(path))
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is damaged, or is not a netsieve JSON file: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'{name} is not a netsieve file: it lacks "format": "{FORMAT}"')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise ValueError(f"{name} is damaged: its version must be a whole number from 1")
    if version > VERSION:
        raise ValueError(
            f"{name} has format version {version}, which is newer than the version {VERSION} "
            "that this release reads; upgrade netsieve"
        )
    try:
        stated, root = document.pop("checksum", None), Node(document, version)
        kind = root["kind"].choice(
            "dense", "rbf", *[KIND] * (version >= 2), *["series"] * (version >= 3)
        )
        model: Model | FixedModel | SeriesModel
        if kind == "series":
            model = read_series(root)
        else:
            model = read_quantized(root) if kind == KIND else read_model(root)
        if stated not in ("none", _checksum(document)):
            raise ValueError("its contents do not match its checksum")
    except (ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} is damaged: {error}") from None
    return model


def _checksum(document: dict[str, Any]) -> str:
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(canonical.encode("ascii")).hexdigest()


def _as_lines(value: Any) -> str:
    """A line for each input or layer, so that files can be read and compared."""
    if not isinstance(value, list) or not value:
        return json.dumps(value)
    return "[\n" + ",\n".join(f"  {json.dumps(item)}" for item in value) + "\n ]"
