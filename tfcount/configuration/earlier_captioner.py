"""Keeps commands working that were written when the `captioner` configs were Flickr8k's, on DINOv2."""

import contextlib
import importlib
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tfcount.configuration.schema import CAPTIONING, COUNTING
from tfcount.errors import TfcountError
from tfcount.io import paths, storage

CONFIGS = {"captioner": "captioner_flickr8k", "captioner_self_critical": "captioner_flickr8k_self_critical"}
SHIPPED_WEIGHTS = "029c87918444bbc31d972e56b9a3a6e6"  # The digest of the Flickr8k weights, as a workdir names them

_PATCH_SIZE = 16
_GRIDS = ("1", "4", "9", "16", "49")
_POOLED_GRIDS = ("25", "36")

_log = logging.getLogger(__name__)


def meant(name: str, overrides: Mapping[str, Any], stored_backbone: str | None, quiet: bool = False) -> str:
    """Returns the config that `name` stands for, given the backbone of the run or the records that it goes on from."""
    if name not in CONFIGS:
        return name
    if (backbone := overrides.get("backbone") or stored_backbone) and not is_siglip(str(backbone)):
        reason: str | None = f"the backbone is {backbone}"
    else:
        reason = None if overrides.get("backbone") else _misfit({key: str(value) for key, value in overrides.items()})
    if reason and not quiet:
        _log.info("The config `%s` is for SigLIP, but %s. So `%s` is used.", name, reason, CONFIGS[name])
    return CONFIGS[name] if reason else name


def is_meant_by(given: Mapping[str, Any], overrides: Mapping[str, Any], stored_backbone: str | None) -> bool:
    """Says whether a user's file, which gave these values, may have imported a `captioner` config as it was."""
    if given.get("task") != CAPTIONING:
        return False
    backbones = filter(None, (overrides.get("backbone"), given.get("backbone"), stored_backbone))
    values = {key: str(value) for key, value in {**given, **overrides}.items() if (key, value) != ("map_cells", 7)}
    return not all(is_siglip(str(backbone)) for backbone in backbones) or bool(_misfit(values))


@contextlib.contextmanager
def imported_instead(renamed: Mapping[str, str] = CONFIGS) -> Iterator[None]:
    """Makes the modules of some configs give their earlier values, which have other names now, for a while."""
    modules = {name: vars(importlib.import_module(f"tfcount.configs.{name}")) for name in (*renamed, *renamed.values())}
    present = {name: modules[name]["get_config"] for name in renamed}
    try:
        for name, earlier in renamed.items():
            modules[name]["get_config"] = modules[earlier]["get_config"]
        yield
    finally:
        for name, function in present.items():
            modules[name]["get_config"] = function


def is_siglip(backbone: str) -> bool:
    return (
        "siglip" in str(read_if_whole(Path(backbone).expanduser() / "config.json").get("model_type", backbone)).lower()
    )


def backbone_in(file: Path, section: str) -> str | None:
    """Returns the backbone that a description names, unless that is of a counter's."""
    found = (whole := read_if_whole(file)).get(section)
    is_a_captioner_s = isinstance(found, dict) and COUNTING not in (whole.get("task"), found.get("task"))
    return whole[section].get("backbone") if is_a_captioner_s else None


def backbone_of_unfinished(output: Path) -> str | None:
    """An unfinished record folder that does not name its backbone was begun when DINOv2 was the default."""
    beside = output if paths.is_url(output) else Path(f"{output.resolve()}.partial")
    note = read_if_whole(beside / "job.json") or read_if_whole(output / "job.json")
    return note.get("backbone", "facebook/dinov2-small") if note else None


def began_with_earlier_weights(run_file: Path) -> bool:
    data = read_if_whole(run_file).get("data")
    return isinstance(data, dict) and data.get("--init_from") == SHIPPED_WEIGHTS


def _misfit(overrides: Mapping[str, str]) -> str | None:
    if (size := overrides.get("image_size", "")).isdecimal() and int(size) % _PATCH_SIZE:
        return f"its patches do not divide image_size={size}"
    regions, number = overrides.get("regions", "grid"), overrides.get("num_regions", "1")
    is_pooled = regions == "grid" and overrides.get("pool_grid", "true").lower() in ("true", "1")
    if regions != "proposals" and "map_cells" not in overrides and number not in _GRIDS + _POOLED_GRIDS * is_pooled:
        return f"its map has no grid of {number} regions"
    return None


def read_if_whole(file: Path) -> dict[str, Any]:
    """A file that is missing or damaged says nothing here. Its own reader reports it."""
    with contextlib.suppress(TfcountError, OSError):
        return storage.read_json(file, dict)
    return {}
