"""Matches the names that different files give to one image."""

import collections
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

_LARGEST_COCO_ID = 581_929
_EXTENSIONS = re.compile(r"(\.(jpe?g|png|webp|bmp|gif|tiff?|heic|avif|npz))+$", re.IGNORECASE)
_PUBLIC = re.compile(r"(?:^|/)(?:(?:COCO_[a-z-]+[0-9]{4}_)?[0-9]{12}|VG_100K[^/]*/[0-9]+)$", re.IGNORECASE)


def coco_name(subset: str, image_id: int) -> str:
    return f"COCO_{subset}_{image_id:012d}.jpg"


class Finder:
    """Finds an image among `names`: by its path, else by its file name, else by the COCO id in it.

    Extensions do not matter. A name that fits several images fits none. Nor does one in another folder, unless it is
    COCO's or Visual Genome's, whose names are unique.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._by_key = collections.defaultdict[object, set[str]](set)
        for name in names:
            for key in _keys(name):
                self._by_key[key].add(name)

    def __call__(self, name: str) -> str | None:
        found = next((self._by_key[key] for key in _keys(name) if key in self._by_key), set())
        fitting = [other for other in found if _may_be_one_image(name, other)]
        return fitting[0] if len(fitting) == 1 else None


def is_public(name: str) -> bool:
    """Whether it is a name that COCO or Visual Genome gives, and so means one image in whatever folder."""
    return bool(_PUBLIC.search(_EXTENSIONS.sub("", name)))


def _may_be_one_image(first: str, second: str) -> bool:
    folders = (reversed(PurePosixPath(name).parent.parts) for name in (first, second))
    return is_public(first) or is_public(second) or all(one == other for one, other in zip(*folders, strict=False))


def _keys(name: str) -> list[object]:
    path = PurePosixPath(_EXTENSIONS.sub("", name))
    keys: list[object] = [("exact", name), ("path", str(path))]
    number = re.fullmatch(r"(?:COCO_[a-z-]+[0-9]{4}_)?([0-9]{12}|0|[1-9][0-9]{0,10})", path.name, re.IGNORECASE)
    if path.parent.name.startswith("VG_100K") and number and int(number[1]) <= _LARGEST_COCO_ID:
        return [*keys, ("visual genome", int(number[1]))]  # As a bare number, it would be taken for a COCO image.
    return [*keys, ("name", path.name), *([("coco", int(number[1]))] if number else [])]
