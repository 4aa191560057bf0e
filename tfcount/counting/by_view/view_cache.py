"""Runs the frozen part of a counter over the records once, and keeps what it gives in files that are read by index."""

import collections
import contextlib
import dataclasses
import enum
import functools
import hashlib
import json
import logging
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

import tfcount
from tfcount.counting import question_records
from tfcount.counting.by_view import queries, supervision
from tfcount.counting.by_view.model import ViewCounter
from tfcount.counting.by_view.queries import Flag
from tfcount.formats.examples import Question
from tfcount.io import storage
from tfcount.records.record_folder import RecordFolder
from tfcount.text import whole_question
from tfcount.training import hold_out
from tfcount.wording import quantity

_TEXTS_AT_ONCE, _QUESTIONS_AT_ONCE = 128, 32
_ALSO_WIDE = 0.03  # The share of other examples that get all regions, so that the last ones are seen to be nothing
_IN_HALF_PRECISION = ("evidence", "similarities", "colour_logits", "relations", "noun", "phrase")

_log = logging.getLogger(__name__)


class LabelKind(enum.IntEnum):
    COUNTS = 0  # A count alone
    BOXES = 1  # A box or a point for each object of a class
    ABSENT = 2  # Objects were marked in this image, and none of this class.
    QUALIFIED = 3  # The same as the last two, for a question with a qualifier
    MANY = 4  # More than a few objects


@dataclasses.dataclass(frozen=True)
class Examples:
    """Structured `rows`, each with a question's regions, query and label. Their `image` is an index into `features`."""

    rows: np.ndarray
    features: np.ndarray

    def batch(self, indices: np.ndarray) -> dict[str, np.ndarray]:
        rows = self.rows[indices]
        features = self.features[rows["image"][:, None], rows["indices"]]
        return {**{name: rows[name] for name in rows.dtype.names or ()}, "features": features}


def cached(model: ViewCounter, folders: Sequence[RecordFolder], directory: Path) -> tuple[Examples, Examples]:
    """Returns the examples with `num_regions` regions, and those with `view_regions`."""
    config, maker = model.config, _ExampleMaker(model)
    settings = [config.patch_features(), config.prompts, config.rival_classes, config.unlikely_subjects]
    sizes = [config.num_regions, config.view_regions, config.word_buckets]
    inputs = [tfcount.__version__, settings, sizes, [folder.manifest["fingerprint"] for folder in folders]]
    path = directory / f"views-{hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]}"
    dtypes = [*maker.dtypes, np.dtype(("f2", (model.num_patches, model.feature_width)))]
    if not path.exists():
        directory.mkdir(exist_ok=True)
        with storage.atomic_folder(path) as folder, contextlib.ExitStack() as stack:
            files = [stack.enter_context(open(folder / str(index), "wb")) for index in range(3)]
            for index, values in maker.make(folders):
                files[index].write(values.tobytes())
    few, wide, features = (_mapped(path / str(index), dtype) for index, dtype in enumerate(dtypes))
    return Examples(few, features), Examples(wide, features)


def _mapped(path: Path, dtype: np.dtype) -> np.ndarray:
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.zeros(0, dtype)


