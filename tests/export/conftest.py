import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import tfcount
from tests.conftest import made_once
from tests.support import session_loader


def strings(values):
    return np.array(values, object)


@pytest.fixture(scope="session")
def counter_export(tiny_model, tmp_path_factory):
    folder = made_once(tmp_path_factory, "served", lambda path: tfcount.export_model(tiny_model, path / "counter"))
    return folder / "counter/1"


@pytest.fixture(scope="session")
def captioner_export(tiny_captioner, tmp_path_factory):
    return tfcount.export_model(str(tiny_captioner), tmp_path_factory.mktemp("models") / "captioner").path


@pytest.fixture
def serve(tmp_path):
    """Answers (signature, inputs) pairs through the C++ loader, in a process without tfcount."""

    def run(saved_model, *requests, python=sys.executable):
        files = tmp_path / "requests.pickle", tmp_path / "answers.pickle"
        files[0].write_bytes(pickle.dumps([(name, session_loader.as_lists(inputs)) for name, inputs in requests]))
        command, logging = [python, "-P", session_loader.__file__, saved_model, *files], {"TF_CPP_MIN_LOG_LEVEL": "1"}
        process = subprocess.run(command, env=os.environ | logging, stderr=subprocess.PIPE, text=True)
        # A graph optimiser that fails only logs it, and its work is left undone.
        assert process.returncode == 0 and "meta_optimizer" not in process.stderr, process.stderr
        return list(map(session_loader.as_arrays, pickle.loads(files[1].read_bytes())))

    return run
