"""Reads bottom-up-attention features (Anderson et al. 2018), from TSV and `.npz` files, one image at a time."""

import base64
import binascii
import collections
import contextlib
import dataclasses
import functools
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from tqdm import tqdm

from tfcount.errors import ImageError, TfcountError, first_line
from tfcount.formats.examples import ImageRegions, Skipped
from tfcount.formats.image_names import Finder, is_public
from tfcount.io import archives, paths

_COLUMNS = "image_id, image_w, image_h, num_boxes, boxes, features"
_NPZ_NAMES = {
    "features": ("x", "features", "feat"),
    "boxes": ("boxes", "bbox"),
    "width": ("image_w", "img_w", "image_width"),
    "height": ("image_h", "img_h", "image_height"),
}
_MOST_BOXES = 1000
_MOST_BYTES = 2**28  # Of one image's row or array: 1,000 regions of 50,000 features
_MOST_IN_FRACTIONS = 1.5  # A detector's boxes may reach a little past the edge.
_SAMPLED = 15  # How many images' widths decide what the width is


class _PastLimitError(Exception):
    """An image's features may be whole, but are too large to take."""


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
            raise TfcountError(f"{path}: no .npz file, no TSV row of {_COLUMNS}, and not a record folder.")
        self._find, self.width = Finder(self._entries), self._usual_width()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_open_file": contextlib.ExitStack(), "_opened": {}}

    def __call__(self, image: str) -> ImageRegions:
        """Of several rows for one image, gives the first that is whole."""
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
            offset = file.tell()
            lines = iter(functools.partial(file.readline, _MOST_BYTES + 1), b"")
            for number, line in enumerate(tqdm(lines, f"Indexing {member.name}", leave=False, disable=None), 1):
                if len(line) > _MOST_BYTES:
                    raise TfcountError(f"{member}, line {number}: {_too_large('the line')}.")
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
            return _checked(*(_parse_row(self._line(entry)) if entry.line else _parse_npz(entry.file)), width)
        except _PastLimitError as error:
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
    """Their paths from `path`. The one folder that a zip is wrapped in is no part of them."""
    if path.is_dir():
        return [member.inner or member.path.relative_to(path).as_posix() for member in members]
    names = [member.inner or path.name for member in members]
    is_wrapped = len({name.partition("/")[0] for name in names}) == 1
    return [name.split("/", 1)[-1] for name in names] if is_wrapped else names


def _parse_row(line: bytes) -> tuple[np.ndarray, np.ndarray, float, float]:
    fields = line.rstrip().split(b"\t")
    if len(fields) != 6:
        raise ValueError(f"{len(fields)} fields, where there should be {_COLUMNS}")
    if not all(re.fullmatch(rb"\s*[0-9]{1,7}(\.0*)?\s*", field) for field in fields[1:4]):
        raise ValueError("image_w, image_h and num_boxes must be whole numbers")
    width, height, number = (int(float(field)) for field in fields[1:4])
    _check_number(number)
    boxes, features = (_floats(name, field, number) for name, field in (("boxes", fields[4]), ("features", fields[5])))
    return features, boxes, width, height


def _floats(name: str, field: bytes, rows: int) -> np.ndarray:
    try:
        content = base64.b64decode(field[2:-1] if field.startswith(b"b'") else field, validate=True)  # Python 3's repr
    except binascii.Error as error:
        raise ValueError(f"{name} is not whole base64") from error
    if not rows or not content or len(content) % (4 * rows):
        raise ValueError(f"{name} has {len(content)} bytes, which is not {rows} rows of float32")
    return np.frombuffer(content, "<f4").reshape(rows, -1)


def _parse_npz(member: archives.Member) -> tuple[np.ndarray, np.ndarray, float, float]:
    try:
        with member.open() as file, _npz(file) as arrays:
            names = {key: [name for name in known if name in arrays] for key, known in _NPZ_NAMES.items()}
            if missing := [key for key, found in names.items() if not found]:
                raise ValueError(f"it has no {' or '.join(_NPZ_NAMES[missing[0]])}")
            sizes = {entry.filename.removesuffix(".npy"): entry.file_size for entry in arrays.zip.infolist()}
            if large := [found[0] for found in names.values() if sizes.get(found[0], 0) > _MOST_BYTES]:
                raise _PastLimitError(_too_large(f'the array "{large[0]}"'))
            features, boxes, width, height = (np.asarray(arrays[found[0]], np.float32) for found in names.values())
    except paths.FileSystemError:
        raise
    except TfcountError as error:
        raise ImageError(str(error)) from error
    return features, boxes, float(width.item()), float(height.item())


@contextlib.contextmanager
def _npz(file: IO[bytes]) -> Iterator[Any]:
    if not zipfile.is_zipfile(file):
        raise ValueError("not a whole .npz file")
    file.seek(0)
    with np.load(file, allow_pickle=False) as arrays:
        yield arrays


def _checked(features: np.ndarray, boxes: np.ndarray, width: float, height: float, wanted: int | None) -> ImageRegions:
    if features.ndim != 2 or not features.size or boxes.shape != (len(features), 4):
        raise ValueError(f"features of shape {features.shape} do not go with boxes of shape {boxes.shape}")
    _check_number(len(boxes))
    if wanted not in (None, features.shape[1]):
        raise ValueError(f"its features have length {features.shape[1]}, and the others {wanted}")
    if not (np.all(np.abs(features) <= np.finfo(np.float16).max) and np.isfinite(boxes).all()):
        raise ValueError("a value is not finite, or too large for float16")
    if not (1 <= width < 1e7 and 1 <= height < 1e7):
        raise ValueError(f"the image's size is {width:g} by {height:g}")
    frame = np.array([width, height] * 2, np.float32)
    if np.any(boxes[:, 2:] < boxes[:, :2]):
        raise ValueError("a box ends before it starts: boxes must be x0, y0, x1, y1")
    if boxes.max() <= _MOST_IN_FRACTIONS < frame.min():
        raise ValueError("the boxes must be in pixels, and these are in 0-1")
    if np.any(boxes[:, :2] > frame[:2]) or np.any(boxes[:, 2:] < 0):
        raise ValueError(f"a box lies outside the image, of {width:g} by {height:g} pixels")
    return ImageRegions(features.astype(np.float16), np.clip(boxes / frame, 0, 1), (round(width), round(height)))


def _check_number(boxes: int) -> None:
    if boxes > _MOST_BOXES:
        raise _PastLimitError(f"it has {boxes:,} regions, and the limit is {_MOST_BOXES:,}")


def _too_large(what: str) -> str:
    return f"{what} is larger than the limit of {_MOST_BYTES / 2**20:g} MiB for one image"


def _file_checksum(member: archives.Member) -> int | None:
    try:
        with member.open() as file:
            return zlib.crc32(file.read())
    except paths.FileSystemError:
        raise
    except TfcountError:
        return None
