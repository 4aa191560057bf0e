"""Indexes the TSV and `.npz` files of bottom-up-attention features, and reads them one image at a time."""

import codecs
import collections
import contextlib
import dataclasses
import functools
import re
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from tqdm import tqdm

from tfcount.errors import ImageError, TfcountError, first_line
from tfcount.formats import bottom_up
from tfcount.formats.examples import ImageRegions, Skipped
from tfcount.formats.image_names import Finder, is_public
from tfcount.io import archives, paths

_SAMPLED = 15  # How many images' widths decide what the width is


@dataclasses.dataclass(frozen=True)
class _Entry:
    """An `.npz` file, or a line of a TSV file."""

    file: archives.Member
    line: int = 0
    offset: int = 0
    checksum: int | None = None

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else str(self.file)


class FeatureFiles:
    """A `Source` of regions: a TSV file, which may be compressed, an `.npz` file, or a folder of those.

    Opening it reads each TSV file once, and keeps only where each row starts.

    Attributes:
        width: The length of a feature vector.
        skipped: The lines that name no image.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.skipped = path, list[Skipped]()
        self._entries = collections.defaultdict[str, list[_Entry]](list)
        self._open_file, self._opened = contextlib.ExitStack(), dict[archives.Member, IO[bytes]]()
        members = archives.members(path, depth=2)
        arrays = [member for member in members if member.name.endswith(".npz")]
        for name, member in zip(_npz_names(path, arrays), arrays, strict=True):
            self._entries[name].append(_Entry(member))
        for member in members:
            is_named_alone = member == archives.Member(path) and not arrays
            if is_named_alone or re.search(r"\.tsv(\.\d+)?$", member.name):
                self._index(member)
        if not self._entries:
            raise TfcountError(f"{path}: no .npz file, no TSV row of {bottom_up.COLUMNS}, and not a record folder.")
        self._find, self.width = Finder(self._entries), self._usual_width()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_open_file": contextlib.ExitStack(), "_opened": {}}

    def __call__(self, image: str) -> ImageRegions:
        """Returns the first of the image's rows that is whole."""
        problems = []
        for entry in self._entries_of(image):
            try:
                return self._read(entry, self.width)
            except ImageError as error:
                problems.append(error)
        raise problems[0] if problems else ImageError(f"{image}: {self.path} has no features for it.")

    def order(self, images: Iterable[str]) -> list[str]:
        def place(image: str) -> tuple[Any, ...]:
            return [(str(entry.file), entry.line) for entry in self._entries_of(image)], image

        self.check_distinct(ordered := sorted(images, key=place))
        return ordered

    def check_distinct(self, images: Iterable[str]) -> None:
        """Refuses images that would get the same features."""
        owners = dict[str, str]()
        for image in images:
            name = self._find(image)
            if name and (owner := owners.setdefault(name, image)) != image and not is_public(image):
                raise TfcountError(
                    f"{self._entries[name][0]}: fits both {owner} and {image}. Give each image's features its path."
                )

    def version(self, image: str) -> object:
        return [entry.checksum if entry.line else _file_checksum(entry.file) for entry in self._entries_of(image)]

    def _entries_of(self, image: str) -> list[_Entry]:
        return self._entries[name] if (name := self._find(image)) else []

    def _index(self, member: archives.Member) -> None:
        with member.open() as file:
            offset = len(file.read(3)) if file.peek(3).startswith(codecs.BOM_UTF8) else 0
            lines = iter(functools.partial(file.readline, bottom_up.MOST_BYTES + 1), b"")
            for number, line in enumerate(tqdm(lines, f"Indexing {member.name}", leave=False, disable=None), 1):
                if len(line) > bottom_up.MOST_BYTES:
                    raise TfcountError(f"{member}, line {number}: {bottom_up.too_large('the line')}.")
                name, is_row, _ = line[:300].partition(b"\t")
                entry = _Entry(member, number, offset, zlib.crc32(line))
                if is_row and name.strip() and name != b"image_id":
                    self._entries[name.strip().decode(errors="replace")].append(entry)
                elif line.strip() and name != b"image_id":
                    self.skipped.append(Skipped("damaged row of features", f"{entry}: it names no image."))
                offset += len(line)

    def _usual_width(self) -> int:
        widths, problems = list[int](), []
        for entries in self._entries.values():
            try:
                widths.append(self._read(entries[0]).features.shape[1])
            except ImageError as error:
                problems.append(str(error))
            if len(widths) == _SAMPLED:
                break
        if not widths:
            raise TfcountError(f"{self.path}: none of the features can be read. {problems[0]}")
        return collections.Counter(widths).most_common(1)[0][0]

    def _read(self, entry: _Entry, width: int | None = None) -> ImageRegions:
        try:
            return bottom_up.from_row(self._line(entry), width) if entry.line else bottom_up.from_npz(entry.file, width)
        except bottom_up.PastLimitError as error:
            raise ImageError(f"{entry}: {error}.") from error
        except (ValueError, TypeError, MemoryError) as error:
            raise ImageError(f"{entry}: damaged ({first_line(error).rstrip('.')}).") from error

    def _line(self, entry: _Entry) -> bytes:
        """The file stays open, since a compressed one can only be read on from where it is."""
        if entry.file not in self._opened:
            self._open_file.close()
            self._opened = {entry.file: self._open_file.enter_context(entry.file.open())}
        self._opened[entry.file].seek(entry.offset)
        return self._opened[entry.file].readline()


def _npz_names(path: Path, members: Sequence[archives.Member]) -> list[str]:
    """Returns the files' paths from `path`. The one folder that a zip is wrapped in is no part of them."""
    if path.is_dir():
        return [member.inner or member.path.relative_to(path).as_posix() for member in members]
    names = [member.inner or path.name for member in members]
    is_wrapped = len({name.partition("/")[0] for name in names}) == 1
    return [name.split("/", 1)[-1] for name in names] if is_wrapped else names


def _file_checksum(member: archives.Member) -> int | None:
    try:
        with member.open() as file:
            return zlib.crc32(file.read())
    except paths.FileSystemError:
        raise
    except TfcountError:
        return None
