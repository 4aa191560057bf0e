"""Starts TensorFlow without its start-up messages. Set `TF_CPP_MIN_LOG_LEVEL=0` to see them."""

import importlib
import logging
import os
import sys


def import_tensorflow() -> None:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0" or "tensorflow" in sys.modules:
        return
    # Some messages are written by C++ before the log level is read, so the descriptor itself is redirected.
    sys.stderr.flush()
    standard_error = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        importlib.import_module("tensorflow").config.list_physical_devices()
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
