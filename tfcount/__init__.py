"""Counts objects in a photograph and shows which ones, or captions it and shows where each word came from.

    import tfcount

    result = tfcount.load("counter").count("street.jpg", "How many people are there?")
    result.count, result.boxes

    result = tfcount.load("captioner").caption("beach.jpg")
    result.caption, result.words

The Keras layers are in `tfcount.layers`, and their losses in `tfcount.losses`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from tfcount.errors import ImageError, QuestionError, TfcountError

if TYPE_CHECKING:
    from tfcount.inference import LoadedCaptioner, LoadedCounter, load
    from tfcount.results import CaptionResult, CaptionWord, CountResult

__version__ = "0.1.0"
__all__ = [
    "CaptionResult",
    "CaptionWord",
    "CountResult",
    "ImageError",
    "LoadedCaptioner",
    "LoadedCounter",
    "QuestionError",
    "TfcountError",
    "load",
]


def __getattr__(name: str) -> Any:
    """Puts off importing TensorFlow, which takes seconds, until something needs it."""
    if name in __all__:
        module = "inference" if name.lower().startswith("load") else "results"
        return getattr(importlib.import_module(f"tfcount.{module}"), name)
    if name in ("layers", "losses"):
        return importlib.import_module(f"tfcount.{name}")
    raise AttributeError(f"module 'tfcount' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "layers", "losses"})
