"""Matches the names that different files give to one image."""

import collections
import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePosixPath

_LARGEST_COCO_ID = 581_929
_EXTENSIONS = re.compile(r"(\.(jpe?g|png|webp|bmp|gif|tiff?|heic|avif|npz))+$", re.IGNORECASE)
_COCO_PREFIX = "(?:COCO_[a-z-]+[0-9]{4}_)?"
_PUBLIC = re.compile(rf"(?:^|/)(?:{_COCO_PREFIX}[0-9]{{12}}|VG_100K[^/]*/[0-9]+)$", re.IGNORECASE)


def coco_name(subset: str, image_id: int) -> str:
    return f"COCO_{subset}_{image_id:012d}.jpg"


def coco_id(name: str) -> int | None:
    """Returns the id in a file name that COCO gives. Any other number in a name would be a guess."""
    match = re.fullmatch(rf"{_COCO_PREFIX}([0-9]{{12}})", PurePosixPath(name).stem, re.IGNORECASE)
    return int(match[1]) if match else None


def with_slashes(name: str) -> str:
    return name.replace("\\", "/")


def has_image_suffix(name: str) -> bool:
    return bool(_EXTENSIONS.search(name[-10:]))


def composed(name: str) -> str:
    """Returns one of the two ways to write a letter such as "é". macOS names files with the other."""
    return unicodedata.normalize("NFC", name)


def spellings(name: str, image_id: int | str | None = None) -> set[str]:
    """Returns what people call an image: its path, its file name, that without the extension, and its id."""
    path = PurePosixPath(name)
    return {name, path.name, path.stem, name if image_id is None else str(image_id)}


def as_stored(name: str, holds: Callable[[str], bool]) -> str:
    """Drops the "train2014" or "val2014" of Karpathy's split from a name, if only the rest is held."""
    folder, _, rest = name.partition("/")
    return rest if folder in ("train2014", "val2014") and not holds(name) and holds(rest) else name


class Finder:
    """Finds an image among `names`, some of which may have `ids`.

    No method matches a name with one in another folder, unless it is COCO's or Visual Genome's, which are unique.
    """

    def __init__(self, names: Iterable[str], ids: Mapping[str, int | str | None] | None = None) -> None:
        self._ids = dict.fromkeys(names) | dict(ids or {})

    def __call__(self, name: str) -> str | None:
        """Finds it whatever its extension: by its path, else its file name, else the COCO id in it.

        A name that fits several images fits none.
        """
        found = next((self._by_key[key] for key in _keys(name) if key in self._by_key), [])
        fitting = [other for other in found if _may_be_one_image(name, other)]
        return fitting[0] if len(fitting) == 1 else None

    def by_ending(self, path: str) -> str | None:
        """Finds the longest name that `path` ends in, to the letter."""
        return next((ending for ending in _endings(path) if ending in self._ids), None)

    def ending_in(self, path: str) -> list[str]:
        """Finds the names that end in `path`, to the letter."""
        return self._by_ending.get(path, [])

    def by_spelling(self, name: str) -> list[str]:
        """Finds the images that have this path or id, or else those that the name's last part is a spelling of."""
        keys = map(composed, (name, name.rpartition("/")[2]))
        spelled = sorted({other for key in keys for other in self._by_spelling.get(key, [])})
        below = name.rpartition("../")[2]  # A step up names no folder.
        fitting = [other for other in spelled if _may_be_one_image(below, other.rpartition("../")[2])]
        for ending in _endings(name):
            if exact := [other for other in spelled if ending in (other, str(self._ids[other]))]:
                return [other for other in exact if ending == name or other in fitting]
        return fitting

    @functools.cached_property
    def _by_key(self) -> dict[object, list[str]]:
        return self._index(_keys)

    @functools.cached_property
    def _by_spelling(self) -> dict[object, list[str]]:
        return self._index(lambda name: set(map(composed, spellings(name, self._ids[name]))))

    @functools.cached_property
    def _by_ending(self) -> dict[object, list[str]]:
        return self._index(_endings)

    def _index(self, keys_of: Callable[[str], Iterable[object]]) -> dict[object, list[str]]:
        index = collections.defaultdict(list)
        for name in self._ids:
            for key in keys_of(name):
                index[key].append(name)
        return index


def is_public(name: str) -> bool:
    """Says whether it is a name that COCO or Visual Genome gives, and so means one image in whatever folder."""
    return bool(_PUBLIC.search(_EXTENSIONS.sub("", name)))


def _endings(path: str) -> Iterator[str]:
    parts = path.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _may_be_one_image(first: str, second: str) -> bool:
    folders = (reversed(PurePosixPath(composed(name)).parent.parts) for name in (first, second))
    return is_public(first) or is_public(second) or all(one == other for one, other in zip(*folders, strict=False))


def _keys(name: str) -> list[object]:
    path = PurePosixPath(_EXTENSIONS.sub("", composed(name)))
    keys: list[object] = [("exact", name), ("path", str(path))]
    number = re.fullmatch(_COCO_PREFIX + "([0-9]{12}|0|[1-9][0-9]{0,10})", path.name, re.IGNORECASE)
    if path.parent.name.startswith("VG_100K") and number and int(number[1]) <= _LARGEST_COCO_ID:
        return [*keys, ("visual genome", int(number[1]))]  # As a bare number, it would be taken for a COCO image.
    return [*keys, ("name", path.name), *([("coco", int(number[1]))] if number else [])]
