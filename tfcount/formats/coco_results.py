"""Turns rows of answers and of captions into the entries of a COCO result file."""

import itertools
import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tfcount import startup
from tfcount.formats.coco import Id
from tfcount.formats.coco_ids import CocoIds
from tfcount.formats.questions import Request

_log = logging.getLogger(__name__)


class _Results:
    def __init__(self) -> None:
        self._entries = list[dict[str, Any]]()

    def text(self) -> str:
        return "[" + ",\n ".join(map(json.dumps, self._entries)) + "]\n"


class Boxes(_Results):
    """Makes an entry for each counted box. It finds every id at once, so that a misfit is refused before any work.

    `size_of` gives an image's size, and `reads_lists` says whether the counter counts each kind in "cats and dogs".
    """

    def __init__(
        self,
        requests: Sequence[Request],
        annotations: Path | None,
        size_of: Callable[[str], Any],
        reads_lists: Callable[[], bool],
    ) -> None:
        super().__init__()
        ids, images, questions = CocoIds(annotations), dict[str, str](), dict[str, str]()
        for request in requests:
            if not request.error:
                images.setdefault(request.image, request.where)
                questions.setdefault(request.question, request.where)
        self._images = ids.images(images)
        startup.import_tensorflow()  # Not sooner, so that an image without an id is refused at once.
        from tfcount.text import whole_question

        subjects = whole_question.parse_all(list(questions))["subject"]
        for where, subject in zip(list(questions.values()), subjects, strict=True):
            if len(kinds := subject.split(whole_question.BETWEEN_SUBJECTS)) > 1 and reads_lists():
                questions |= dict.fromkeys(kinds, where)
        self._categories = ids.categories(questions)
        self._size_of, self._written, self._has_scaled = size_of, set[tuple[Id, Id]](), False

    def add(self, row: dict[str, Any]) -> None:
        found = list(zip(row["boxes"], row["scores"], row.get("labels") or itertools.repeat(""), strict=False))
        if len(kinds := row["subject"].split(", ")) == 1 or "labels" not in row:
            self._entries += self._of_kind(row, row["question"], row["subject"], found)
        else:
            for kind in kinds:
                self._entries += self._of_kind(row, kind, kind, [one for one in found if one[2] == kind])

    def _of_kind(self, row: dict[str, Any], asked: str, subject: str, found: Sequence[Any]) -> list[dict[str, Any]]:
        if (category := self._categories.get(asked)) is None:  # The paper's models answer these too.
            _log.warning('"%s" names no class, so its boxes are not in the COCO results.', asked)
            return []
        image = self._images[row["image"]].id
        if (image, category) in self._written:  # COCOeval would take a second phrasing's boxes for false ones.
            return []
        self._written.add((image, category))
        across, down = self._scale(row["image"])
        return [
            {
                "image_id": image,
                "category_id": category,
                "bbox": [round(value, 2) for value in (x0 * across, y0 * down, (x1 - x0) * across, (y1 - y0) * down)],
                "score": score,
                "file_name": row["image"],
                "subject": subject,
            }
            for (x0, y0, x1, y1), score, _ in found
        ]

    def _scale(self, image: str) -> tuple[float, float]:
        """Returns the factors from the photograph's pixels to the annotations' frame, as `prepare boxes` has them."""
        width, height = self._size_of(image)
        frame = self._images[image].size or (width, height)
        if frame != (width, height) and not self._has_scaled:
            self._has_scaled = True
            _log.warning(
                "%s is %dx%d, and %gx%g in the annotations. COCO results are scaled to the annotations' sizes.",
                *(image, width, height, *frame),
            )
        return frame[0] / width, frame[1] / height


class Captions(_Results):
    """Makes an entry for each image, once, as COCO's caption evaluation demands."""

    def __init__(self, images: Sequence[str], annotations: Path | None) -> None:
        super().__init__()
        self._images, self._written = CocoIds(annotations).images(dict.fromkeys(images, "")), set[Id]()

    def add(self, row: dict[str, Any]) -> None:
        if (image := self._images[row["image"]].id) not in self._written:
            self._written.add(image)
            self._entries.append({"image_id": image, "caption": row["caption"], "file_name": row["image"]})
