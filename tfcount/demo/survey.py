"""What the page keeps in its folder: photographs, their answers, and a person's corrections."""

import contextlib
import hashlib
import itertools
import statistics
import threading
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, TypedDict

import msgspec
from PIL import Image

from tfcount.counting.lesson_reports import LessonReport
from tfcount.errors import ImageError, TfcountError
from tfcount.formats.examples import Box
from tfcount.images.decode import read_image
from tfcount.io import storage

FORMAT_VERSION = 1
MOST_PHOTOGRAPHS = 2000
PICTURE_SIDES = {"preview": 2400, "thumbnail": 192}
_DESCRIPTION = "survey.json"
_UNKNOWN_SIDE = 0.06  # Of the photograph's, for a click where no box shows how large the objects are


class Mark(msgspec.Struct):
    """A box in pixels. One without a `score` was added by a person, and if it `is_point`, its size is arbitrary."""

    box: Box
    label: str
    score: float | None = None
    is_removed: bool = False
    is_point: bool = False


class Count(msgspec.Struct):
    """A model's `row` for one question, without its boxes, and the `marks` as they now are.

    Marks are only ever appended, so an index stays valid until `model`, a fingerprint, changes.
    """

    model: str
    row: dict[str, Any]
    text: str = ""
    marks: list[Mark] = []
    is_checked: bool = False

    @property
    def number(self) -> int:
        added = sum(mark.score is None for mark in self.marks)
        return max(0, self.row["count"] + added - sum(mark.is_removed for mark in self.marks))

    @property
    def kept(self) -> list[Mark]:
        return [mark for mark in self.marks if not mark.is_removed]

    def mark_at(self, x: float, y: float, label: str, size: tuple[int, int]) -> Mark:
        """Returns a mark as large as the others."""
        boxes = [mark.box for mark in self.kept if not mark.is_point]
        unknown = _UNKNOWN_SIDE * (size[0] * size[1]) ** 0.5
        width, height = (statistics.median([b[n + 2] - b[n] for b in boxes] or [unknown]) for n in (0, 1))
        return Mark((x - width / 2, y - height / 2, x + width / 2, y + height / 2), label, is_point=not boxes)


class Photograph(msgspec.Struct):
    """`counts` are by question. A file that could not be read has an `error`."""

    id: str
    name: str
    size: tuple[int, int] = (0, 0)
    error: str = ""
    counts: dict[str, Count] = {}
    caption: dict[str, Any] | None = None


class Learning(msgspec.Struct):
    """The last learning: the folder in `models/` that it made, and the fingerprint of the model that it began with.

    `shipped_start` is that model's name if it was shipped, or else "".
    """

    folder: str
    start: str
    subjects: list[LessonReport]
    warnings: list[str]
    shipped_start: str = ""


class _Description(TypedDict):
    question: str
    learning: Learning | None


class Survey:
    """Every change is on disk before it returns. Hold `lock` to read or to change anything."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.lock, self.revision = folder, threading.Condition(), 0
        self.question, self.photographs = "", dict[str, Photograph]()
        self.learning: Learning | None = None
        if (file := folder / _DESCRIPTION).exists():
            stored = storage.read_description(file, "page's folder", FORMAT_VERSION, _Description)
            self.question, self.learning = stored["question"], msgspec.convert(stored["learning"], Learning | None)
        else:
            self.save()
        for path in sorted(folder.glob("answers/*.json")):
            self.photographs[path.stem] = storage.read_json(path, Photograph)

    @staticmethod
    @contextlib.contextmanager
    def opened(folder: Path) -> Iterator["Survey"]:
        if folder.is_file() or (any(folder.glob("[!.]*")) and not (folder / _DESCRIPTION).exists()):
            raise TfcountError(f"{folder}: holds something else. Name a new or empty folder with --workdir.")
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(storage.exclusive(folder / ".lock", folder))
            except TfcountError as error:
                raise TfcountError(f"{error} Name another folder with --workdir.") from error
            yield Survey(folder)

    def file(self, photograph: Photograph, kind: str = "original") -> Path:
        """`kind` may also be one of `PICTURE_SIDES`. A name is a user's text, so it is never part of a path."""
        return self.folder / f"{kind}s" / f"{photograph.id}{'' if kind == 'original' else '.jpg'}"

    def add(self, name: str, content: bytes) -> Photograph:
        """Takes the lock itself, since decoding is slow. The same file under the same name is added once."""
        photograph = Photograph(hashlib.sha256(name.encode(errors="replace") + content).hexdigest()[:24], name)
        with self.lock:
            if photograph.id in self.photographs:
                return self.photographs[photograph.id]
            if len(self.photographs) >= MOST_PHOTOGRAPHS:
                raise TfcountError(
                    f"The page holds {MOST_PHOTOGRAPHS:,} photographs at most. `tfcount count` has no limit."
                )
        try:
            self._store(photograph, content)
        except ImageError as error:
            photograph.error = str(error)
        with self.lock:
            taken, path = {other.name for other in self.photographs.values()}, PurePosixPath(name)
            numbered = (f"{name.removesuffix(path.suffix)} ({number}){path.suffix}" for number in itertools.count(2))
            photograph.name = next(free for free in itertools.chain([name], numbered) if free not in taken)
            self.put(photograph)
        return photograph

    def _store(self, photograph: Photograph, content: bytes) -> None:
        image = Image.fromarray(read_image(content, photograph.name))
        photograph.size = image.size
        with storage.atomic_file(self.file(photograph), is_shared=True) as temporary:
            temporary.write_bytes(content)
        for kind, side in PICTURE_SIDES.items():
            image.thumbnail((side, side))
            with storage.atomic_file(self.file(photograph, kind), is_shared=True) as temporary:
                image.save(temporary, "JPEG", quality=90)

    def put(self, photograph: Photograph) -> None:
        """Stores a new or changed photograph. If that fails, the earlier one stays."""
        with storage.atomic_file(self.file(photograph, "answer").with_suffix(".json"), is_shared=True) as temporary:
            temporary.write_bytes(msgspec.json.encode(photograph))
        self.photographs[photograph.id] = photograph
        self.announce()

    def put_count(self, photograph: Photograph, question: str, count: Count) -> None:
        self.put(msgspec.structs.replace(photograph, counts=photograph.counts | {question: count}))

    def remove(self, photograph: Photograph) -> None:
        self.file(photograph, "answer").with_suffix(".json").unlink()
        del self.photographs[photograph.id]
        for kind in ("original", *PICTURE_SIDES):
            self.file(photograph, kind).unlink(missing_ok=True)
        self.announce()

    def save(self) -> None:
        """Stores `question` and `learning`."""
        content = {"format_version": FORMAT_VERSION, "question": self.question, "learning": self.learning}
        storage.write_json(self.folder / _DESCRIPTION, msgspec.to_builtins(content))
        self.announce()

    def announce(self) -> None:
        with self.lock:
            self.revision += 1
            self.lock.notify_all()

    def by_name(self) -> list[Photograph]:
        return sorted(self.photographs.values(), key=lambda photograph: photograph.name)
