"""What the page keeps in its folder: photographs, their answers, and a person's corrections."""

import contextlib
import hashlib
import itertools
import os
import re
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec.structs import replace
from PIL import Image

from tfcount.counting.lesson_reports import LessonReport
from tfcount.demo.corrections import Count, Sketch
from tfcount.errors import ImageError, TfcountError, first_line
from tfcount.formats.guides import Rows
from tfcount.images.decode import is_named_like_an_image, read_image
from tfcount.io import storage
from tfcount.saving import migrations

FORMAT_VERSION = 2
MOST_PHOTOGRAPHS = 2000
PICTURE_SIDES = {"preview": 2400, "thumbnail": 192}
MODELS, WORK, SET_ASIDE = "models", "work", "set-aside"
_DESCRIPTION = "survey.json"
_OF_PHOTOGRAPHS = ("answers", "originals", *(f"{kind}s" for kind in PICTURE_SIDES))


class SurveyPhotograph(msgspec.Struct, frozen=True):
    """`counts` and `examples` are by question, and "" is that of examples alone. An unreadable file has an `error`."""

    id: str
    name: str
    size: tuple[int, int] = (0, 0)
    error: str = ""
    counts: dict[str, Count] = {}
    caption: dict[str, Any] | None = None
    examples: dict[str, Rows] = {}
    zone: Rows = ()
    format_version: int = FORMAT_VERSION


class Learning(msgspec.Struct):
    """The folder in `models/` that it made, or "" if nothing was kept.

    `start` is the fingerprint of `--model`, and `shipped_start` its name if it was shipped.
    """

    folder: str
    start: str
    subjects: list[LessonReport]
    warnings: list[str]
    shipped_start: str = ""


class Settings(msgspec.Struct, frozen=True):
    """`examples`, by question, and `zone` serve each photograph that has none of its own. `model` is in `models/`."""

    format_version: int = FORMAT_VERSION
    question: str = ""
    examples: dict[str, Sketch] = {}
    zone: Rows = ()
    learnings: list[Learning] = []
    model: str = ""
    is_learning: bool = False


