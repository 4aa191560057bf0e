"""What `prepare` writes for counting: each image's questions, with its regions."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from tfcount.configuration.schema import COUNTING
from tfcount.counting import question_records
from tfcount.counting.region_sources import RegionSource
from tfcount.formats.examples import Question, RegionCaption


class QuestionJob:
    """A `shards.Job`. `captions` are for caption grounding."""

    task = COUNTING

    def __init__(
        self,
        questions: Sequence[Question],
        regions: RegionSource,
        captions: Mapping[str, Sequence[RegionCaption]] | None = None,
    ) -> None:
        self.source, self.features, self._captions = regions.source, regions.features, captions or {}
        self.notes = {"photographs": regions.photographs} if regions.photographs else {}
        self._questions = collections.defaultdict(list)
        for question in questions:
            self._questions[question.image].append(question)
        self.num_labels = {image: len(group) for image, group in self._questions.items()}

    def inputs(self, image: str) -> list[Any]:
        labels = [dataclasses.astuple(question) for question in self._questions[image]]
        if "regions" in self.features:
            return [*labels, *(dataclasses.astuple(caption) for caption in self._captions.get(image, ()))]
        return [label[:-1] for label in labels]  # Folders of format 1 have a fingerprint without the questions' ids.

    def serialize(self, image: str) -> bytes:
        return question_records.serialize(self.source(image), self._questions[image], self._captions.get(image, ()))
