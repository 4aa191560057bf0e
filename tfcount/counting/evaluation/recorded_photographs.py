"""Lets a counter that is scored on records cut tiles from the photographs that the records were made from."""

import functools
from collections.abc import Callable
from pathlib import Path

from tfcount.counting.data.question_records import QuestionRecord
from tfcount.counting.stages import Answer, Stages
from tfcount.counting.tile_source import TileSource
from tfcount.errors import ImageError, QuestionError, TfcountError
from tfcount.formats.examples import Question
from tfcount.images.photograph import Photograph
from tfcount.types import Regions


class RecordedPhotographs:
    """A record holds the whole image's features. Without the tiles that a model needs, its score would differ."""

    def __init__(self, stages: Stages, photographs: Path | None, zoom: int) -> None:
        self._stages, self._folder, self._zoom = stages, photographs, zoom
        self._source = functools.lru_cache(1)(_tiles_of_file)

    def tiles_of(self, record: QuestionRecord) -> TileSource | None:
        size = record.regions.size
        return TileSource(size, functools.cache(lambda: self._read(record)), self._zoom) if size else None

    def about(
        self, record: QuestionRecord, described: Regions, tiles: TileSource | None = None
    ) -> Callable[[Question], Answer]:
        """`tiles` is from `tiles_of`, for a caller that shares the encoded tiles."""
        tiles = tiles or self.tiles_of(record)

        def answer(question: Question) -> Answer:
            if question.guides:
                return self._guided(record, described, question, tiles)
            try:
                return self._stages.answer(described, question.text, tiles=tiles)
            except ImageError as error:
                raise TfcountError(
                    f"{error} The model needs tiles of it. Name the photographs' folder with --images, or give "
                    "--zoom=off to score whole views alone."
                ) from error

        return answer

    def _guided(
        self, record: QuestionRecord, described: Regions, question: Question, tiles: TileSource | None
    ) -> Answer:
        """A count without its examples or its zone would be of something else, so any problem ends the run."""
        name = question.guides.examples_from
        try:
            if not (tiles and self._folder):
                raise ImageError("examples and zones need the photograph. Name its folder with --images.")
            source = None if name in (None, record.image) else self._source(self._folder / name)
            return self._stages.guided(described, question.text, None, tiles, question.guides, source)
        except (ImageError, QuestionError) as error:
            raise TfcountError(f'{record.image}, "{question.text}": {error}') from error

    def _read(self, record: QuestionRecord) -> Photograph:
        if self._folder is None:
            raise ImageError(f"{record.image}: the records do not say where it is.")
        photograph = Photograph.read(self._folder / record.image)
        if photograph.size != record.regions.size:
            raise ImageError(f"{self._folder / record.image}: it has another size than the records' photograph.")
        return photograph


def _tiles_of_file(path: Path) -> TileSource:
    photograph = Photograph.read(path)
    return TileSource(photograph.size, lambda: photograph)
