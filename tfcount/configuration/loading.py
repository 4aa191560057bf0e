"""Makes a typed config from a packaged one, a user's file or a stored model's values, with any overrides."""

import ast
import contextlib
import importlib
import os
import pkgutil
import runpy
from collections.abc import Mapping
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from tfcount.configuration import earlier_captioner, kinds
from tfcount.configuration.kinds import Kind
from tfcount.configuration.schema import CAPTIONING, COUNTING, Config, Role
from tfcount.errors import TfcountError, first_line
from tfcount.types import PathLike
from tfcount.wording import suggestion

ConfigLike: TypeAlias = PathLike | Mapping[str, Any]

_TESTED_REVISIONS = {
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}


def names() -> list[str]:
    """Lists the configs that come with the package."""
    modules = pkgutil.iter_modules(importlib.import_module("tfcount.configs").__path__)
    return sorted(module.name for module in modules if not module.ispkg and not module.name.startswith("_"))


def load(
    source: ConfigLike,
    overrides: Mapping[str, Any] | None = None,
    stored_backbone: str | None = None,
    quiet: bool = False,
) -> Config:
    """Returns a checked config.

    Args:
        source: One of `names()`, a Python file with `get_config()`, or what that function would return.
        overrides: New values for some keys. Text is read as it is in `--config.KEY=VALUE`.
        stored_backbone: That of the run, the model or the records that a captioner's config is to go on from.
        quiet: Whether to keep back the notice that another config is meant.
    """
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "config"
    name = earlier_captioner.meant(name, overrides or {}, stored_backbone, quiet)
    given = _read(name) if isinstance(source, str | os.PathLike) else ConfigDict(dict(source.items())).to_dict()
    if name.endswith(".py") and earlier_captioner.is_meant_by(given, overrides or {}, stored_backbone):
        with earlier_captioner.imported_instead():
            given = _read(name)
    if (task := str(given.pop("task", COUNTING))) not in kinds.DEFAULT_NAMES:
        raise TfcountError(f"{name}: task must be {' or '.join(kinds.DEFAULT_NAMES)}, not {task!r}.")
    given = _for_another_head(task, given, overrides or {})
    kind = kinds.find(task, given)
    schema = kind.config_class.schema()
    if unknown := sorted(given.keys() - schema):
        raise TfcountError(f"{name}: there is no config key {unknown[0]}.{_hint(unknown[0], kind)}")
    # Keys that a file does not set keep their packaged values, so it still works when a release adds a key.
    base = _base_values(kind, given)
    backbone = (overrides or {}).get("backbone") or given.get("backbone") or stored_backbone
    if task == CAPTIONING and earlier_captioner.is_siglip(str(backbone)):
        base = {key: value for key, value in _read(kinds.DEFAULT_NAMES[task]).items() if key in schema}
    values = {key: (value, f"{name}: {key}") for key, value in (base | given).items()}
    for key, value in (overrides or {}).items():
        if key in schema:
            values[key] = value if schema[key].type is str else _literal(value), f"--config.{key}"
        elif key != "task":
            raise TfcountError(f"--config.{key}: the config has no such key.{suggestion(key, schema)}")
        elif value != task:
            raise TfcountError(f"--config.task: {name} is a config for {task}. Name another config.")
    config = kind.config_class(**{key: schema[key].convert(*pair) for key, pair in values.items()})
    config.backbone_revision = config.backbone_revision or _TESTED_REVISIONS.get(config.backbone, "")
    config.complete()
    return config


def from_stored(task: str, stored: Mapping[str, Any], where: object) -> Config:
    """Returns the config of a stored model, which may be from a release with fewer keys or with more."""
    if task not in kinds.DEFAULT_NAMES:
        raise TfcountError(f"{where}: this tfcount does not know the task {task!r}. Upgrade tfcount.")
    kind = kinds.find(task, stored)
    schema = kind.config_class.schema()
    needed = [key for key, own in schema.items() if own.is_required and own.role in (Role.WEIGHTS, Role.MODEL)]
    if missing := [key for key in needed if key not in stored]:
        raise TfcountError(f"{where}: damaged (its config has no {', '.join(missing)}).")
    values = {key: value for key, value in _base_values(kind, stored).items() if schema[key].is_required}
    values |= {key: schema[key].convert(value, f"{where}: {key}") for key, value in stored.items() if key in schema}
    return kind.config_class(**values)


def _read(name: str) -> dict[str, Any]:
    if not name.endswith(".py"):
        if name not in names():
            raise TfcountError(f"{name}: no such config. Name a .py file, or one of: {', '.join(names())}.")
        return importlib.import_module(f"tfcount.configs.{name}").get_config().to_dict()
    try:
        return ConfigDict(runpy.run_path(os.path.expanduser(name))["get_config"]()).to_dict()
    except OSError as error:
        raise TfcountError(f"{name}: {first_line(error)}.") from error
    except Exception as error:  # The user's own code
        raise TfcountError(f"{name}: get_config() failed ({type(error).__name__}: {first_line(error)}).") from error


def _for_another_head(task: str, given: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Turns a config of a shipped counter's kind into `counter_heads`, if a head is named for it.

    Of `counter`'s values only the user's changes carry over. The rest suit its own head, such as a limit of 2,000.
    """
    is_named = given.keys() & {"prompts", "view_regions"} if "head" in given else "head" in overrides
    base = kinds.find(task, given.keys() - {"head"}).base_configs[-1]
    if not is_named or base not in ("counter", "counter_v1"):
        return given
    heads, shipped = _read("counter_heads"), _read("counter") if base == "counter" else {}
    changes = {
        key: value for key, value in given.items() if key not in shipped or (key in heads and value != shipped[key])
    }
    return {key: value for key, value in (heads | changes).items() if key != "task"}


def _base_values(kind: Kind, given: Mapping[str, Any]) -> dict[str, Any]:
    name = next(name for name in (pattern.format_map(given) for pattern in kind.base_configs) if name in names())
    return {key: value for key, value in _read(name).items() if key in kind.config_class.schema()}


def _hint(key: str, kind: Kind) -> str:
    for other in reversed(kinds.KINDS):
        if key in other.config_class.schema():
            if other.task != kind.task:
                return f' For {other.task}, also set task to "{other.task}".'
            if other.marker:
                return f" For a model such as {other.base_configs[-1]}, also set {' and '.join(other.markers)}."
    return suggestion(key, kind.config_class.schema())


def _literal(value: Any) -> Any:
    """Reads text as Python would. What is left as text may still do, as "false" does."""
    with contextlib.suppress(ValueError, SyntaxError):
        return ast.literal_eval(value)
    return value
