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

from tfcount.configuration import kinds
from tfcount.configuration.schema import Config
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
    source: ConfigLike, overrides: Mapping[str, Any] | None = None, packaged: dict[str, dict[str, Any]] | None = None
) -> Config:
    """Returns a checked config.

    Args:
        source: One of `names()`, a Python file with `get_config()`, or what that function would return.
        overrides: New values for some keys. Text is read as it is in `--config.KEY=VALUE`.
        packaged: The values that some names are to have. Those that are read from the package are added to it.
    """
    overrides, known = overrides or {}, {} if packaged is None else packaged

    def read(name: str) -> dict[str, Any]:
        return _read(name) if name.endswith(".py") else known.get(name) or known.setdefault(name, _read(name))

    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "config"
    given = read(name) if isinstance(source, str | os.PathLike) else ConfigDict(dict(source.items())).to_dict()
    # Keys that a file does not set keep their packaged values, so it still works when a release adds a key.
    bases = (pattern.format(head=given.get("head")) for pattern in kinds.find(given, name).base_configs)
    base = read(next(own for own in bases if own in names()))
    chosen = {key: value for key, value in overrides.items() if key in ("head", "front_end")}
    config_class = kinds.find(base | given | chosen, name).config_class
    schema = config_class.schema()
    base = {key: value for key, value in base.items() if key in (*schema, "task", "kind")}
    values = {key: (value, f"{name}: {key}") for key, value in (base | given).items()}
    for key, value in overrides.items():
        values[key] = value if key not in schema or schema[key].type is str else _literal(value), f"--config.{key}"
    for key in ("task", "kind"):
        value, where = values.pop(key)
        if value != (own := getattr(config_class, key)):
            raise TfcountError(f"{where} must be {own} here, not {value!r}. Name another config.")
    for key, (_, where) in values.items():
        if key not in schema:
            hint = suggestion(key, schema) or " Check its task, kind, head and front_end."
            raise TfcountError(f"{where}: the config has no such key.{hint}")
    if missing := [key for key in schema if key not in values]:
        raise TfcountError(f"{name}: this config must also set {', '.join(missing)}.")
    config = config_class(**{key: schema[key].convert(*pair) for key, pair in values.items()})
    config.backbone_revision = config.backbone_revision or _TESTED_REVISIONS.get(config.backbone, "")
    config.complete()
    return config


def from_stored(stored: Mapping[str, Any], where: object) -> Config:
    """Returns the config of a stored model or run, from its own values alone."""
    config_class = kinds.find(stored, where, " Upgrade tfcount.").config_class
    schema = config_class.schema()
    if missing := [key for key in schema if key not in stored]:
        raise TfcountError(f"{where}: damaged (its config has no {', '.join(missing)}).")
    return config_class(**{key: own.convert(stored[key], f"{where}: {key}") for key, own in schema.items()})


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


def _literal(value: Any) -> Any:
    """Reads text as Python would. What is left as text may still do, as "false" does."""
    with contextlib.suppress(ValueError, SyntaxError):
        return ast.literal_eval(value)
    return value
