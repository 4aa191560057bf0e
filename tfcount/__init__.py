"""Counts objects in a photograph and shows which ones, or captions it and shows where each word came from.

    import tfcount

    result = tfcount.load("counter").count("street.jpg", "How many people are there?")
    result.count, result.boxes

    result = tfcount.load("captioner").caption("beach.jpg")
    result.caption, result.words

`learn`, `prepare`, `train`, `evaluate` and `export_model` do what the verbs of the command line do. For Keras, there
are `question_dataset`, `caption_dataset`, `tfcount.layers`, `tfcount.losses`, `tfcount.metrics` and `tfcount.models`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from tfcount.errors import ImageError, QuestionError, TfcountError

if TYPE_CHECKING:
    from tfcount.captioning.inference import LoadedCaptioner
    from tfcount.counting.inference import LoadedCounter
    from tfcount.results import CaptionResult, CaptionWord, CheckedCaption, CheckedWord, CountResult
    from tfcount.workflows.evaluate import evaluate, score_predictions
    from tfcount.workflows.export import export_model
    from tfcount.workflows.learn import learn
    from tfcount.workflows.load import load
    from tfcount.workflows.prepare import prepare
    from tfcount.workflows.record_datasets import caption_dataset, question_dataset
    from tfcount.workflows.train import train

__version__ = "0.1.0"
__all__ = [
    "CaptionResult",
    "CaptionWord",
    "CheckedCaption",
    "CheckedWord",
    "CountResult",
    "ImageError",
    "LoadedCaptioner",
    "LoadedCounter",
    "QuestionError",
    "TfcountError",
    "caption_dataset",
    "evaluate",
    "export_model",
    "learn",
    "load",
    "prepare",
    "question_dataset",
    "score_predictions",
    "train",
]

_HOMES = {
    **dict.fromkeys(("CaptionResult", "CaptionWord", "CheckedCaption", "CheckedWord", "CountResult"), "results"),
    "LoadedCaptioner": "captioning.inference",
    "LoadedCounter": "counting.inference",
    **dict.fromkeys(("evaluate", "score_predictions"), "workflows.evaluate"),
    **dict.fromkeys(("caption_dataset", "question_dataset"), "workflows.record_datasets"),
    "export_model": "workflows.export",
    **{verb: f"workflows.{verb}" for verb in ("learn", "load", "prepare", "train")},
}
_MODULES = ("layers", "losses", "metrics", "models")


def __getattr__(name: str) -> Any:
    """Puts off importing TensorFlow, which takes seconds, until something needs it."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"tfcount.{_HOMES[name]}"), name)
    if name in _MODULES:
        return importlib.import_module(f"tfcount.{name}")
    raise AttributeError(f"module 'tfcount' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_MODULES})
