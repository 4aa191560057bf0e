"""What TF Serving reads beside a SavedModel: warm-up requests, a model list and batching parameters."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfcount.io import paths, storage

MODELS_CONFIG = "models.config"
BATCHING_CONFIG = "batching.config"
EXTRA_ASSETS = "assets.extra"

_BATCHING = """\
# Requests never share a batch: one deadline covers it, and a corrupt file fails all of it. A photograph keeps every
# core busy anyway. So this is only a queue, which bounds the memory that is in use at once.
max_batch_size { value: 1 }
batch_timeout_micros { value: 0 }
max_enqueued_batches { value: 100 }
num_batch_threads { value: 2 }
"""


def write_configs(folder: Path) -> None:
    """A file that is already there may have been edited, and is kept."""
    name, base_path = (
        json.dumps(text, ensure_ascii=False) for text in (model_name(folder), folder.resolve().as_posix())
    )
    fields = f'    name: {name}\n    base_path: {base_path}\n    model_platform: "tensorflow"\n'
    for file, text in (
        (MODELS_CONFIG, f"model_config_list {{\n  config {{\n{fields}  }}\n}}\n"),
        (BATCHING_CONFIG, _BATCHING),
    ):
        if not (folder / file).exists():
            with storage.atomic_file(folder / file) as temporary:
                temporary.write_text(text, encoding="utf-8")


def model_name(folder: Path) -> str:
    return folder.resolve().name


def write_warmup(saved_model: Path, name: str, requests: Mapping[str, Mapping[str, np.ndarray]]) -> None:
    """One `PredictionLog` for each signature, which the server runs before it takes requests.

    The package that has these messages pins TensorFlow to its own version, so their few fields are written here.
    """
    (saved_model / EXTRA_ASSETS).mkdir(exist_ok=True)
    file = saved_model / EXTRA_ASSETS / "tf_serving_warmup_requests"
    with paths.os_errors(file), tf.io.TFRecordWriter(str(file)) as writer:
        for signature, inputs in requests.items():
            request = _field(1, _field(1, name.encode()) + _field(3, signature.encode()))  # model_spec
            for key, values in inputs.items():
                tensor = tf.make_tensor_proto(values).SerializeToString()
                request += _field(2, _field(1, key.encode()) + _field(2, tensor))  # inputs
            writer.write(_field(6, _field(1, request)))  # predict_log, request


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protocol buffer field."""
    length, head = len(content), bytearray([number << 3 | 2])
    while length >= 0x80:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + content
