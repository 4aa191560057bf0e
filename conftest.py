"""Set-up that the tests and the docstring examples share."""

import gc
import os
import signal

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["TFCOUNT_PRECISION"] = "float32"  # So that every machine tests the same. A test may name another.
if "PYTEST_XDIST_WORKER" in os.environ:  # Each worker has one core, on which further threads would only spin.
    os.environ.update(TF_NUM_INTRAOP_THREADS="1", OMP_NUM_THREADS="1")
# A shell's background job ignores Ctrl-C, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Tracing makes millions of objects, so the usual rate of garbage collection slows every test."""
    gc.freeze()
    gc.set_threshold(200_000, 20, 100)


@pytest.fixture(autouse=True)
def _names_for_docstrings(doctest_namespace):
    doctest_namespace["np"] = np
