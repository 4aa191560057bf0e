"""Brings what earlier releases stored up to today's formats, as it is read. No file is rewritten.

Every value here is literal, so that a change to a packaged config or model cannot reach stored work.
"""

import io
from collections.abc import Mapping, Sequence
from typing import Any

Json = dict[str, Any]

# The classes that `.keras` files name, and those that now load them
KERAS_CLASSES = {
    **dict.fromkeys(("ViewCounter", "TaughtCounter"), "TiledCounter"),
    **dict.fromkeys(("QuestionCounter", "SubjectCounter", "AnyHeadCounter"), "PaperCounter"),
}

# The fingerprints of the weights that were shipped before runs and pages noted that they began with such
SHIPPED_NAMES = {
    "c3aa76c0c57c8c6f01e9cd6645608701": "counter",
    "1403255ec15921b36e09f37a43b3db0d": "counter",
    "11e983c0268506a140c8d8e20e62e835": "counter",
    "029c87918444bbc31d972e56b9a3a6e6": "captioner",
    "86e1c1b94d777a8f71ccc9012c39ffd9": "captioner",
}

# How each kind of model behaved before model format 8 and workdir format 3
_BEFORE_8: dict[str, Json] = {
    **{kind: {"least_zero": 0.0} for kind in ("counter", "lessons")},
    "captioner": {"guessed_words": [], "guess_weight": 0.0},
}

AS_IT_IS = "as it is"  # Stands for the stamp of a count that was checked before there were any

# How models before version 6 behaved, where they had no key for it
_COMMON = {"backbone_precision": "float32", "precision": "float32", "xla": True}
_CAPTIONER = {"map_cells": 0, "map_scale": 1, "box_units": 0, "box_weight": 0.0, "absent_weight": 0.0}
_CAPTIONER |= dict.fromkeys(("region_context", "sentence_rules", "every_caption", "fixed_convolution"), False)
_TILING = {
    "margin": 0.1,
    "long_aspect": 2.2,
    "tile_aspect": 1.35,
    "most_along": 16,
    "smallest_tile": 44,
    "reduced": 1.3,
    "reduced_divisor": 2,
    "much_reduced": 2,
    "much_reduced_divisor": 5,
    "small_area": 0.01,
    "small_objects": 1.2,
    "large_side": 0.6,
    "large_score": 0.5,
    "full_share": 0.75,
    "centre_slack": 0.15,
    "tiles_iou": 0.4,
    "kinds_iou": 0.7,
    "sure_score": 0.9,
    "unread_confidence": 0.75,
    "range_deviations": 3.3,
    "few": 8,
    "spread_below": 0.8,
    "spread_above": 1.25,
    "least_confidence": 0.02,
}


def model(stored: Mapping[str, Any], reports: Sequence[Json] = ()) -> Json:
    """Upgrades a `model.json`, or the same values in a `.keras` file. `reports` are the folder's `learned.json`."""
    upgraded = _model_6(stored, reports) if stored["format_version"] < 6 else dict(stored)
    if upgraded["format_version"] < 7 and upgraded["config"].get("kind") == "counter":
        upgraded["matcher"] = None
    if upgraded["format_version"] < 8:
        upgraded["config"] = upgraded["config"] | _BEFORE_8.get(upgraded["config"].get("kind"), {})
    return upgraded | {"format_version": 8}


def _model_6(stored: Mapping[str, Any], reports: Sequence[Json]) -> Json:
    config, _ = _config(stored["config"] | {"task": stored["task"]})
    added: Json = {}
    if config["kind"] in ("counter", "lessons"):
        config["kind"], old = "counter", stored.get("lessons", [])
        lessons = [own | {"question": _question(own, old, reports), "units": config["lesson_units"]} for own in old]
        added = {"tiling": _TILING, "lessons": lessons}
    return {**stored, **added, "format_version": 6, "kind": config["kind"], "config": config}


def run(stored: Mapping[str, Any]) -> Json:
    """Upgrades a `run.json`."""
    upgraded = _run_2(stored) if stored["format_version"] < 2 else dict(stored)
    if upgraded["format_version"] < 3 and (added := _BEFORE_8.get(upgraded["config"].get("kind"))):
        upgraded |= {name: upgraded.get(name, {}) | added for name in ("config", "later_keys")}
    return upgraded | {"format_version": 3}


