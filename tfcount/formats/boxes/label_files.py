"""Pairs each file of a folder of labels with the photograph that has its name."""

import collections
import dataclasses
import os
import posixpath
import re
import unicodedata
import urllib.parse
from collections.abc import Iterable
from pathlib import Path

from tfcount.formats.examples import Skipped
from tfcount.formats.image_names import Finder
from tfcount.formats.photographs import Photographs, plain, report_matches, stem_path
from tfcount.io import archives, decoding, paths


@dataclasses.dataclass(frozen=True)
class Pair:
    """A label file, if there is one, and the photographs that fit it. `key` is the plain path that they share."""

    key: str
    file: Path | None
    photographs: tuple[str, ...]

    def why_unusable(self) -> Skipped | None:
        if not self.photographs:
            return Skipped("no photograph", f"{self.file}: no photograph has its name.")
        if len(self.photographs) > 1:
            return Skipped("unclear name", f"{self.file}: it fits both {' and '.join(self.photographs[:2])}.")
        return None


def pair(root: Path, files: Iterable[str], photographs: Photographs | None) -> list[Pair]:
    """Returns a pair for each of the `files` in `root`, and then for each photograph that none of them fits."""
    keys = {file: stem_path(f"{posixpath.splitext(file)[0]}.jpg") for file in files}
    if photographs is None:  # Feature files find an image whatever its extension.
        return [Pair(key, root / file, (key,)) for file, key in keys.items()]
    beside, top = collections.defaultdict(list), _plain_absolute(root)
    if photographs.folder:
        folder = _plain_absolute(photographs.folder)
        for name in sorted(photographs.names):
            beside[posixpath.join(folder, stem_path(name))].append(name)
    found = {file: beside.get(posixpath.join(top, key), []) for file, key in keys.items()}
    # A photograph beside its own label file is not given to another split's file of the same name.
    others = Photographs(None, photographs.names.difference(*found.values()))
    pairs = [Pair(key, root / file, tuple(found[file] or others.with_stem(key))) for file, key in keys.items()]
    pairs = _by_changed_names(pairs, photographs.names.difference(*(one.photographs for one in pairs)))
    label_folders = collections.defaultdict(set)
    for one in pairs:
        for name in one.photographs:
            label_folders[posixpath.dirname(name)].add(posixpath.dirname(one.key))
    inside = {name: key for key, names in beside.items() for name in names if key.startswith(f"{top}/")}
    for name in sorted(photographs.names.difference(*(one.photographs for one in pairs))):
        key, neighbours = stem_path(name), label_folders[posixpath.dirname(name)]
        if len(neighbours) == 1:  # It is in the split of those around it.
            key = posixpath.join(*neighbours, posixpath.basename(key))
        elif name in inside:
            key = inside[name].removeprefix(f"{top}/")
        pairs.append(Pair(key, None, (name,)))
    return pairs


def _by_changed_names(pairs: list[Pair], spare: set[str]) -> list[Pair]:
    """Exporting tools escape, replace or drop some characters. Such a name is matched where just one file is left."""
    by_name = collections.defaultdict(list)
    for name in spare:
        by_name[_loosely(stem_path(name))].append(name)
    finder, found = Finder(by_name), dict[Pair, list[str]]()
    for one in (own for own in pairs if not own.photographs):
        key = _loosely(stem_path(one.key))  # As "a.jpg.txt" does, it may still end like a photograph's name.
        stems = [ending] if (ending := finder.by_ending(key)) else finder.ending_in(key)
        found[one] = sorted(name for stem in stems for name in by_name[stem])
    uses = collections.Counter(name for names in found.values() for name in names)
    matched = {one: names for one, names in found.items() if len(names) == 1 and uses[names[0]] == 1}
    report_matches([(str(one.file), names[0]) for one, names in matched.items()])
    return [dataclasses.replace(one, photographs=tuple(matched[one])) if one in matched else one for one in pairs]


def _loosely(path: str) -> str:
    """Keeps one mark between two numbers, so that "1_23" is not "12_3"."""
    *folders, name = unicodedata.normalize("NFKD", urllib.parse.unquote(path)).casefold().split("/")
    words = re.findall(r"\d+|[^\W\d_]+", "".join(own for own in name if not unicodedata.combining(own)))
    return "/".join([*folders, re.sub(r"(?<=\D)_|_(?=\D)", "", "_".join(words))])


def text_of(file: Path) -> str:
    return decoding.decode(archives.Member(file).read_bytes(), file)


def _plain_absolute(folder: Path) -> str:
    return plain(str(folder) if paths.is_url(folder) else Path(os.path.realpath(folder)).as_posix())
