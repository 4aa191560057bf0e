"""Loads a new SavedModel in a fresh process, and compares its answers with the Python model's."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from tfcount.export import replay
from tfcount.export.samples import Sample

from tfcount.errors import TfcountError

_PIXELS = 2


def check(saved_model: Path, samples: Mapping[str, Sample]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        requests, answers = Path(folder, "requests.json"), Path(folder, "answers.json")
        replay.write(requests, {signature: sample.inputs for signature, sample in samples.items()})
        command = [sys.executable, "-P", replay.__file__, *map(str, (saved_model, requests, answers))]
        if not tf.config.experimental.tensor_float_32_execution_enabled():  # As the Python model has computed
            command.append(replay.WITHOUT_TF32)
        process = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if process.returncode:
            lines = process.stderr.strip().splitlines()
            cause = lines[-1] if lines and process.returncode > 0 else "it was killed, perhaps for want of memory"
            raise TfcountError(f"The SavedModel does not run in a fresh process ({cause}). Nothing was exported.")
        for signature, outputs in replay.read(answers).items():
            if difference := _difference(outputs, samples[signature]):
                raise TfcountError(f"The SavedModel's {signature} {difference}. Nothing was exported.")


def _difference(outputs: Mapping[str, np.ndarray], sample: Sample) -> str:
    answers = outputs["count" if "count" in outputs else "caption"].ravel().tolist()
    if answers != sample.answers:
        return f"answers {answers}, and the Python model {sample.answers}"
    all_boxes = outputs["boxes"].reshape(len(answers), -1, 4) * sample.scale
    for boxes, expected in zip(all_boxes, sample.boxes, strict=True):
        # Rounding may swap two objects that score alike.
        gaps = np.abs(boxes[: len(expected), None] - np.reshape(expected, (-1, 4))).max(axis=-1)
        if expected and (gap := gaps.min(axis=0).max()) > _PIXELS:
            return f"has a box {gap:.0f} pixels from the Python model's"
    return ""
