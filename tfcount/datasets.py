"""HowMany-QA for TensorFlow Datasets, from local files. Import this module, and `tfds.load` knows "howmany_qa"."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfcount.errors import TfcountError
from tfcount.formats import howmany_qa
from tfcount.formats.vqa import NoSuchSubsetError
from tfcount.io import archives
from tfcount.types import PathLike

try:
    import tensorflow_datasets as tfds
except ImportError as error:
    raise ImportError("tfcount.datasets needs TensorFlow Datasets: pip install 'tfcount[tfds]'.") from error

__all__ = ["HowmanyQa"]


class HowmanyQa(tfds.core.GeneratorBasedBuilder):
    """The questions that `tfcount prepare howmany_qa` reads, with the same arguments. Images are named, not stored.

    What was left out of each split, and why, is in `info.metadata["skipped"]`. A split with no question is left out.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init__(
        self, *, vqa: PathLike, visual_genome: PathLike | None = None, ids: PathLike | None = None, **kwargs: Any
    ) -> None:
        self._vqa = Path(os.path.expanduser(vqa))
        self._optional = [None if path is None else Path(os.path.expanduser(path)) for path in (visual_genome, ids)]
        # TFDS reuses whatever it has prepared under a name, so the name depends on the files.
        files = json.dumps([path and _versions(path) for path in (self._vqa, *self._optional)])
        config = tfds.core.BuilderConfig(name=f"files_{hashlib.sha256(files.encode()).hexdigest()[:12]}")
        super().__init__(**{**kwargs, "config": config})

    def _info(self) -> tfds.core.DatasetInfo:
        features = {name: tfds.features.Text() for name in ("question_id", "image", "question")}
        features |= {"count": np.int64, "answers": tfds.features.Sequence(tfds.features.Text())}
        return tfds.core.DatasetInfo(
            builder=self,
            description="The counting questions of VQA 2.0 and Visual Genome (Trott, Xiong and Socher 2018).",
            features=tfds.features.FeaturesDict(features),
            homepage="https://arxiv.org/abs/1712.08697",
            metadata=tfds.core.MetadataDict(skipped={}),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[str, dict[str, Any]]]]:
        splits, problems = {}, []
        for split in howmany_qa.SPLITS:
            try:
                questions, skipped = howmany_qa.read(split, self._vqa, *self._optional)
            except NoSuchSubsetError as error:  # Someone who only trains need not download the rest.
                problems.append(str(error))
                continue
            self.info.metadata["skipped"][split] = {entry.reason: entry.count for entry in skipped}
            if questions:
                splits[split] = self._generate_examples(questions)
        if not splits:
            raise TfcountError(problems[0] if problems else f"{self._vqa}: holds none of HowMany-QA's questions.")
        return splits

    def _generate_examples(self, questions: Any) -> Iterator[tuple[str, dict[str, Any]]]:
        for question in questions:
            example = {"question_id": str(question.question_id), "image": question.image, "question": question.text}
            yield example["question_id"], {**example, "count": question.count, "answers": list(question.answers)}


def _versions(path: Path) -> list[Any]:
    files = sorted({member.path.resolve() for member in archives.members(path, 2) if member.name.endswith(".json")})
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files or [path.resolve()]]