def _run_2(stored: Mapping[str, Any]) -> Json:
    """Version 1 did not say which packaged config or shipped model the run began with."""
    config, later_keys = _config(stored["config"])
    names = {  # The names that have stood for such a config, and have changed or gone since
        "counter": ["counter", "counter_fast"],
        "lessons": ["lessons"],
        "paper_counter": ["counter", "counter_fast", "counter_v1", "counter_heads"] * ("prompts" in config),
        "captioner": [
            f"captioner{data}{'_self_critical' * (config.get('objective') == 'self_critical')}"
            for data in ("", "_flickr8k")
        ],
    }[config["kind"]]
    shipped = SHIPPED_NAMES.get(stored["data"].get("--init_from"), "")
    added = {"packaged": dict.fromkeys(names, config), "later_keys": later_keys, "shipped_start": shipped}
    return {**stored, **added, "format_version": 2, "config": config}


def page_settings(stored: Mapping[str, Any]) -> Json:
    """Upgrades a page's `survey.json`. Version 1 kept the last learning alone, and always counted with it."""
    if stored["format_version"] >= 2:
        return dict(stored)
    last = stored["learning"]
    return {
        "question": stored["question"],
        "learnings": [last] if last else [],
        "model": last["folder"] if last else "",
    }


def page_answer(stored: Mapping[str, Any]) -> Json:
    """Upgrades one of a page's `answers`. Version 1 kept the corrected marks, and not the edits."""
    if stored.get("format_version", 1) >= 2:
        return dict(stored)
    counts = {}
    for question, old in stored["counts"].items():
        found = [mark | {"is_removed": False} for mark in old["marks"] if mark["score"] is not None]
        edits = [
            {"id": str(at), "removes" if mark["is_removed"] else "adds": mark | {"is_removed": False}}
            for at, mark in enumerate(old["marks"])
            if mark["is_removed"] == (mark["score"] is not None)
        ]
        counts[question] = old | {"found": found, "edits": edits, "confirmed": AS_IT_IS * old["is_checked"]}
    return {**stored, "counts": counts}


def keras_weights(file: Any, config: Mapping[str, Any], version: int) -> Any:
    """Returns the HDF5 weights of a `.keras` file, under today's names for the layers' attributes."""
    import h5py

    if version >= 6 or "prompts" not in config:
        return file
    moves = {"layers/top_regions": "front_end/region_stage"}
    if config["kind"] == "counter":
        moves = {"head": "head/network", "vars": "head/vars", "layers/top_regions": "head/region_stage"}
        moves |= {"layers/scorers": "adapters/residuals"}
    moved = h5py.File(io.BytesIO(), "w")
    for old, new in ({name: name for name in file if name != "layers"} | moves).items():
        if old in file:
            file.copy(old, moved, new)
    moved.pop("head/vars/2", None)  # A second copy of the lessons' scenes
    if "head/irlc" in moved:
        moved.move("head/irlc", "head/count")
    return moved


def _config(old: Json) -> tuple[Json, Json]:
    """Returns the config, and the keys that it lacked. Its kind was not stored, but each had a key of its own."""
    dropped, lacking = {"int8", "int8_records"}, dict[str, Any]()
    new: Json = {"task": "counting", "kind": "paper_counter"}
    if old.get("task") == "captioning":
        new, lacking = {"kind": "captioner"}, _CAPTIONER
    elif "view_regions" in old:
        new |= {"kind": "lessons" if "lesson_units" in old else "counter", "head": "evidence_v1"}
        dropped, lacking = dropped | {"samples", "apart_weight"}, {"zero_weight": 1.0}
    elif "head" not in old:
        new |= {"front_end": "subject", "head": "irlc_v1", "head_options": {}}
    elif "prompts" in old:  # These weights had no effect.
        new |= {"front_end": "subject", "count_weight": 1.0, "box_weight": 0.0, "apart_weight": 0.0}
    else:
        new, lacking = new | {"front_end": "question"}, {"proposal_overlap": 1.0}
    lacking = {key: value for key, value in (_COMMON | lacking).items() if key not in old}
    if old.get("int8"):
        lacking["backbone_precision"] = "int8"
    return {key: value for key, value in old.items() if key not in dropped} | lacking | new, lacking


def _question(lesson: Json, lessons: Sequence[Json], reports: Sequence[Json]) -> str:
    """A lesson was stored under what the parser made of its question. It goes on answering to that `key` too."""
    subject = lesson["subject"]
    asked = [report.get("question") for report in reports if report.get("subject") == subject and report.get("is_kept")]
    if len(asked) == sum(own["subject"] == subject for own in lessons) == 1 and asked[0]:
        return asked[0]
    _, colours, condition, flags = lesson["key"].split("|")
    return "" if colours or flags else f"{subject} {condition}".strip()
