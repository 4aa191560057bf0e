"""Finds the ids that COCO results give to images and classes: an annotations file's, or else COCO's own."""

import collections
import dataclasses
import functools
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath

from tfcount.errors import TfcountError
from tfcount.formats import coco_classes, image_names
from tfcount.formats.boxes import coco_instances
from tfcount.formats.coco import Id
from tfcount.formats.photographs import Photographs

_UNUSED_IDS = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)  # COCO dropped these classes, and kept the others' ids.
_FIRST_OWN_ID = 1001  # Clear of COCO's "stuff" classes too
_CLASSES_QUOTED = 8


@dataclasses.dataclass(frozen=True)
class ImageId:
    """`size` is the width and height that the image's true boxes were drawn in, where that is known."""

    id: Id
    size: tuple[float, float] | None = None


class CocoIds:
    """Needs `images` and `categories` alone, so instances, captions and image_info files all serve.

    Its methods map each image or question to where it was asked for, such as a table's row, or to "".
    """

    def __init__(self, annotations: Path | None) -> None:
        self._path = annotations
        self._listing = coco_instances.read_listing(annotations) if annotations else None

    def images(self, wanted: Mapping[str, str]) -> dict[str, ImageId]:
        """Refuses an image that has no id, or that would share one."""
        find = self._image_finder(self._listing, wanted) if self._listing else _by_name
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
        """A question's class is the one with the same subject. A question without a subject is left out."""
        from tfcount.formats.boxes.box_classes import question_about  # These two are slow to import.
        from tfcount.text.subject import subject_of

        classes = collections.defaultdict(list)
        for key, name in self._classes():
            classes[subject_of(question_about(name))].append((key, name))
        found, own = {}, dict[str, int]()
        for question, where in wanted.items():
            if not (subject := subject_of(question)):
                continue
            if len(fitting := classes[subject]) == 1:
                found[question] = fitting[0][0]
            elif not self._path:
                found[question] = own.setdefault(subject, _FIRST_OWN_ID + len(own))
            else:
                names = [name for _, name in fitting or self._classes()]
                quoted = ", ".join(names[:_CLASSES_QUOTED] + ["..."] * (len(names) > _CLASSES_QUOTED)) or "none"
                cause = f"several such categories: {quoted}" if fitting else f"no such category (it has {quoted})"
                place = where and f"{where}: "
                raise TfcountError(f'{place}"{question}" counts every {subject}, and {self._path} has {cause}.')
        return found

    def _classes(self) -> Iterable[tuple[Id, str]]:
        from tfcount.formats.boxes.box_classes import merge

        if not (listing := self._listing):
            return zip((key for key in range(1, 91) if key not in _UNUSED_IDS), coco_classes.NAMES, strict=True)
        # Of several spellings of one class, a box's id has to be the one that the annotations use.
        classes = merge(listing.categories, listing.used)
        spellings = [key for own in classes for key in [key for key in own.ids if key in listing.used] or own.ids]
        return [(listing.category_ids[key], own.name) for own in listing.categories if (key := own.id) in spellings]

    def _image_finder(self, listing: coco_instances.Listing, wanted: Iterable[str]) -> Callable[[str], ImageId]:
        """A path of another computer, such as Label Studio writes, is matched as in `prepare boxes`."""
        by_name, fitting = collections.defaultdict(list), collections.defaultdict(list)
        photographs = Photographs(None, (Path(image).as_posix() for image in wanted))
        for id, entry in listing.images:
            by_name[PurePosixPath(entry.name).as_posix()].append(ImageId(id, entry.size))
        finder = image_names.Finder(by_name)

        @functools.cache
        def moved() -> dict[str, str]:
            for name in by_name:
                if len(found := photographs.fitting(name)) == 1:
                    fitting[found[0]].append(name)
            return {image: names[0] for image, names in fitting.items() if len(names) == 1}

        def find(image: str) -> ImageId:
            path = Path(image).as_posix()
            if (name := finder.by_ending(path) or finder(path) or moved().get(path)) is None:
                raise LookupError(f"{self._path} lists no image that is clearly this one, so it has no image_id.")
            if len(by_name[name]) > 1:
                raise LookupError(f"{self._path} lists {name} more than once.")
            return by_name[name][0]

        return find


def _by_name(image: str) -> ImageId:
    number = image_names.coco_id(Path(image).name)
    return ImageId(image if number is None else number)
