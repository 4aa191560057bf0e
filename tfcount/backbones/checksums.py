"""Checks a pinned backbone's files. A damaged one may still load, and then gives wrong answers."""

import contextlib
import hashlib
import json
import logging
import os
from pathlib import Path

import huggingface_hub

from tfcount.errors import TfcountError

SKIP_VARIABLE = "TFCOUNT_SKIP_CHECKSUMS"
_WEIGHTS = "model.safetensors"

# By backbone and revision: the size of the weights, and the start of each file's `_checksum`
_KNOWN = {
    ("google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72"): (
        612_983_940,
        {
            _WEIGHTS: "4dbe0399f0b7d7c8dddf1535a98769cc",
            "config.json": "802a3203ca254df8a97a2283002fbb2f",
            "merges.txt": "f61f2adf497e6f5357c347aeb4646fab",
            "vocab.json": "51b8a58f8c87bc7af902c70cbcdd0287",
        },
    ),
    ("google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"): (
        812_672_320,
        {_WEIGHTS: "2c63cb7d1f2e95ba501893cbb8faeb4e", "config.json": "1ee75fca3c605f52abc8d7c6473d97cd"},
    ),
    ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"): (
        88_249_960,
        {_WEIGHTS: "ae1e99fcefd534ed978cdeb8326f0803", "config.json": "baeb58333a4d8d043a060d29eb61b00e"},
    ),
    ("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"): (
        46_807_446,
        {_WEIGHTS: "80c49dee3da4822c009c5a7fe591e922", "config.json": "45082cf690616b0a3e0b707a0be67676"},
    ),
    ("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"): (
        102_469_840,
        {_WEIGHTS: "773525d5821de224f8f30c33377b7a79", "config.json": "250926ce8a69e1777a16eefd5d764ff9"},
    ),
}

_log = logging.getLogger(__name__)


def verify(folder: Path, backbone: str, revision: str, is_users_own: bool) -> None:
    """Refuses a file that is not the pinned one. A user's own folder may also hold a copy that was saved anew."""
    if (backbone, revision) not in _KNOWN or os.environ.get(SKIP_VARIABLE):
        return
    size, checksums = _KNOWN[backbone, revision]
    if is_users_own and (folder / _WEIGHTS).stat().st_size != size:
        _log.warning("%s: these are not the weights of %s as published, so they cannot be checked.", folder, backbone)
        return
    for name, expected in checksums.items():
        if _has_checksum(file := folder / name, expected):
            continue
        if is_users_own and name == "config.json":
            _log.warning("%s: differs from that of %s, which may change the answers.", file, backbone)
            continue
        remedy = (
            f"Replace it with https://huggingface.co/{backbone}/resolve/{revision}/{name}, or set {SKIP_VARIABLE}=1 if "
            "you have changed it on purpose."
            if is_users_own
            else f"Fetch it again with `hf download {backbone} {name} --revision {revision} --force-download`."
        )
        raise TfcountError(f"{file}: damaged (its checksum is not that of {backbone}'s). {remedy}")


def _has_checksum(file: Path, expected: str) -> bool:
    """Reads the file only if it has changed since it was last found sound."""
    status, note = file.stat(), None
    state = json.dumps([str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns, expected])
    with contextlib.suppress(OSError):  # Without a cache that can be written, it is read each time.
        note = huggingface_hub.cached_assets_path("tfcount", "checked") / hashlib.sha256(state.encode()).hexdigest()
        if note.exists():
            return True
    if (is_sound := _checksum(file).startswith(expected)) and note:
        with contextlib.suppress(OSError):
            note.touch()
    return is_sound


def _checksum(file: Path) -> str:
    """Text goes by its content, since git on Windows and `transformers` lay it out in other ways."""
    if file.name == _WEIGHTS:
        with file.open("rb") as weights:
            return hashlib.file_digest(weights, "sha256").hexdigest()
    content = file.read_bytes()
    if file.suffix == ".txt":
        content = b"\n".join(line for line in content.splitlines() if line and not line.startswith(b"#version"))
    with contextlib.suppress(ValueError):
        content = json.dumps(json.loads(content), sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()
