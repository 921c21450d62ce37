"""Fitted models, kept on disk under the content of their data and settings."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs
from pydantic import BaseModel

from feederfleet.errors import InputError
from feederfleet.forecasting.store import Stored, load_model, save_model


def fingerprint(*parts: object) -> str:
    """A hash of the content of tables, arrays, settings and plain values."""
    digest = hashlib.sha256()
    for piece in _pieces(parts):
        digest.update(len(piece).to_bytes(8))
        digest.update(piece)
    return digest.hexdigest()[:32]


def cache_folder() -> Path:
    return Path(os.environ.get("FEEDERFLEET_CACHE") or platformdirs.user_cache_dir("feederfleet"))


def cached(kind: str, key: str, fit: Callable[[], Stored]) -> Stored:
    """The model stored under `key`, fitted first if it is absent or damaged."""
    folder = cache_folder()
    path = folder / f"{kind}-{key}.safetensors"
    with contextlib.suppress(InputError, OSError):
        return load_model(path, kind)
    meta, arrays = fit()
    # A full or read-only cache costs the next run a fit, and nothing more.
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        save_model(path, kind, meta, arrays)
    # Through JSON, so that a first run gets exactly what later ones will read.
    return json.loads(json.dumps(meta)), arrays


def _pieces(part: object) -> Iterator[bytes]:
    if isinstance(part, pd.DataFrame) and set(part.dtypes) == {np.dtype(float)}:
        # Many times as fast as hashing column by column.
        yield from _pieces((repr(list(part.columns)), part.index, part.to_numpy()))
    elif isinstance(part, pd.DataFrame | pd.Series | pd.Index):
        if isinstance(part, pd.DataFrame):
            yield repr(part.dtypes.to_dict()).encode()
        # Equal instants hash alike, but their zone decides their clock times.
        yield str(getattr(part, "index", part).dtype).encode()
        yield pd.util.hash_pandas_object(part).to_numpy().tobytes()
    elif isinstance(part, np.ndarray):
        yield f"{part.dtype}{part.shape}".encode()
        yield repr(part.tolist()).encode() if part.dtype.hasobject else part.tobytes()
    elif isinstance(part, BaseModel):
        yield part.model_dump_json().encode()
    elif isinstance(part, dict):
        yield from _pieces(sorted(part.items()))
    elif isinstance(part, tuple | list):
        yield f"[{len(part)}]".encode()
        for item in part:
            yield from _pieces(item)
    else:
        yield repr(part).encode()
