"""Starts TensorFlow for the command line: late, quickly, and without its messages unless `TF_CPP_MIN_LOG_LEVEL=0`."""

import gc
import importlib
import logging
import os
import sys

# Keras imports these if they are there, for features that no verb uses. That takes from one second to several.
_UNUSED_BY_KERAS = ("matplotlib", "pandas", "sklearn")

is_command_line = False  # A program that uses tfcount as a library keeps its process as it is.


def import_tensorflow() -> None:
    """Code that does its first checks without TensorFlow calls this before it imports a module that needs it."""
    if not is_command_line:
        return
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0" or "tensorflow" in sys.modules:
        return
    # Some messages are written by C++ before the log level is read, so the descriptor itself is redirected.
    sys.stderr.flush()
    standard_error = os.dup(2)
    hidden = [name for name in _UNUSED_BY_KERAS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()  # The import makes a million objects that stay, and collecting among them costs a second.
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        importlib.import_module("tensorflow").config.list_physical_devices()
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        gc.enable()
        os.dup2(standard_error, 2)
        os.close(standard_error)
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
