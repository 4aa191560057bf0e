"""What a user can see of tfcount, as JSON values. `make_fixtures` stores them, and the tests compare them.

Only public names, and the page's server, may be used here.
`cli` runs a command line, and paths are relative to a release's fixtures.
"""

import base64
import contextlib
import csv
import json
import os
import time
from pathlib import Path
from unittest import mock

import numpy as np
import safetensors
import tensorflow as tf
from PIL import Image
from tensorflow.core.protobuf import saved_model_pb2

import tfcount
from tfcount.demo import routes
from tfcount.demo.model_process import ModelProcess
from tfcount.demo.survey import Survey
from tfcount.demo.worker import Worker

OWN_HEAD = "--import=tests.compatibility.own_head"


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


class Page:
    """What a browser asks of the page's server."""

    def __init__(self, client):
        self._client = client

    def send(self, method, path, body=None):
        answer = self._client.open(path, method=method, json=body)
        assert answer.status_code < 300, answer.text
        return self.state()

    def add(self, file):
        self._client.post("/photographs", query_string={"name": Path(file).name}, data=Path(file).read_bytes())
        return next(own["id"] for own in self.state()["photographs"] if own["name"] == Path(file).name)

    def state(self):
        """Waits until nothing is left to do."""
        for _ in range(6000):
            time.sleep(0.1)
            state = self._client.get("/state").json
            assert not state["problems"], state["problems"]
            if not (state["doing"] or state["is_learning"] or any(own["is_waiting"] for own in state["photographs"])):
                return state
        raise TimeoutError(state)

    def photograph(self, id):
        state = self._client.get("/state", query_string={"chosen": id}).json
        return next(own for own in state["photographs"] if own["id"] == id)

    def everything(self):
        state = self.state()
        learning = state["learning"] and {name: state["learning"][name] for name in ("folder", "subjects", "warnings")}
        photographs = {own["name"]: self.photograph(own["id"]) for own in state["photographs"]}
        labels = self._client.get("/downloads/labels.csv").text
        return {"question": state["question"], "learning": learning, "photographs": photographs, "labels": labels}


@contextlib.contextmanager
def page(folder, model="counter"):
    with Survey.opened(Path(folder)) as survey:
        worker = Worker(survey, ModelProcess(), model, "captioner")
        worker.start()
        try:
            (client := routes.make_app(survey, worker, "token").test_client()).get("/state?token=token")
            yield Page(client)
        finally:
            worker.stop()
