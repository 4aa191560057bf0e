"""A user's `.keras` file with every public layer and the loss loads, and gives the same outputs."""

import subprocess
import sys

import numpy as np
import pytest

from tests.compatibility.observe import read_json
from tests.compatibility.releases import assert_holds, cases

# In a process of its own, since this one import must register all that the file names
PROGRAM = """
import json, sys
import keras, numpy as np
import tfcount.layers

model = keras.saving.load_model(f"keras/{sys.argv[1]}.keras")
inputs = dict(np.load("keras/inputs.npz"))
counts = inputs.pop("counts")
outputs = model(inputs)
loss = model.loss["irlc_rollouts"]
np.savez("today.npz", **outputs, loss=loss(counts, outputs["irlc_rollouts"]))
configs = {layer.name: layer.get_config() for layer in [*model.layers, loss]}
with open("today.json", "w") as file:
    json.dump({"configs": configs, "iterations": int(model.optimizer.iterations)}, file)
"""


@pytest.mark.usefixtures("in_a_copy")
@cases("keras")
def test_a_keras_file_gives_the_same_outputs(release, name, frozen):
    run = subprocess.run([sys.executable, "-c", PROGRAM, name], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert_holds(read_json("today.json"), frozen)
    with np.load("today.npz") as today, np.load(f"keras/{name}_outputs.npz") as outputs:
        for key, values in outputs.items():
            assert today[key].dtype == values.dtype, key
            np.testing.assert_allclose(today[key].astype(float), values.astype(float), 1e-4, 1e-4, err_msg=key)