class Survey:
    """Every change is on disk before it returns. Hold `lock` to read or to change anything.

    Attributes:
        notices: What a person should know of how the folder was found.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.lock, self.revision, self.notices = folder, threading.Condition(), 0, list[str]()
        self.settings, self.photographs = Settings(), dict[str, SurveyPhotograph]()
        if (file := folder / _DESCRIPTION).exists():
            self.settings = self._read(file, migrations.page_settings, Settings) or self.settings
        if self.settings.is_learning:
            self.notices.append("Learning was cut short when tfcount stopped. Nothing is lost: start it again.")
        self.change(is_learning=False)
        for path in sorted(folder.glob("answers/*.json")):
            if photograph := self._read(path, migrations.page_answer, SurveyPhotograph):
                if photograph.id == path.stem:
                    self.photographs[path.stem] = _with_stamps(photograph)
                else:
                    self._set_aside(path, f"is a second copy of the answers for {photograph.name}")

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
            shutil.rmtree(folder / WORK, ignore_errors=True)
            with contextlib.suppress(OSError):
                folder.chmod(0o700)
            survey = Survey(folder)
            if os.name == "posix" and folder.stat().st_mode & 0o077:
                survey.notices.append(f"{folder} cannot be made private, so other users of this machine may read it.")
            yield survey

    def _read(self, path: Path, upgrade: Any, kind: Any) -> Any:
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=dict)
            storage.check_version(stored.get("format_version", 1), FORMAT_VERSION, self.folder, "page's folder")
            return msgspec.convert(upgrade(stored), kind)
        except (msgspec.MsgspecError, AttributeError, LookupError, TypeError, ValueError):
            name = re.search(rb'"name":"([^"]+)"', path.read_bytes())
            of = f", for {name[1].decode(errors='replace')}," if name else ""
            return self._set_aside(path, "is damaged", of)
        except OSError as error:
            raise TfcountError(f"{path}: {first_line(error)}.") from error

    def _set_aside(self, path: Path, cause: str, of: str = "") -> None:
        names = (f"{number}-{path.name}" if number else path.name for number in itertools.count())
        target = next(own for name in names if not (own := self.folder / SET_ASIDE / name).exists())
        with storage.writing(target):
            target.parent.mkdir(exist_ok=True)
            path.rename(target)
        self.notices.append(f"{path.relative_to(self.folder)}{of} {cause}. It is set aside in {target.parent}.")

    def file(self, photograph: SurveyPhotograph, kind: str = "original") -> Path:
        """`kind` may also be one of `PICTURE_SIDES`. A name is a user's text, so it is never part of a path."""
        suffix = {"original": "", "answer": ".json"}.get(kind, ".jpg")
        return self.folder / f"{kind}s" / f"{photograph.id}{suffix}"

    def sketch(self, photograph: SurveyPhotograph, question: str) -> Sketch:
        """Returns the examples and the zone that it is counted with."""
        shared = self.settings.examples.get(question, Sketch())
        if own := photograph.examples.get(question):
            shared = Sketch(own)
        source = "" if shared.source == photograph.id else shared.source
        return Sketch(shared.examples, source, photograph.zone or self.settings.zone)

    def add(self, name: str, content: bytes) -> SurveyPhotograph:
        """Takes the lock itself, since decoding is slow. The same file under the same name is added once."""
        photograph = SurveyPhotograph(hashlib.sha256(name.encode(errors="replace") + content).hexdigest()[:24], name)
        with self.lock:
            if photograph.id in self.photographs:
                return self.photographs[photograph.id]
            if len(self.photographs) >= MOST_PHOTOGRAPHS:
                raise TfcountError(
                    f"The page holds {MOST_PHOTOGRAPHS:,} photographs at most. `tfcount count` has no limit."
                )
        try:
            photograph = replace(photograph, size=self._store(photograph, content))
        except ImageError as error:
            if not is_named_like_an_image(name):
                raise
            photograph = replace(photograph, error=str(error))
        with self.lock:
            taken, path = {own.name for own in self.by_name() if own.id != photograph.id}, PurePosixPath(name)
            numbered = (f"{name.removesuffix(path.suffix)} ({number}){path.suffix}" for number in itertools.count(2))
            free = next(own for own in itertools.chain([name], numbered) if own not in taken)
            self.put(photograph := replace(photograph, name=free))
        return photograph

    def _store(self, photograph: SurveyPhotograph, content: bytes) -> tuple[int, int]:
        size = (image := Image.fromarray(read_image(content, photograph.name))).size
        with storage.atomic_file(self.file(photograph), is_shared=True) as temporary:
            temporary.write_bytes(content)
        for kind, side in PICTURE_SIDES.items():
            image.thumbnail((side, side))
            with storage.atomic_file(self.file(photograph, kind), is_shared=True) as temporary:
                image.save(temporary, "JPEG", quality=90)
        return size

    def put(self, photograph: SurveyPhotograph) -> None:
        """Stores a new or changed photograph. If that fails, the earlier one stays."""
        with storage.atomic_file(self.file(photograph, "answer"), is_shared=True) as temporary:
            temporary.write_bytes(msgspec.json.encode(photograph))
        self.photographs[photograph.id] = photograph
        self.announce()

    def put_count(self, photograph: SurveyPhotograph, question: str, count: Count) -> None:
        self.put(replace(photograph, counts=photograph.counts | {question: count}))

    def remove(self, photograph: SurveyPhotograph) -> None:
        self.change(examples={text: own for text, own in self.settings.examples.items() if own.source != photograph.id})
        for kind in ("answer", "original", *PICTURE_SIDES):
            self.file(photograph, kind).unlink(missing_ok=True)
        del self.photographs[photograph.id]

    def start_over(self) -> None:
        """Leaves only the lessons. Whole folders go, with whatever a killed upload has left in them."""
        self.change(question="", examples={}, zone=())
        self.photographs.clear()
        self.notices.clear()
        for folder in (self.folder / name for name in (*_OF_PHOTOGRAPHS, SET_ASIDE)):
            with storage.writing(folder), contextlib.suppress(FileNotFoundError):
                shutil.rmtree(folder)

    def change(self, **settings: Any) -> None:
        storage.write_json(self.folder / _DESCRIPTION, msgspec.to_builtins(new := replace(self.settings, **settings)))
        self.settings = new
        self.announce()

    def announce(self) -> None:
        with self.lock:
            self.revision += 1
            self.lock.notify_all()

    def by_name(self) -> list[SurveyPhotograph]:
        return sorted(self.photographs.values(), key=lambda photograph: photograph.name)


def _with_stamps(photograph: SurveyPhotograph) -> SurveyPhotograph:
    """Format 1 said that a count was checked, and not what it had been then."""
    old = {text: own for text, own in photograph.counts.items() if own.confirmed == migrations.AS_IT_IS}
    return replace(photograph, counts=photograph.counts | {k: replace(v, confirmed=v.stamp) for k, v in old.items()})
