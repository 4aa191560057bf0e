"""End to end, against a real TF Serving that the test starts on loopback. The rest of the REST client needs none."""

import base64
import json
import runpy
import shutil
import socket
import subprocess
import time
import urllib.error

import numpy as np
import pytest

import tfcount
from tests.conftest import ROOT

CLIENT = runpy.run_path(ROOT / "examples/serving/rest_client.py")


def test_the_rest_clients_body_has_the_documented_form():
    (instance,) = json.loads(CLIENT["to_body"](b"\xff\xd8", "dogs"))["instances"]
    assert instance == {"image_bytes": {"b64": base64.b64encode(b"\xff\xd8").decode()}, "question": "dogs"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="Needs tensorflow_model_server on the PATH.")
def test_tf_serving_answers_as_python_does(counter_export, tiny_model, photos):
    folder, port, image = counter_export.parent, free_port(), (photos / "0.png").read_bytes()
    flags = [f"--port={free_port()}", f"--rest_api_port={port}", f"--model_config_file={folder}/models.config"]
    flags += [
        "--rest_api_timeout_in_ms=600000",
        "--enable_batching",
        f"--batching_parameters_file={folder}/batching.config",
    ]
    with subprocess.Popen(["tensorflow_model_server", *flags]) as server:
        try:
            url, deadline, answer = f"http://127.0.0.1:{port}/v1/models/counter", time.monotonic() + 120, None
            while answer is None:
                try:
                    answer = CLIENT["ask"](url, image, "How many dogs?")
                except urllib.error.URLError:
                    assert server.poll() is None and time.monotonic() < deadline
                    time.sleep(0.5)
            assert CLIENT["ask"](url, b"no image", "dogs")["count"] == -1
        finally:
            server.terminate()
    expected = tfcount.load(tiny_model).count(image, "dogs")
    np.testing.assert_allclose(answer["boxes"][: answer["count"]], expected.boxes, atol=0.05)
