"""Starts the command line, and TensorFlow: late, quickly, and without its messages unless `TF_CPP_MIN_LOG_LEVEL=0`."""

import atexit
import gc
import importlib
import importlib.machinery
import importlib.util
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

USAGE_STATUS = 2
INTERRUPTED_STATUS = 128 + signal.SIGINT

# Keras imports these if they are there, for features that no verb uses. That takes from one second to several.
_UNUSED_BY_KERAS = ("cv2", "matplotlib", "pandas", "scipy", "sklearn")
# Parts of TensorFlow's API that answering does not use. They are a seventh of its modules.
_RARELY_USED = {
    f"tensorflow._api.v2.{name}"
    for name in ("compat.v1", "compat.v2", "lite", "feature_column", "__internal__.feature_column")
}

is_command_line = False  # A program that uses tfcount as a library keeps its messages.
owns_tensorflow = False  # Whether the command line imported it, so that its settings concern nobody else


class _LateImports:
    """An import finder that puts off loading a module of `_RARELY_USED` until something is taken from it."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in _RARELY_USED else None
        if spec and spec.loader:
            spec.loader = importlib.util.LazyLoader(spec.loader)
        return spec


def run_briefly(command: Callable[[], object]) -> None:
    """Runs a process's one command, for which starting and ending may be much of the time."""
    statuses: list[int] = []

    def exit_at_once() -> None:
        """Runs after the command's own exit handlers. All that is left is to take TensorFlow apart."""
        if owns_tensorflow and statuses:
            logging.shutdown()
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(statuses[0])

    atexit.register(exit_at_once)
    sys.meta_path.insert(0, _LateImports())
    try:
        command()
    except SystemExit as end:
        statuses += [end.code] if isinstance(end.code, int) else []
        raise


def exit_on_ctrl_c() -> None:
    """Makes Ctrl-C end the process at once, while there is nothing to clean up. An import would show a traceback."""
    if _handles_ctrl_c(signal.default_int_handler):
        signal.signal(signal.SIGINT, _exit)


def raise_on_ctrl_c() -> None:
    """Undoes `exit_on_ctrl_c`."""
    if _handles_ctrl_c(_exit):
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _handles_ctrl_c(handler: object) -> bool:
    return threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGINT) is handler


def _exit(*signal_details: object) -> None:
    os.write(2, b"Interrupted.\n")
    os._exit(INTERRUPTED_STATUS)


def share_gpu() -> None:
    """Has TensorFlow take GPU memory as it needs it, and not all at once, here and in any process started from here."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def import_tensorflow() -> None:
    """Code that does its first checks without TensorFlow calls this before it imports a module that needs it."""
    global owns_tensorflow
    share_gpu()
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
    interrupted = threading.Event()  # Ctrl-C waits, since an import that is cut short fails in unforeseeable ways.
    if defers := _handles_ctrl_c(signal.default_int_handler):
        signal.signal(signal.SIGINT, lambda *details: interrupted.set())
    gc.disable()  # The import makes a million objects that stay, and collecting among them costs a second.
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        importlib.import_module("tensorflow").config.list_physical_devices()
        owns_tensorflow = True
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        gc.enable()
        os.dup2(standard_error, 2)
        os.close(standard_error)
        if defers:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    if interrupted.is_set():
        raise KeyboardInterrupt
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
