"""What a user can see of tfcount, as JSON values. `make_fixtures` stores them, and the tests compare them.

Only public names may be used here. `cli` runs a command line, and paths are relative to a release's fixtures.
"""

import base64
import csv
import dataclasses
import importlib
import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import safetensors
import tensorflow as tf
from PIL import Image
from tensorflow.core.protobuf import saved_model_pb2

import tfcount

OWN_HEAD = "--import=tests.compatibility.own_head"


def config_named(name):
    """The one place that knows where a packaged config's module is."""
    return importlib.import_module(f"tfcount.configs.{name}").get_config()


def config_values(name):
    return json.loads(json.dumps(config_named(name).to_dict()))


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def succeed(cli, *arguments):
    run = cli(*arguments)
    assert run.status == 0, run.err
    return run


def plain(tensor):
    values = np.asarray(tensor)
    if values.dtype.kind in "OS":
        return np.vectorize(bytes.decode, otypes=[object])(values).tolist()
    return (values.astype(float).round(5) if values.dtype.kind == "f" else values).tolist()


def answers(cli, command):
    """The rows of `count` or `caption`, and the columns of its CSV file. A failed row's wording may change."""
    run = cli(*command, "--json", "--output=rows.csv")
    assert run.rows, run.err
    with open("rows.csv", encoding="utf-8-sig", newline="") as file:
        columns = next(csv.reader(file))
    Path("rows.csv").unlink()
    rows = [{**row, "error": True} if "error" in row else row for row in run.rows]
    return {"status": run.status, "rows": rows, "columns": columns}


def figures(cli, command):
    with mock.patch.dict(os.environ, PATH=""):  # METEOR takes ten seconds where there is Java, and is null elsewhere.
        (row,) = succeed(cli, *command, "--json").rows
    return row


def python_answers(model, image, question=None):
    """What `tfcount.load` gives for one image: the result, the regions, and the Keras model's outputs."""
    loaded, pixels = tfcount.load(model), np.asarray(Image.open(image))[None]
    if question:
        result, regions = loaded.count(image, question), loaded.regions(image, question)
        outputs = loaded.model((pixels, tf.constant([question])))
    else:
        result, regions, outputs = loaded.caption(image), loaded.regions(image), loaded.model(pixels)
    return {
        "result": result.to_dict(),
        "regions": {name: plain(values) for name, values in regions.items()},
        "outputs": {name: plain(values) for name, values in outputs.items()},
    }


def records(folder):
    """A record folder's manifest and examples, as docs/reference/formats.md describes them."""
    manifest, examples = read_json(Path(folder, "manifest.json")), []
    if "photographs" in manifest:
        manifest["photographs"] = Path(manifest["photographs"]).name
    for shard in manifest["shards"]:
        assert shard.pop("bytes") == Path(folder, shard["file"]).stat().st_size
        for serialized in tf.data.TFRecordDataset(str(Path(folder, shard["file"]))).as_numpy_iterator():
            features = tf.train.Example.FromString(serialized).features.feature
            examples.append({name: _feature(name, features) for name in features})
    for skipped in manifest["skipped"]:
        del skipped["detail"]
    return {"manifest": manifest, "examples": examples}


def _feature(name, features):
    kind = features[name].WhichOneof("kind")
    values = list(getattr(features[name], kind).value) if kind else []
    if f"{name}_shape" in features:
        return plain(np.frombuffer(values[0], "<f2"))
    return [base64.b64encode(value).decode() if name == "encoded" else value for value in values]


def weights(path):
    """A safetensors file's arrays, and the notes in its metadata."""
    with safetensors.safe_open(path, framework="numpy") as file:
        arrays = {name: file.get_tensor(name) for name in list(file.keys())}
        return arrays, json.loads(file.metadata()["tfcount"])["notes"]


def last_checkpoint(workdir):
    return max(Path(workdir, "checkpoints").glob("step-*.safetensors"))


def signatures(cli, model):
    """Exports a model, and reads each signature's dtypes and shapes."""
    output = Path("served", Path(model).name)
    succeed(cli, "export", OWN_HEAD, f"--model={model}", f"--output={output}")
    (graph,) = saved_model_pb2.SavedModel.FromString((output / "1/saved_model.pb").read_bytes()).meta_graphs

    def described(tensors):
        return {
            name: f"{tf.as_dtype(tensor.dtype).name} {tf.TensorShape(tensor.tensor_shape)}"
            for name, tensor in sorted(tensors.items())
        }

    return {
        name: {"inputs": described(signature.inputs), "outputs": described(signature.outputs)}
        for name, signature in sorted(graph.signature_def.items())
        if not name.startswith("__")
    }


def flag_help(verb):
    """Each flag's text in the help of the verb's own binary."""
    command = [sys.executable, "-m", f"tfcount.cli.{verb}", "--help"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    _, *parts = re.split(r"^ {1,4}--(?:\[no\])?(\w+)", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def parameters(function):
    return [
        {"name": p.name, "kind": p.kind.name, **({} if p.default is p.empty else {"default": repr(p.default)})}
        for p in inspect.signature(function).parameters.values()
    ]


def fields(result_class):
    return [field.name for field in dataclasses.fields(result_class)]


def bases(public_class):
    """The base classes that a user may catch or test for."""
    names = {*tfcount.__all__, "ValueError", "Exception", "Layer", "Loss", "GeneratorBasedBuilder"}
    return [base.__name__ for base in public_class.__mro__[1:] if base.__name__ in names]
