"""Picks the captions that `--split` asks for, and finds their images' folders."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from tfcount.errors import TfcountError
from tfcount.formats import held_out, image_lists, image_names
from tfcount.formats.captions import Entry
from tfcount.formats.examples import Skipped
from tfcount.io import paths


def split_names(split: str, known: Sequence[str], use_restval: bool) -> list[str]:
    """Returns the `known` splits that `split` stands for. Karpathy's "restval" is usually training data too."""
    if split == "train" and use_restval:
        return [name for name in ("train", "restval") if name in known]
    if split in held_out.DEV_NAMES and split not in known:
        return [name for name in held_out.DEV_NAMES if name in known]
    return [split] if split in known else []


def select(entries: list[Entry], path: Path, split: str | None, use_restval: bool) -> tuple[list[Entry], list[Skipped]]:
    """`split` is a file of image names, a split named in the file at `path`, or one that Flickr8k lists beside it."""
    known = sorted({entry.split for entry in entries if entry.split})
    lists = {file.name.removeprefix("Flickr_8k.").removesuffix("Images.txt"): file for file in _flickr_lists(path)}
    if split is None:
        if not known and (held := held_out.left_out(lists, path)):
            unused = {name for own in held for name in image_lists.read(lists[own])}
            return [own for own in entries if unused.isdisjoint(image_names.spellings(own.image, own.image_id))], []
        held = held_out.left_out({entry.split or "" for entry in entries}, path)
        return [entry for entry in entries if entry.split not in held], []
    if split == held_out.ALL and split not in known:
        return entries, []
    if (image_list := paths.parse(split)).is_file():
        return _listed(entries, image_list)
    if names := split_names(split, known, use_restval):
        return [entry for entry in entries if entry.split in names], []
    if not known and (names := split_names(split, list(lists), use_restval=False)):
        return _listed(entries, lists[names[0]])
    choices = f"its splits are {', '.join(known or lists)}" if known or lists else "it names no splits"
    raise TfcountError(f"--split={split}: no such file of image names, and no such split in {path} ({choices}).")


def _flickr_lists(path: Path) -> list[Path]:
    return sorted(path.parent.glob("Flickr_8k.*Images.txt"))


def _listed(entries: list[Entry], image_list: Path) -> tuple[list[Entry], list[Skipped]]:
    wanted, found, kept = image_lists.read(image_list), set(), []
    for entry in entries:
        if matches := wanted & image_names.spellings(entry.image, entry.image_id):
            found |= matches
            kept.append(entry)
    missing = sorted(wanted - found)
    return kept, [Skipped("no captions", f"{image_list} lists {name}, which has no captions.") for name in missing]


def locate(entries: list[Entry], holds: Callable[[str], bool]) -> list[Entry]:
    """Karpathy's split puts COCO's images under "train2014" and "val2014". People also keep them in one folder."""
    return [dataclasses.replace(entry, image=image_names.as_stored(entry.image, holds)) for entry in entries]