class _ExampleMaker:
    def __init__(self, model: ViewCounter) -> None:
        self._model, self._config = model, model.config
        self._describe = tf.function(lambda features: model.describe(features[None]), autograph=False)
        self._numbers = (self._config.num_regions, self._config.view_regions)
        blank, query = self._describe(model.blank_features()), self._blank_query()
        specs = [
            tf.nest.map_structure(tf.TensorSpec.from_tensor, blank),
            {name: tf.TensorSpec((None, *values.shape[1:]), values.dtype) for name, values in query.items()},
        ]
        self._select = [
            tf.function(functools.partial(model.select, number=number), specs, autograph=False)
            for number in self._numbers
        ]
        example = Question("", "", 0)
        rows = (self._columns(select, blank, query, [example], 0) for select in self._select)
        self.dtypes = [np.dtype([(name, v.dtype, v.shape[1:]) for name, v in columns.items()]) for columns in rows]

    def make(self, folders: Sequence[RecordFolder]) -> Iterator[tuple[int, np.ndarray]]:
        """Yields the index of a file, and what to add to it."""
        config, texts = self._config, [question.text for question in question_records.questions(folders)]
        by_text = self._encode(collections.Counter(texts), config.unlikely_subjects)
        records = (record for folder in folders for record in question_records.read(folder))
        total = sum(folder.manifest["num_images"] for folder in folders)
        for image, record in enumerate(tqdm(records, "Selecting regions", total, unit="image", disable=None)):
            yield 2, record.regions.features
            patches, unlikely = self._describe(record.regions.features), _unlikely(record, config.unlikely_subjects)
            is_crowded = any(question.has_places and self._has_many(question) for question in record.questions)
            groups = collections.defaultdict(list)
            for question in (*record.questions, *unlikely):
                if question.text in by_text:
                    is_drawn = zlib.crc32(f"{image} {question.text}".encode(errors="replace")) < _ALSO_WIDE * 2**32
                    is_wide = (is_crowded and question.has_places) or self._has_many(question)
                    for index in (0, 1) if is_drawn and not is_wide else (int(is_wide),):
                        groups[index].append(question)
            for index, group in groups.items():
                for start in range(0, len(group), _QUESTIONS_AT_ONCE):
                    own = group[start : start + _QUESTIONS_AT_ONCE]
                    query = tf.nest.map_structure(lambda *rows: np.stack(rows), *(by_text[q.text] for q in own))
                    query["noun_words"][[q in unlikely for q in own]] = 0  # Or the words would come to mean "none".
                    columns = self._columns(self._select[index], patches, query, own, image)
                    yield index, np.rec.fromarrays(list(columns.values()), self.dtypes[index])

    def _columns(
        self, select: Callable[..., Any], patches: Any, query: Any, questions: Sequence[Question], image: int
    ) -> dict[str, np.ndarray]:
        columns = {name: np.asarray(values) for name, values in {**select(patches, query), **query}.items()}
        del columns["other"]
        columns["noun"] = columns["noun"][:, :1]
        columns |= {name: columns[name].astype(np.float16) for name in _IN_HALF_PRECISION}
        is_qualified = queries.is_qualified(query).numpy()
        labels = {
            "objects": list(map(supervision.objects_of, columns["boxes"], questions)),
            "count": [question.count for question in questions],
            "label": list(map(self._label, questions, is_qualified)),
            "has_places": [question.has_places for question in questions],
            "is_qualified": is_qualified,
            "image": [image] * len(questions),
        }
        lots = np.array([hold_out.lot(question.image) for question in questions], np.float32)
        return {**columns, **{name: np.array(values, np.int32) for name, values in labels.items()}, "draw": lots}

    def _has_many(self, question: Question) -> bool:
        return question.count > self._config.most_of_few * (1 if question.has_places else 2)

    def _label(self, question: Question, is_qualified: bool) -> LabelKind:
        if self._has_many(question):
            return LabelKind.MANY
        if not question.has_places:
            return LabelKind.COUNTS
        return LabelKind.QUALIFIED if is_qualified else LabelKind.BOXES if question.count else LabelKind.ABSENT

    def _blank_query(self) -> Any:
        nothing = tf.zeros((1, len(self._config.prompts), self._model.colours.shape[1]))
        wording = queries.wording(tf.constant([""]), self._config.word_buckets)
        return queries.query(*wording, lambda _: nothing, lambda _: nothing[:, 0])

    def _encode(self, asked: collections.Counter[str], unlikely: Sequence[str]) -> dict[str, Any]:
        """Returns each text's query. A list's total, or the count of "the left one", says nothing of any one view."""
        texts = np.array([text.encode(errors="replace") for text in (*asked, *unlikely)], object)
        readings, which = np.unique(
            self._model.parse(tf.constant(texts, tf.string))["reading"].numpy(), return_inverse=True
        )
        numbers, named = queries.wording(tf.constant(readings, tf.string), self._config.word_buckets)
        encoder = self._model.subject_encoder
        known = self._model.known_queries()
        with_prompts = functools.partial(_once_each, lambda texts: encoder()(texts), known)
        encoded = queries.query(
            numbers,
            named,
            with_prompts,
            functools.partial(_once_each, lambda texts: encoder().without_prompts(texts), {}),
        )
        columns = {name: np.asarray(values) for name, values in encoded.items()}
        usable = {
            at: {name: values[at] for name, values in columns.items()}
            for at, reading in enumerate(readings)
            if reading
            and whole_question.BETWEEN_KINDS not in reading.decode()
            and not columns["flags"][at, Flag.WANTS_OUTERMOST]
        }
        by_text = {text: usable[at] for text, at in zip((*asked, *unlikely), which, strict=True) if at in usable}
        if left_out := {text: times for text, times in asked.items() if text not in by_text}:
            questions = quantity(sum(left_out.values()), "question")
            _log.warning('Left out %s with nothing to count, or with a list, such as "%s".', questions, min(left_out))
        return by_text


def _once_each(encode: Callable[[Any], Any], known: Mapping[str, np.ndarray], texts: Any) -> np.ndarray:
    distinct, which = np.unique(texts.numpy(), return_inverse=True)
    found = {text: known[text.decode()][0] for text in distinct if text.decode() in known}
    new = [text for text in distinct if text not in found]
    graph = tf.function(encode, [tf.TensorSpec((None,), tf.string)], autograph=False)
    for start in tqdm(range(0, len(new), _TEXTS_AT_ONCE), "Reading questions", leave=False, delay=3, disable=None):
        batch = new[start : start + _TEXTS_AT_ONCE]
        found.update(zip(batch, graph(batch).numpy(), strict=True))
    return np.stack([found[text] for text in distinct])[which]


def _unlikely(record: question_records.QuestionRecord, subjects: Sequence[str]) -> list[Question]:
    """Asks an image whose objects were marked about one more thing, which is taken to be absent.

    People ask about what is there. Without these, the head learns that only the labelled classes can be absent.
    """
    if not subjects or not any(question.has_places for question in record.questions):
        return []
    subject = subjects[zlib.crc32(record.image.encode(), 1) % len(subjects)]
    is_labelled = any(subject in question.text for question in record.questions)
    return [] if is_labelled else [Question(record.image, subject, 0, boxes=())]
