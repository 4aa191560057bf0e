"""Runs the module that `--import` names."""

import importlib
import os
import sys
from pathlib import Path

from tfcount import startup
from tfcount.errors import TfcountError, first_line


def load(name: str) -> None:
    """`name` is a .py file, or a module that is installed or in the current folder."""
    module, folder = name, Path.cwd()
    if name.endswith(".py"):
        if not (file := Path(os.path.expanduser(name)).resolve()).is_file():
            raise TfcountError(f"--import={name}: no such file.")
        module, folder = file.stem, file.parent
    startup.import_tensorflow()
    sys.path.insert(0, str(folder))
    try:
        imported = importlib.import_module(module)
    except Exception as error:  # The user's own code
        raise TfcountError(f"--import={name} failed ({type(error).__name__}: {first_line(error)}).") from error
    finally:
        sys.path.remove(str(folder))
    if name.endswith(".py") and Path(getattr(imported, "__file__", None) or "").resolve() != file:
        raise TfcountError(f"--import={name}: another module is already named {module}. Rename the file.")
