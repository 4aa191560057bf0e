"""Reads a backbone's weights in the background while TensorFlow is imported, which keeps only one core busy."""

import concurrent.futures
import contextlib
import json
import math
from pathlib import Path

import numpy as np

from tfcount.backbones import hub
from tfcount.errors import TfcountError

WEIGHTS = "model.safetensors"
ALIGNMENT = 64  # TensorFlow's, in bytes

_begun = dict[Path, concurrent.futures.Future[dict[str, np.ndarray]]]()


def begin(backbone: str, revision: str, folder: Path | None, tower: str) -> None:
    """Starts on the tensors whose names hold `tower`, if their file is on this machine."""
    with contextlib.suppress(TfcountError):  # The model says what is wrong, once it needs the file.
        if (found := hub.at_hand(backbone, revision, [WEIGHTS], folder)) and found not in _begun:
            pool = concurrent.futures.ThreadPoolExecutor(1)
            _begun[found] = pool.submit(_read, found / WEIGHTS, tower)
            pool.shutdown(wait=False)


def take(folder: Path, name: str) -> np.ndarray | None:
    """Hands a tensor over, once. Returns None for one that was not read."""
    reading = _begun.get(folder)
    return None if reading is None or reading.exception() else reading.result().pop(name, None)


def aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Returns an empty float32 array that TensorFlow can take without a copy."""
    memory = np.empty((size := 4 * math.prod(shape)) + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size].view(np.float32).reshape(shape)


def _read(path: Path, tower: str) -> dict[str, np.ndarray]:
    """The safetensors library would hold the interpreter's lock while it copies, and so hold up the import."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        entries = {name: own for name, own in json.loads(file.read(length)).items() if tower in name}
        arrays = {name: aligned(own["shape"]) for name, own in entries.items() if own["dtype"] == "F32"}
        for name, array in arrays.items():
            file.seek(8 + length + entries[name]["data_offsets"][0])
            if file.readinto(array.data) != array.nbytes:
                raise EOFError(name)
    return arrays
