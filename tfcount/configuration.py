"""Loads a config by name or path, applies `--config.KEY=VALUE` overrides, and checks the values."""

import ast
import difflib
import importlib
import json
import math
import os
import pkgutil
import runpy
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from tfcount.errors import TfcountError, first_line

Config: TypeAlias = Any

COUNTING, CAPTIONING = "counting", "captioning"
# Each task's shipped model, and the config that other configs take their missing keys from
DEFAULTS = {COUNTING: "counter", CAPTIONING: "captioner"}
MAX_BEAM = 1000
MAX_LENGTH_PENALTY = 10

_TESTED_REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}
_CHOICES = {
    "regions": ("grid", "proposals", "transformer"),
    "image_code": ("backbone", "regions"),
    "normalization": ("layer", "l2"),
    "feedback": ("none", "conditional", "marginal"),
    "objective": ("likelihood", "self_critical"),
    "baseline": ("samples", "greedy"),
    "fusion": ("concat", "product"),
    "schedule": ("plateau", "exponential"),
    "precision": ("float32", "mixed_float16", "mixed_bfloat16"),
}

_Rule: TypeAlias = tuple[Callable[[Any], bool], str]
_AT_LEAST_ONE: _Rule = (lambda value: value >= 1, "at least 1")
_NOT_NEGATIVE: _Rule = (lambda value: value >= 0, "0 or more")
_POSITIVE: _Rule = (lambda value: value > 0, "above 0")
_SHARE: _Rule = (lambda value: 0 <= value < 1, "at least 0 and below 1")
_TEXTS: _Rule = (lambda value: len(value) > 0 and all(isinstance(text, str) for text in value), "one or more strings")
_RULES: dict[str, _Rule] = {
    **dict.fromkeys(("max_steps", "checkpoint_steps", "batch_size", "image_size", "num_regions"), _AT_LEAST_ONE),
    **dict.fromkeys(("max_count", "samples", "units", "interaction_units", "projection_units"), _AT_LEAST_ONE),
    **dict.fromkeys(("min_word_count", "max_words", "captions_per_image"), _AT_LEAST_ONE),
    **dict.fromkeys(("embedding_units", "lstm_units", "grounding_images", "plateau_steps"), _AT_LEAST_ONE),
    **dict.fromkeys(("learning_rate", "temperature", "share_counts", "share_boxes", "share_absent"), _POSITIVE),
    **dict.fromkeys(("dropout", "feature_dropout", "dev_share", "crop", "label_smoothing"), _SHARE),
    **{key: (choices.__contains__, f"one of {', '.join(choices)}") for key, choices in _CHOICES.items()},
    "prompts": (lambda value: _TEXTS[0](value) and all(text.count("{}") == 1 for text in value), "strings with one {}"),
    **dict.fromkeys(("rival_classes", "proposal_classes"), _TEXTS),
    "decay": (lambda value: 0 < value <= 1, "above 0 and at most 1"),
    "unlikely_subjects": (lambda value: all(isinstance(text, str) for text in value), "strings"),
    "beam": (lambda value: 1 <= value <= MAX_BEAM, f"from 1 to {MAX_BEAM}"),
    "length_penalty": (lambda value: 0 <= value <= MAX_LENGTH_PENALTY, f"from 0 to {MAX_LENGTH_PENALTY}"),
    "seed": (lambda value: 0 <= value < 2**31, "from 0 to 2147483647"),
}


def names() -> list[str]:
    """The configs that come with the package."""
    modules = pkgutil.iter_modules(importlib.import_module("tfcount.configs").__path__)
    return sorted(module.name for module in modules if not module.ispkg and not module.name.startswith("_"))


