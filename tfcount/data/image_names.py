"""Matches the names that different files give to one image."""

import collections
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

_LARGEST_COCO_ID = 581_929
_EXTENSIONS = re.compile(r"(\.(jpe?g|png|webp|bmp|gif|tiff?|heic|avif|npz))+$", re.IGNORECASE)


def coco_name(subset: str, image_id: int) -> str:
    return f"COCO_{subset}_{image_id:012d}.jpg"


class Finder:
    """Finds an image among `names`: by its path, else by its file name, else by the COCO id in it.

    Extensions do not matter. A name that fits several images fits none.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._by_key = collections.defaultdict[object, set[str]](set)
        for name in names:
            for key in _keys(name):
                self._by_key[key].add(name)

    def __call__(self, name: str) -> str | None:
        found = next((self._by_key[key] for key in _keys(name) if key in self._by_key), set())
        return min(found) if len(found) == 1 else None


def _keys(name: str) -> list[object]:
    path = PurePosixPath(_EXTENSIONS.sub("", name))
    keys: list[object] = [("exact", name), ("path", str(path))]
    number = re.fullmatch(r"(?:COCO_[a-z-]+[0-9]{4}_)?([0-9]{1,12})", path.name, re.IGNORECASE)
    if path.parent.name.startswith("VG_100K") and number and int(number[1]) <= _LARGEST_COCO_ID:
        return [*keys, ("visual genome", int(number[1]))]  # As a bare number, it would be taken for a COCO image.
    return [*keys, ("name", path.name), *([("coco", int(number[1]))] if number else [])]
