"""Picks the part of a folder of labels that `--split` asks for."""

import collections
import logging
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tfcount.errors import TfcountError
from tfcount.formats import image_lists
from tfcount.formats.boxes.label_files import Pair
from tfcount.formats.examples import Skipped
from tfcount.formats.image_names import Finder, with_slashes
from tfcount.formats.photographs import plain, stem_path
from tfcount.io import paths

_DEV_NAMES = ("dev", "val", "valid", "validation")
_SPLIT = re.compile(rf"(?:obj_)?((?:train|trainval|test|{'|'.join(_DEV_NAMES)})[0-9]*)(?:_data)?", re.IGNORECASE)

_log = logging.getLogger(__name__)


def is_list(file: str) -> bool:
    """Says whether a text file is named as a list of a split's images."""
    return "ImageSets/" in file or bool(_SPLIT.fullmatch(posixpath.basename(file).removesuffix(".txt")))


def find(files: Iterable[str]) -> dict[str, list[str]]:
    """Maps each split to its list of images, or else to its folders, as the names of a folder's `files` show them."""
    lists, folders = collections.defaultdict(list), collections.defaultdict(set)
    for file in files:
        folder, name = posixpath.split(file)
        if name.endswith(".txt") and (folder.endswith("ImageSets/Main") or (not folder and is_list(file))):
            if not re.search("_(train|trainval|val|test).txt$", name):  # VOC also has a list for each class.
                lists[name.removesuffix(".txt")].append(file)
        elif named := next(filter(None, map(_SPLIT.fullmatch, folder.split("/"))), None):
            folders[named[1].lower()].add(folder)
    return {name: sorted(own) for name, own in folders.items()} | lists


def select(
    pairs: Sequence[Pair], root: Path, splits: Mapping[str, Sequence[str]], split: str | None
) -> tuple[list[Pair], list[Skipped]]:
    """`split` is one of `splits`, or a file of image names."""
    if split is None:
        if len(splits) > 1:
            _log.warning("%s has the splits %s. All are used, since there is no --split.", root, ", ".join(splits))
        return list(pairs), []
    if (image_list := paths.parse(split)).is_file():
        return _listed(pairs, [image_list])
    names = [split] if split in splits else [name for name in _DEV_NAMES if name in splits and split in _DEV_NAMES]
    if not names:
        known = f"its splits are {', '.join(splits)}" if splits else "it has no splits"
        raise TfcountError(f"--split={split}: no such file of image names, and no such split in {root} ({known}).")
    places = [with_slashes(place) for place in splits[names[0]]]
    listed, skipped = _listed(pairs, [_list_file(root, place) for place in places if place.endswith(".txt")])
    chosen = {*listed, *_in_folders(pairs, [place for place in places if not place.endswith(".txt")])}
    if not chosen:
        raise TfcountError(f"--split={split}: {root} has no labels for {places[0]}.")
    return [one for one in pairs if one in chosen], skipped


def _list_file(root: Path, place: str) -> Path:
    """The path is often that of the computer that it was written on."""
    return root / (place if (root / place).is_file() else posixpath.basename(place))


def _in_folders(pairs: Sequence[Pair], places: Sequence[str]) -> list[Pair]:
    def folders(one: Pair) -> list[str]:
        parts = one.key.split("/")
        return ["/".join(parts[:end]) for end in range(len(parts))]

    finder = Finder({folder for one in pairs for folder in folders(one)})
    wanted = {finder.by_ending(plain(place)) for place in places}
    return [one for one in pairs if not wanted.isdisjoint(folders(one))]


def _listed(pairs: Sequence[Pair], lists: Sequence[Path]) -> tuple[list[Pair], list[Skipped]]:
    by_key, by_name = collections.defaultdict(list), {name: one.key for one in pairs for name in one.photographs}
    for one in pairs:
        by_key[one.key].append(one)
    finder, chosen, skipped = Finder(by_key), set[str](), []
    for file in lists:
        for name in sorted(image_lists.read(file)):
            key = by_name.get(name) or finder.by_ending(stem_path(name))
            if len(keys := [key] if key else finder.ending_in(stem_path(name))) == 1:
                chosen.update(keys)
            else:
                cause = "fits several images" if keys else "has no labels and no photograph"
                skipped.append(Skipped("listed, but not found", f"{file} lists {name}, which {cause}."))
    return [one for one in pairs if one.key in chosen], skipped
