"""A script that loads a SavedModel without tfcount, and answers requests: `python replay.py MODEL REQUESTS ANSWERS`.

Both files are JSON objects from signatures to tensors, each a serialised `TensorProto` in hexadecimal.
"""

import json
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

WITHOUT_TF32 = "--without_tf32"


def write(path: Path, by_signature: dict[str, dict[str, Any]]) -> None:
    encoded = tf.nest.map_structure(lambda values: tf.make_tensor_proto(values).SerializeToString().hex(), by_signature)
    path.write_text(json.dumps(encoded), encoding="utf-8")


def read(path: Path) -> dict[str, dict[str, Any]]:
    encoded = json.loads(path.read_bytes())
    return tf.nest.map_structure(lambda text: tf.make_ndarray(TensorProto.FromString(bytes.fromhex(text))), encoded)


def main(model: str, requests: str, answers: str, *options: str) -> None:
    tf.config.experimental.enable_tensor_float_32_execution(WITHOUT_TF32 not in options)
    loaded, outputs = tf.saved_model.load(model), {}
    for signature, inputs in read(Path(requests)).items():
        tensors = loaded.signatures[signature](**{name: tf.constant(values) for name, values in inputs.items()})
        outputs[signature] = {name: values.numpy() for name, values in tensors.items()}
    write(Path(answers), outputs)


if __name__ == "__main__":
    main(*sys.argv[1:])
