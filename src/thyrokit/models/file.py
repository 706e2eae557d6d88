"""The model file: a zip of one JSON document and NumPy arrays. Nothing in it is ever executed."""

import dataclasses
import io
import json
import os
import pkgutil
import zipfile
import zlib
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from thyrokit.errors import InputError
from thyrokit.formats.atomic import replacing
from thyrokit.models import predictors
from thyrokit.models.predictors import Predictor

FORMAT = "thyrokit-model"
VERSION = 1
MAX_UNPACKED_BYTES = 1 << 30
_MANIFEST = "model.json"
_MAX_MANIFEST_BYTES = 64 << 20  # parsed, it takes many times its size


def write_model_file(path: str | os.PathLike[str], kind: str, content: dict[str, Any]) -> None:
    """Store `content`, which may nest JSON values, arrays and predictors. Equal content gives equal bytes."""
    members: dict[str, bytes] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name, buffer = f"{len(members)}.npy", io.BytesIO()
            np.save(buffer, value, allow_pickle=False)
            members[name] = buffer.getvalue()
            return {"$array": name}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Predictor) and dataclasses.is_dataclass(value):
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
            return {"$predictor": type(value).__module__.rpartition(".")[2], "fields": fields}
        raise TypeError(f"A model file cannot hold a {type(value).__name__}.")

    manifest = {"format": FORMAT, "version": VERSION, "kind": kind, "content": content}
    members[_MANIFEST] = json.dumps(manifest, default=encode, indent=1).encode()
    if limit := _passed_limit({name: len(data) for name, data in members.items()}):
        raise InputError(f"This model is over {limit}.")
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


def read_model_file(path: str | os.PathLike[str], kind: str) -> dict[str, Any]:
    """The content that `write_model_file` stored under `kind`."""
    name = Path(path).name
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, name, kind)
    except InputError:
        raise
    except OSError as error:
        if error.filename is None:  # a seek to where a damaged archive points
            raise _damaged(name) from error
        raise InputError(f"Cannot open the model file {os.fspath(path)}: {error.strerror}.") from error
    except (
        zipfile.BadZipFile, zlib.error, EOFError, LookupError, MemoryError, RuntimeError, TypeError, ValueError
    ) as error:  # fmt: skip
        raise _damaged(name) from error


def _damaged(name: str) -> InputError:
    return InputError(f"{name} is not a thyrokit model file, or is damaged or cut short.")


def _passed_limit(sizes: dict[str, int]) -> str | None:
    if sum(sizes.values()) > MAX_UNPACKED_BYTES:
        return f"{MAX_UNPACKED_BYTES >> 20} MiB, the limit for a model"
    if sizes.get(_MANIFEST, 0) > _MAX_MANIFEST_BYTES:
        return f"{_MAX_MANIFEST_BYTES >> 20} MiB of names and settings, the limit for a model"
    return None


def _read(archive: zipfile.ZipFile, name: str, kind: str) -> dict[str, Any]:
    if limit := _passed_limit({member.filename: member.file_size for member in archive.infolist()}):
        raise InputError(f"{name} unpacks to more than {limit}.")
    with archive.open(_MANIFEST) as member:  # in one bounded read, since a member's stated size may be false
        text = member.read(_MAX_MANIFEST_BYTES)
    header = json.loads(text)
    if header["format"] != FORMAT:
        raise ValueError("another format")
    if header["version"] > VERSION:
        raise InputError(
            f"{name} has format version {header['version']}, written by a newer thyrokit; "
            f"this one reads up to version {VERSION}. Upgrade thyrokit."
        )
    if header["kind"] != kind:
        raise InputError(f"{name} holds a model of kind {header['kind']!r}, and {kind!r} is needed here.")
    unread = set(archive.namelist())

    def decode(node: dict[str, Any]) -> Any:
        if "$array" in node:
            unread.remove(node["$array"])  # once each, so that memory stays within the unpacked size
            with archive.open(node["$array"]) as member:
                return np.lib.format.read_array(member, allow_pickle=False)
        if "$predictor" in node:
            return _predictor_class(node["$predictor"])(**node["fields"])
        return node

    return dict(json.loads(text, object_hook=decode)["content"])


def _predictor_class(kind: str) -> type[Predictor]:
    if kind not in {module.name for module in pkgutil.iter_modules(predictors.__path__)}:
        raise InputError(f"The model uses a predictor, {kind!r}, that this thyrokit lacks. Upgrade thyrokit.")
    module = import_module(f"{predictors.__name__}.{kind}")
    (found,) = (cls for cls in Predictor.__subclasses__() if cls.__module__ == module.__name__)
    return found
