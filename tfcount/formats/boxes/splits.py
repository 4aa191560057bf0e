"""Picks the part of a folder of labels that `--split` asks for."""

import collections
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tfcount.errors import TfcountError
from tfcount.formats import held_out, image_lists
from tfcount.formats.boxes.label_files import Pair
from tfcount.formats.examples import Skipped
from tfcount.formats.held_out import DEV_NAMES
from tfcount.formats.image_names import Finder, with_slashes
from tfcount.formats.photographs import plain, stem_path
from tfcount.io import paths

_NAMES = "|".join(("train(?:ing|val)?", "test(?:ing|-dev)?", "eval(?:uation)?", "hold[ _-]?out", *DEV_NAMES))
_SPLIT = re.compile(rf"(?:obj_)?((?:{_NAMES})[0-9]*)(?:[ _-]?(?:data|set|images))?", re.IGNORECASE)
_LABEL_FOLDERS = ("annotations", "labels")


def is_list(file: str) -> bool:
    """Says whether a text file is named as a list of a split's images."""
    return "ImageSets/" in file or bool(_SPLIT.fullmatch(posixpath.basename(file).removesuffix(".txt")))


def of_folder(folder: str) -> str:
    """Returns the split that a folder is named after, or that one above it is, or ""."""
    return next((named[1].lower() for named in map(_SPLIT.fullmatch, folder.split("/")) if named), "")


def find(root: Path, files: Iterable[str], stated: Mapping[str, Sequence[str]] | None = None) -> dict[str, list[str]]:
    """Maps each split to its list of images, or else to its folders, as the names of the `files` in `root` show them.

    What a `data.yaml` has `stated` comes first, unless its lists are gone.
    """
    lists, folders = collections.defaultdict(list), collections.defaultdict(set)
    if root.name.lower() in _LABEL_FOLDERS and not paths.is_url(root):  # The lists lie beside it.
        beside = (*root.parent.glob("*.txt"), *root.parent.glob("ImageSets/Main/*.txt"))
        for own in (own for own in beside if _SPLIT.fullmatch(own.stem)):
            lists[own.stem].append(f"../{own.relative_to(root.parent).as_posix()}")
    for file in files:
        folder, name = posixpath.split(file)
        if name.endswith(".txt") and (folder.endswith("ImageSets/Main") or (not folder and is_list(file))):
            if not re.search("_(train|trainval|val|test).txt$", name):  # VOC also has a list for each class.
                lists[name.removesuffix(".txt")].append(file)
        elif named := of_folder(folder):
            folders[named].add(folder)
    found = {name: sorted(own) for name, own in folders.items()} | lists
    for name, places in (stated or {}).items():
        if name not in found or all(_is_there(root, place) for place in places):
            found[name] = list(places)
    return found


def select(
    pairs: Sequence[Pair], root: Path, splits: Mapping[str, Sequence[str]], split: str | None
) -> tuple[list[Pair], list[Skipped]]:
    """`split` is one of `splits`, or a file of image names."""
    if split is None:
        return _for_training(pairs, root, splits), []
    if split == held_out.ALL and split not in splits:
        return list(pairs), []
    if (image_list := paths.parse(split)).is_file():
        return _listed(pairs, [image_list])
    names = [split] if split in splits else [name for name in DEV_NAMES if name in splits and split in DEV_NAMES]
    if not names:
        known = f"its splits are {', '.join(splits)}" if splits else "it has no splits"
        raise TfcountError(f"--split={split}: no such file of image names, and no such split in {root} ({known}).")
    chosen, skipped = _members(pairs, root, splits[names[0]])
    if not chosen:
        raise TfcountError(f"--split={split}: {root} has no labels for {splits[names[0]][0]}.")
    return [one for one in pairs if one in chosen], skipped


def _members(pairs: Sequence[Pair], root: Path, places: Sequence[str]) -> tuple[set[Pair], list[Skipped]]:
    places = [with_slashes(place) for place in places]
    listed, skipped = _listed(pairs, [_list_file(root, place) for place in places if place.endswith(".txt")])
    return {*listed, *_in_folders(pairs, [place for place in places if not place.endswith(".txt")])}, skipped


def _for_training(pairs: Sequence[Pair], root: Path, splits: Mapping[str, Sequence[str]]) -> list[Pair]:
    """Goes by the splits whose photographs are at hand. What "train" has stays, though `val` may name it too."""
    present = {name: [own for own in places if _is_there(root, own)] for name, places in splits.items()}
    members = {name: _members(pairs, root, places)[0] for name, places in present.items()}
    split_of = {
        one: name
        for name in sorted(members, key=lambda own: (own == "train", held_out.is_held_out(own)))
        for one in members[name]
    }
    at_hand = {split_of.get(one, "") for one in pairs if one.file and one.photographs}
    unused = {*held_out.left_out(at_hand, root), *(set(members) - at_hand if at_hand - {""} else ())}
    return [one for one in pairs if split_of.get(one) not in unused]


def _is_there(root: Path, place: str) -> bool:
    return not place.endswith(".txt") or _list_file(root, with_slashes(place)).is_file()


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
    by_name = {name: one.key for one in pairs for name in one.photographs}
    by_stem = {one.key: one.key for one in pairs}
    for name, own in by_name.items():  # Its label file's name may have been changed.
        if (stem := posixpath.basename(stem_path(name))) != posixpath.basename(own):
            by_stem.setdefault(posixpath.join(posixpath.dirname(own), stem), own)
    finder, chosen, skipped = Finder(by_stem), set[str](), []
    for file in lists:
        for name in sorted(image_lists.read(file)):
            key = by_name.get(name) or finder.by_ending(stem_path(name))
            if len(keys := [key] if key else finder.ending_in(stem_path(name))) == 1:
                chosen.add(by_stem[keys[0]])
            else:
                cause = "fits several images" if keys else "has no labels and no photograph"
                skipped.append(Skipped("listed, but not found", f"{file} lists {name}, which {cause}."))
    return [one for one in pairs if one.key in chosen], skipped