def load(name: str, overrides: Mapping[str, str] | None = None) -> Config:
    """Returns a locked `ConfigDict`. `name` is one of `names()`, or a Python file with `get_config()`."""
    config = _from_file(name) if name.endswith(".py") else _packaged(name)
    for key, text in (overrides or {}).items():
        if key not in config:
            raise TfcountError(f"--config.{key}: the config has no such key.{suggestion(key, config.keys())}")
        if key == "task" and text != config.task:
            raise TfcountError(f"--config.task: {name} is a config for {config.task}. Name another config.")
        config[key] = _parse(key, text, config[key])
    config.backbone_revision = config.backbone_revision or _TESTED_REVISIONS.get(config.backbone, "")
    if config.get("edge_model"):  # The model folder names it, and may be used from anywhere.
        config.edge_model = os.path.abspath(os.path.expanduser(config.edge_model))
    for key, value in config.items():
        is_valid, requirement = _RULES.get(key, _NOT_NEGATIVE if isinstance(value, int | float) else (bool, ""))
        if requirement and not is_valid(value):
            raise TfcountError(f"The config's {key} must be {requirement}, not {value!r}.")
    if config.get("objective") == "self_critical" and config.baseline == "samples" and config.samples < 2:
        raise TfcountError("The config's samples must be at least 2, since each is compared with the others.")
    return config.lock()


def counts_proposals(config: Config) -> bool:
    """Whether this is one of the counting paper's models, whose regions do not depend on the question."""
    return "head" in config


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest of `choices`, or "" if none is close."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def _packaged(name: str) -> Config:
    if name not in names():
        raise TfcountError(f"{name}: no such config. Name a .py file, or one of: {', '.join(names())}.")
    return importlib.import_module(f"tfcount.configs.{name}").get_config()


def _from_file(path: str) -> Config:
    try:
        config = ConfigDict(runpy.run_path(path)["get_config"]())
    except OSError as error:
        raise TfcountError(f"{path}: {first_line(error)}.") from error
    except Exception as error:  # The user's own code
        raise TfcountError(f"{path}: get_config() failed ({type(error).__name__}: {first_line(error)}).") from error
    # Keys that the file does not set keep their packaged values, so a file still works when a release adds a key.
    if (task := str(config.get("task", COUNTING))) not in DEFAULTS:
        raise TfcountError(f"{path}: task must be {' or '.join(DEFAULTS)}, not {task!r}.")
    if task == COUNTING and counts_proposals(config):
        complete = _packaged(own if (own := f"howmany_{config.head}") in names() else "howmany_softcount")
    else:
        complete = _packaged(DEFAULTS[task])
    for key, value in config.items():
        if key not in complete:
            hint = suggestion(key, complete.keys())
            if key in _packaged("howmany_softcount"):
                hint = " For one of the counting paper's models, also set head."
            if key in _packaged(DEFAULTS[CAPTIONING]):
                hint = f' For a captioner, also set task to "{CAPTIONING}".'
            raise TfcountError(f"{path}: there is no config key {key}.{hint}")
        complete[key] = _convert(f"{path}: {key}", value, complete[key])
    return complete


def _parse(key: str, text: str, default: Any) -> Any:
    if isinstance(default, bool):
        text = text.capitalize()
    try:
        value = text if isinstance(default, str) else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        value = text
    return _convert(f"--config.{key}", value, default)


def _convert(where: str, value: Any, default: Any) -> Any:
    """Gives `value` the type of `default`, where that loses nothing."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
    if isinstance(default, tuple):
        fits, wanted = isinstance(value, tuple | list), "a list"
    elif isinstance(default, ConfigDict):
        value = value.to_dict() if isinstance(value, ConfigDict) else value
        fits, wanted = isinstance(value, dict) and _is_json(value), "a dict of numbers, text and lists"
    elif isinstance(default, str):
        fits, wanted = isinstance(value, str), "text"
    elif isinstance(default, bool):
        fits, wanted = value in (True, False), "True or False"
    elif isinstance(default, int):
        fits, wanted = is_number and value == int(value), "a whole number"
    else:
        fits, wanted = is_number, "a number"
    if not fits:
        raise TfcountError(f"{where} must be {wanted}, not {value!r}.")
    return type(default)(value)


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return all(isinstance(key, str) and key.isidentifier() for key in value)
