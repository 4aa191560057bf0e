"""Reads a backbone's weights in the background while TensorFlow is imported, which keeps only one core busy."""

import concurrent.futures
import contextlib
import functools
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from tfcount.backbones import hub
from tfcount.errors import TfcountError

WEIGHTS = "model.safetensors"
ALIGNMENT = 64  # TensorFlow's, in bytes

_begun = dict[Path, concurrent.futures.Future[dict[str, np.ndarray | None]]]()


def begin(backbone: str, revision: str, folder: Path | None, tower: str) -> None:
    """Starts on the tensors whose names hold `tower`, if their file is on this machine."""
    with contextlib.suppress(TfcountError):  # The model says what is wrong, once it needs the file.
        if (found := hub.at_hand(backbone, revision, [WEIGHTS], folder)) and found not in _begun:
            pool = concurrent.futures.ThreadPoolExecutor(1)
            _begun[found] = pool.submit(_read_all, found / WEIGHTS, tower)
            pool.shutdown(wait=False)


def take(folder: Path, name: str) -> np.ndarray | None:
    """Hands a tensor over, and reads it now if that has not been done. Returns None as `_read` does."""
    reading = _begun.get(folder)
    ready = None if reading is None or reading.exception() else reading.result().pop(name, None)
    return _read(folder / WEIGHTS, name) if ready is None else ready


def aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Returns an empty float32 array that TensorFlow can take without a copy."""
    memory = np.empty((size := 4 * math.prod(shape)) + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size].view(np.float32).reshape(shape)


def _read(path: Path, name: str) -> np.ndarray | None:
    """Reads a tensor into `aligned` memory. Returns None unless the file has it in float32.

    The safetensors library would make a second copy, and hold the interpreter's lock meanwhile.
    """
    start, entries = _header(path, path.stat().st_mtime_ns)
    if (entry := entries.get(name, {})).get("dtype") != "F32":
        return None
    with path.open("rb") as file:
        file.seek(start + entry["data_offsets"][0])
        array = aligned(entry["shape"])
        return array if file.readinto(array.reshape(-1).data) == array.nbytes else None


@functools.lru_cache(8)
def _header(path: Path, version: int) -> tuple[int, dict[str, Any]]:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        return 8 + length, json.loads(file.read(length))


def _read_all(path: Path, tower: str) -> dict[str, np.ndarray | None]:
    return {name: _read(path, name) for name in _header(path, path.stat().st_mtime_ns)[1] if tower in name}
