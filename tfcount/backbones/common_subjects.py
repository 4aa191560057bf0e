"""The text tower's queries for the subjects that people ask about most, computed ahead of time.

Encoding a subject reads all of the tower's 150 MB, and takes several times as long as the rest of an answer.
tools/common_subjects.py writes the file.
"""

import json
from pathlib import Path

import numpy as np
import safetensors

from tfcount.configuration.schema import Config

FILE = Path(__file__).with_name("common_subjects.safetensors")


def made_with(config: Config) -> str:
    """All that decides what a subject's queries are."""
    return json.dumps([config.backbone, config.backbone_revision, list(config["prompts"])])


def read(config: Config) -> dict[str, np.ndarray]:
    """Each subject's `(1, prompts, width)`. Empty for a config with another backbone or other prompts."""
    with safetensors.safe_open(FILE, framework="numpy") as file:
        notes = file.metadata()
        if notes["made_with"] != made_with(config):
            return {}
        return dict(zip(json.loads(notes["subjects"]), file.get_tensor("queries")[:, None], strict=True))
