"""Lets a counter that is scored on records look closer, at the photographs that the records were made from."""

import functools
import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tfcount.counting.closer_views import CloserViews
from tfcount.counting.question_records import QuestionRecord
from tfcount.counting.stages import Answer, Stages
from tfcount.errors import ImageError
from tfcount.images.decode import read_image
from tfcount.types import Regions
from tfcount.wording import quantity

_log = logging.getLogger(__name__)


class CloserLooks:
    """A record holds one view. Where its photograph is needed and cannot be had, that view has to do."""

    def __init__(self, stages: Stages, photographs: Path | None, zoom: int) -> None:
        self._stages, self._folder, self._zoom, self._missing = stages, photographs, zoom, dict[str, str]()

    def views_of(self, record: QuestionRecord) -> CloserViews | None:
        size = record.regions.size
        return CloserViews(size, functools.cache(lambda: self._read(record)), self._zoom) if size else None

    def about(
        self, record: QuestionRecord, described: Regions, closer: CloserViews | None = None
    ) -> Callable[[str], Answer]:
        """`closer` is from `views_of`, for a caller that shares the encoded views."""
        closer = closer or self.views_of(record)

        def answer(question: str) -> Answer:
            try:
                return self._stages.answer(described, question, closer=closer)
            except ImageError as error:
                self._missing[record.image] = str(error)
                return self._stages.answer(described, question)

        return answer

    def report(self) -> None:
        if self._missing:
            _log.warning(
                "Could not look closer at %s, so `count` may do better. Name their folder with --images. The first: %s",
                *(quantity(len(self._missing), "photograph"), next(iter(self._missing.values()))),
            )

    def _read(self, record: QuestionRecord) -> np.ndarray:
        if self._folder is None:
            raise ImageError(f"{record.image}: the records do not say where it is.")
        pixels = read_image(self._folder / record.image)
        if pixels.shape[1::-1] != record.regions.size:
            raise ImageError(f"{self._folder / record.image}: it has another size than the records' photograph.")
        return pixels
