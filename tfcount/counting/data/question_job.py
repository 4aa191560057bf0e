"""What `prepare` writes for counting: each image's questions, with its regions."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from tfcount.configuration.schema import COUNTING
from tfcount.counting.data import question_records
from tfcount.counting.data.region_sources import RegionSource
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
        self.notes |= {"guided": "for evaluate alone"} if any(own.needs_guides for own in questions) else {}
        self._questions = dict[str, list[Question]]()
        for question in questions:
            self._questions.setdefault(question.image, []).append(question)
        self.num_labels = {image: len(group) for image, group in self._questions.items()}

    def inputs(self, image: str) -> list[Any]:
        questions = self._questions[image]
        labels = [(q.image, q.text, q.count, q.answers, q.boxes, q.question_id) for q in questions]
        marks = [(at, question.marks) for at, question in enumerate(questions) if question.marks is not None]
        marks += [
            (at, dataclasses.astuple(question.guides)) for at, question in enumerate(questions) if question.guides
        ]
        if "regions" in self.features:
            return [*labels, *(dataclasses.astuple(caption) for caption in self._captions.get(image, ())), *marks]
        return [*(label[:-1] for label in labels), *marks]  # Format 1's fingerprint is without the questions' ids.

    def serialize(self, image: str) -> bytes:
        regions = self.source(image)
        questions = [question.located(regions.size) for question in self._questions[image]]
        return question_records.serialize(regions, questions, self._captions.get(image, ()))
