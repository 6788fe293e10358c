"""Models as files that never change, swapped in by rename, so that anything may read them at any time.

A file is a line of JSON and then raw arrays, which are mapped and not read. Loading calls no code, so a
colleague's store can't run any. Models are derived data: one that doesn't load is trained again.
"""

import dataclasses
import hashlib
import importlib
import json
import mmap
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from runcast.store.folder import MODELS, write_atomically

T = TypeVar("T")

_FORMAT = 1  # raise it when a stored field changes its meaning; fields that come or go are noticed anyway
_PACKAGES = tuple(f"runcast.{name}." for name in ("features", "models", "limits", "prediction", "evaluation"))
_ALIGNMENT = 16


def publish(folder: Path, key: tuple[str, ...], model: object) -> None:
    """`model` is a frozen dataclass of arrays, JSON's scalars, tuples, lists, dicts and such dataclasses."""
    chunks: list[bytes] = []
    header = json.dumps({"format": _FORMAT, "model": _encoded(model, chunks, [0])}).encode()
    write_atomically(_path(folder, key), [header + b" " * (-(len(header) + 1) % _ALIGNMENT) + b"\n", *chunks])


def load(folder: Path, key: tuple[str, ...], kind: type[T]) -> T | None:
    """What was published under this key, or None if nothing was that this release can use."""
    try:
        with _path(folder, key).open("rb") as file:
            header = json.loads(file.readline())
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[file.tell() :]
        model = _decoded(header["model"], data) if header["format"] == _FORMAT else None
    except (OSError, ValueError, TypeError, KeyError, AttributeError, ImportError, RecursionError):
        return None
    return model if isinstance(model, kind) else None


def withdraw_all(folder: Path, but: Iterable[tuple[str, ...]] = ()) -> None:
    for path in set((folder / MODELS).glob("[!.]*")) - {_path(folder, key) for key in but}:
        path.unlink(missing_ok=True)


def _path(folder: Path, key: tuple[str, ...]) -> Path:
    return folder / MODELS / f"{key[0]}-{hashlib.blake2b(ascii(key).encode(), digest_size=12).hexdigest()}"


def _encoded(value: Any, chunks: list[bytes], offset: list[int]) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            raise TypeError(f"an array of {value.dtype} can't be stored")
        entry = {"array": value.dtype.str, "shape": value.shape, "at": offset[0]}
        chunks.append(value.tobytes() + bytes(-value.nbytes % _ALIGNMENT))
        offset[0] += len(chunks[-1])
        return entry
    if dataclasses.is_dataclass(value):
        fields = {f.name: _encoded(getattr(value, f.name), chunks, offset) for f in dataclasses.fields(value)}
        return {"class": f"{type(value).__module__}.{type(value).__name__}", "fields": fields}
    if isinstance(value, dict):
        return {"dict": {name: _encoded(item, chunks, offset) for name, item in value.items()}}
    if isinstance(value, tuple | list):
        return [_encoded(item, chunks, offset) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decoded(entry: Any, data: memoryview) -> Any:
    """Sequences come back as tuples."""
    if isinstance(entry, list):
        return tuple(_decoded(item, data) for item in entry)
    if not isinstance(entry, dict):
        return entry
    if "array" in entry:
        count = int(np.prod(entry["shape"]))
        return np.frombuffer(data, entry["array"], count, entry["at"]).reshape(entry["shape"])
    if "dict" in entry:
        return {name: _decoded(item, data) for name, item in entry["dict"].items()}
    if not entry["class"].startswith(_PACKAGES):
        raise ValueError("not a model")
    module, _, name = entry["class"].rpartition(".")
    kind = getattr(importlib.import_module(module), name)
    if {field.name for field in dataclasses.fields(kind)} != set(entry["fields"]):
        raise ValueError("another release's model")
    model = object.__new__(kind)
    for field, item in entry["fields"].items():
        object.__setattr__(model, field, _decoded(item, data))
    return model
