"""Finds the photographs that labels name, among those in a folder or in records."""

import collections
import functools
import logging
import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tfcount.formats.image_names import Finder, composed, is_public
from tfcount.images import headers, listing
from tfcount.images.decode import is_named_like_an_image
from tfcount.io import paths
from tfcount.wording import quantity

_SAYS_NOTHING = ("", ".", "..", "images", "labels", "jpegimages", "annotations")
_FOREIGN = re.compile(r"\.\./|/|\w+:/")  # A path that starts outside the folder
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio puts this before a file's name.

_log = logging.getLogger(__name__)


def plain(name: str) -> str:
    """Drops the folders that only part photographs from their labels, so that the paths of both are alike."""
    return "/".join(part for part in composed(name).split("/") if part.lower() not in _SAYS_NOTHING)


def stem_path(name: str) -> str:
    """Returns a photograph's plain path without its extension."""
    folder, file = posixpath.split(posixpath.splitext(name)[0] if is_named_like_an_image(name) else name)
    return posixpath.join(plain(folder), composed(file))


def visible_files(folder: Path) -> list[str]:
    """Lists the files at any depth that are not hidden."""
    names = paths.files_under(folder, lambda name: bool(re.search(r"\.[A-Za-z][A-Za-z0-9]{1,5}$", name)))
    return sorted(name for name in names if not listing.is_hidden(name))


class Photographs:
    """The photographs with these `names`, or else those in `folder`, which is listed only if a name is not found."""

    def __init__(self, folder: Path | None, names: Iterable[str] | None = None) -> None:
        self.folder, self._given = folder, None if names is None else list(names)

    @functools.cached_property
    def names(self) -> set[str]:
        if self._given is not None or not self.folder:
            return set(self._given or ())
        return {name for name in paths.files_under(self.folder, is_named_like_an_image) if not listing.is_hidden(name)}

    def holds(self, name: str) -> bool:
        if self._given is None and self.folder and not paths.is_url(self.folder):
            return os.path.isfile(self.folder / name)
        return name in self.names or posixpath.normpath(name) in self.names

    def fitting(self, name: str) -> list[str]:
        """Returns the photographs that a listed file name may mean."""
        if self.holds(name):
            return [name]
        if same := self._by_composed.get(composed(posixpath.normpath(name))):
            return same
        if is_public(name) and (found := self._public(name)):
            return [found]
        suffix = posixpath.splitext(name)[1].lower()
        found_all = self.with_stem(stem_path(name), is_foreign=bool(_FOREIGN.match(name)))
        return [other for other in found_all if other.lower().endswith(suffix)]

    def with_stem(self, path: str, is_foreign: bool = False) -> list[str]:
        """Returns the photographs whose `stem_path` ends in `path`, or is its end. Foreign folders need not agree."""
        folder, file = posixpath.split(path)
        tries = [path, posixpath.join(folder, _UPLOAD_PREFIX.sub("", file))]
        for key in [*tries, *map(posixpath.basename, tries if is_foreign else ())]:
            ending = self._stems.by_ending(key)
            if stems := [ending] if ending else self._stems.ending_in(key)[:2]:  # Two show that it is unclear.
                return [name for stem in stems for name in self._by_stem[stem]]
        return []

    def locate(self, listed: Iterable[str]) -> dict[str, str]:
        """Maps a table's names to the stored ones, where they differ in Unicode form or come from another computer."""
        wanted, found = dict.fromkeys(listed), {}
        for name in wanted:
            fitting = self.fitting(name)
            if len(fitting) == 1 and (composed(fitting[0]) == composed(name) or _FOREIGN.match(name)):
                found[name] = fitting[0]
        uses = collections.Counter(stored for _, stored in {(composed(k), v) for k, v in found.items()})
        moved = {k: v for k, v in found.items() if k != v and (uses[v] == 1 or composed(k) == composed(v))}
        report_matches(list(moved.items()))
        return moved

    def upright_sizes(self, names: Sequence[str]) -> list[tuple[int, int] | None]:
        return headers.upright_sizes([self.folder / name for name in names]) if self.folder else [None] * len(names)

    @functools.cached_property
    def _by_composed(self) -> dict[str, list[str]]:
        index = collections.defaultdict(list)
        for name in sorted(self.names):
            index[composed(name)].append(name)
        return index

    @functools.cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        index = collections.defaultdict(list)
        for name in sorted(self.names):
            index[stem_path(name)].append(name)
        return index

    @functools.cached_property
    def _stems(self) -> Finder:
        return Finder(self._by_stem)

    @functools.cached_property
    def _public(self) -> Finder:
        return Finder(filter(is_public, sorted(self.names)))


def report_matches(pairs: Sequence[tuple[str, str]]) -> None:
    """Says that listed names were taken for other stored ones, so that a wrong folder is noticed."""
    if moved := [(listed, stored) for listed, stored in pairs if composed(listed) != composed(stored)]:
        _log.info("Found %s under another path, such as %s at %s.", quantity(len(moved), "image"), *moved[0])
