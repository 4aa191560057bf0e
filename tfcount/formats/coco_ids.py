"""The ids that COCO results give to images and classes: those of an annotations file, or else COCO's own."""

import collections
import dataclasses
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

from tfcount.errors import QuestionError, TfcountError
from tfcount.formats import coco_classes
from tfcount.formats.image_names import Finder
from tfcount.io import archives

Id: TypeAlias = int | str

_UNUSED_IDS = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)  # COCO dropped these classes, and kept the others' ids.
_FIRST_OWN_ID = 1001  # Clear of COCO's "stuff" classes too
_COCO_NAME = re.compile(r"(?:COCO_[a-z-]+[0-9]{4}_)?([0-9]{12})", re.IGNORECASE)
_CLASSES_QUOTED = 8


@dataclasses.dataclass(frozen=True)
class ImageId:
    """`size` is the width and height that the image's true boxes were drawn in, where that is known."""

    id: Id
    size: tuple[float, float] | None = None


class CocoIds:
    """Reads `images` and `categories` alone, so instances, captions and image_info files all serve.

    Its methods map each image or question to where it was asked for, such as a table's row, or to "".
    """

    def __init__(self, annotations: Path | None) -> None:
        self._path = annotations
        self._content = archives.only_member(annotations, "COCO annotations").json() if annotations else None

    def images(self, wanted: Mapping[str, str]) -> dict[str, ImageId]:
        """Refuses an image that has no id, or that would share one."""
        find = self._image_finder() if self._path else _by_name
        found, owners = {}, dict[Id, str]()
        for image, where in wanted.items():
            try:
                found[image] = find(image)
                if os.path.abspath(owner := owners.setdefault(found[image].id, image)) != os.path.abspath(image):
                    raise LookupError(f"this and {owner} would both get the image_id {found[image].id}.")
            except LookupError as error:
                raise TfcountError(f"{f'{where}: ' if where else ''}{image}: {error}") from None
        return found

    def categories(self, wanted: Mapping[str, str]) -> dict[str, Id]:
        """A question's class is the one whose name has the same subject. A question without one is left out."""
        from tfcount.formats.coco import question_about  # Slow to import

        classes = collections.defaultdict(list)
        for key, name in self._classes():
            classes[_subject(question_about(name))].append((key, name))
        found, own = {}, dict[str, int]()
        for question, where in wanted.items():
            if not (subject := _subject(question)):
                continue
            if len(fitting := classes[subject]) == 1:
                found[question] = fitting[0][0]
            elif not self._path:
                found[question] = own.setdefault(subject, _FIRST_OWN_ID + len(own))
            else:
                names = [name for _, name in fitting or self._classes()]
                quoted = ", ".join(names[:_CLASSES_QUOTED]) + ", ..." * (len(names) > _CLASSES_QUOTED)
                cause = f"several such categories: {quoted}" if fitting else f"no such category (it has {quoted})"
                raise TfcountError(
                    f'{f"{where}: " if where else ""}"{question}" counts every {subject}, and {self._path} has {cause}.'
                )
        return found

    def _classes(self) -> Iterable[tuple[Id, str]]:
        if self._path:
            return [(entry["id"], entry["name"]) for entry in self._section("categories", "name")]
        return zip((key for key in range(1, 91) if key not in _UNUSED_IDS), coco_classes.NAMES, strict=True)

    def _image_finder(self) -> Callable[[str], ImageId]:
        by_name = collections.defaultdict(list)
        for entry in self._section("images", "file_name"):
            by_name[PurePosixPath(entry["file_name"].replace("\\", "/")).as_posix()].append(entry)
        loosely = Finder(by_name)

        def find(image: str) -> ImageId:
            parts = Path(image).parts
            endings = (PurePosixPath(*parts[start:]).as_posix() for start in range(len(parts)))
            name = next((ending for ending in endings if ending in by_name), None) or loosely(Path(image).as_posix())
            if name is None:
                raise LookupError(f"{self._path} lists no image that is clearly this one, so it has no image_id.")
            if len(by_name[name]) > 1:
                raise LookupError(f"{self._path} lists {name} more than once.")
            return ImageId(by_name[name][0]["id"], _size(by_name[name][0]))

        return find

    def _section(self, section: str, name: str) -> list[dict[str, Any]]:
        entries = self._content.get(section) if isinstance(self._content, dict) else None
        if not isinstance(entries, list) or not entries:
            raise TfcountError(f'{self._path}: it has no "{section}" list, which COCO results take their ids from.')
        seen = set()
        for index, entry in enumerate(entries):
            for field, kind in (("id", int | str), (name, str)):
                if not isinstance(entry, dict) or not isinstance(entry.get(field), kind):
                    raise TfcountError(f'{self._path}: {section}[{index}] has no valid "{field}".')
            if entry["id"] in seen:
                raise TfcountError(f"{self._path}: {section}[{index}] repeats the id {entry['id']!r}.")
            seen.add(entry["id"])
        return entries


def _by_name(image: str) -> ImageId:
    """Any other number would be a guess, which COCO's tools would score against the wrong image without a word."""
    match = _COCO_NAME.fullmatch(Path(image).stem)
    return ImageId(int(match[1]) if match else image)


def _size(entry: Mapping[str, Any]) -> tuple[float, float] | None:
    is_known = all(isinstance(entry.get(key), int | float) and 0 < entry[key] < math.inf for key in ("width", "height"))
    return (entry["width"], entry["height"]) if is_known else None


def _subject(question: str) -> str:
    from tfcount.text import subject  # Imports TensorFlow, which captions' ids and early errors do without

    try:
        return subject.understand(question)[0]
    except QuestionError:
        return ""
