"""Names and saves the drawings of `count` and `caption`, and keeps them from being read as photographs."""

import collections
import re
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from tfcount.errors import TfcountError, UsageError
from tfcount.images.listing import list_images
from tfcount.io import storage

_DRAWING_FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **{f".{name.lower()}": name for name in ("PNG", "WEBP", "BMP")},
}


def images_in(argument: str, drawings: Path | None) -> list[str]:
    """Lists the image that `argument` names, or those in that folder.

    Leaves out a subfolder that this command draws into, so that a second run does not read the drawings.
    """
    if not (argument and (folder := Path(argument)).is_dir()):
        return [argument]
    images = list_images(folder)
    if drawings and folder.resolve() in drawings.resolve().parents:
        images = [path for path in images if drawings.resolve() not in path.resolve().parents]
    if not images:
        raise TfcountError(f"{argument}: this folder holds no images.")
    return list(map(str, images))


def paths_for(destination: Path, names: Sequence[Sequence[str]]) -> list[Path]:
    """Returns a distinct file for each input. In a folder, it is named after that input's `names`."""
    if destination.suffix.lower() in _DRAWING_FORMATS and not destination.is_dir():
        if len(names) == 1:
            return [destination]
        return [destination.with_stem(f"{destination.stem}-{number + 1}") for number in range(len(names))]
    if re.fullmatch(r"\.[A-Za-z]{3,4}", destination.suffix) and not destination.is_dir():
        raise UsageError(f"--draw takes a folder, or a file that ends in {', '.join(_DRAWING_FORMATS)}.")
    paths, uses = [], collections.Counter[str]()
    for parts in names:
        stem = "--".join(map(_slug, parts)) or "image"
        uses[stem.lower()] += 1
        paths.append(destination / (f"{stem}.png" if uses[stem.lower()] == 1 else f"{stem}.{uses[stem.lower()]}.png"))
    return paths


def _slug(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-").encode()[:100].decode(errors="ignore")


def save(drawing: Image.Image, path: Path) -> None:
    with storage.atomic_file(path, is_shared=True) as temporary:
        drawing.save(temporary, _DRAWING_FORMATS[path.suffix.lower()], quality=92)
