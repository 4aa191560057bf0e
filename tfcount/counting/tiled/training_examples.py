"""Runs a `TiledCounter`'s frozen part over the records, for the rows that its head is trained on."""

import collections
import enum
import functools
import logging
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfcount.counting import cache
from tfcount.counting.data import question_records
from tfcount.counting.tiled import queries
from tfcount.counting.tiled.config import TiledConfig
from tfcount.counting.tiled.model import TiledCounter
from tfcount.counting.tiled.queries import Flag
from tfcount.formats.examples import Question
from tfcount.records.record_folder import RecordFolder
from tfcount.text import whole_question
from tfcount.training import hold_out
from tfcount.wording import quantity

# The tables: questions with `num_regions` regions, those with `view_regions`, and each image's patch features
FEW, ALL, IMAGES = "few", "all", "images"

_TEXTS_AT_ONCE, _QUESTIONS_AT_ONCE = 128, 32
_ALSO_ALL = 0.03  # The share of other examples that get all regions, so that the last ones are seen to be nothing

_log = logging.getLogger(__name__)


class LabelKind(enum.IntEnum):
    COUNTS = 0  # A count alone
    BOXES = 1  # A box or a point for each object of a class
    ABSENT = 2  # Objects were marked in this image, and none of this class.
    QUALIFIED = 3  # The same as the last two, for a question with a qualifier
    MANY = 4  # More than a few objects


def rows(model: TiledCounter, folders: Sequence[RecordFolder]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields what `cache.tables` takes. A question's `image` is a row of `IMAGES`."""
    config, texts = model.config, [question.text for question in question_records.questions(folders)]
    by_text = _queries(model, collections.Counter(texts))
    describe = tf.function(lambda features: model.describe(features[None]), autograph=False)
    select = tf.function(lambda *arguments: model.head.select(*arguments), autograph=False, reduce_retracing=True)
    for image, record in enumerate(question_records.read_all(folders, "Selecting regions")):
        yield IMAGES, {"features": record.regions.features[None]}
        patches, located = describe(record.regions.features), [own for own in record.questions if own.has_places]
        unlikely = cache.unlikely_questions(record, config.unlikely_subjects if located else ())
        is_crowded = any(_has_many(question, config) for question in located)
        groups = collections.defaultdict(list)
        for question in (*record.questions, *unlikely):
            if question.text in by_text:
                is_drawn = zlib.crc32(f"{image} {question.text}".encode(errors="replace")) < _ALSO_ALL * 2**32
                needs_all = (is_crowded and question.has_places) or _has_many(question, config)
                for table in (ALL,) if needs_all else (FEW, ALL) if is_drawn else (FEW,):
                    groups[table].append(question)
        for table, group in groups.items():
            number = min(config.num_regions if table == FEW else config.view_regions, model.backbone.num_patches)
            for start in range(0, len(group), _QUESTIONS_AT_ONCE):
                own = group[start : start + _QUESTIONS_AT_ONCE]
                query = tf.nest.map_structure(lambda *each: np.stack(each), *(by_text[q.text] for q in own))
                query["noun_words"][[q in unlikely for q in own]] = 0  # Or the words would come to mean "none".
                yield table, _columns(model, select(patches, query, number), query, own, image)


def _columns(
    model: TiledCounter, regions: Mapping[str, Any], query: Any, questions: Sequence[Question], image: int
) -> dict[str, np.ndarray]:
    """To save room, the query keeps one prompt and loses `other`, and all floats but the boxes are halved."""
    halved = {name: np.asarray(values) for name, values in regions.items() if name != "boxes"}
    halved |= {"noun": query["noun"][:, :1], "phrase": query["phrase"]}
    columns = {name: values for name, values in query.items() if name != "other"} | {"boxes": regions["boxes"].numpy()}
    columns |= {name: own.astype(np.float16) if own.dtype == np.float32 else own for name, own in halved.items()}
    labels = {
        "objects": list(map(model.head.match, columns["boxes"], questions)),
        "count": [question.count for question in questions],
        "label": [_label(*pair, model.config) for pair in zip(questions, queries.is_qualified(query), strict=True)],
        "is_located": [question.has_places for question in questions],
        "image": [image] * len(questions),
    }
    hashes = np.array([hold_out.split_hash(question.image) for question in questions], np.float32)
    return {**columns, **{name: np.array(values, np.int32) for name, values in labels.items()}, "split_hash": hashes}


def _has_many(question: Question, config: TiledConfig) -> bool:
    return question.count > config.most_of_few * (1 if question.has_places else 2)


def _label(question: Question, is_qualified: bool, config: TiledConfig) -> LabelKind:
    if _has_many(question, config):
        return LabelKind.MANY
    if not question.has_places:
        return LabelKind.COUNTS
    return LabelKind.QUALIFIED if is_qualified else LabelKind.BOXES if question.count else LabelKind.ABSENT


def _queries(model: TiledCounter, asked: collections.Counter[str]) -> dict[str, Any]:
    """Returns each text's query. The count of a list, a row or "the left one" says nothing of any one tile."""
    texts, encoder = [*asked, *model.config.unlikely_subjects], model.backbone.text_encoder
    readings, which = np.unique(np.array(whole_question.parse_all(texts)["reading"], object), return_inverse=True)
    encoded = queries.query(
        *queries.wording(tf.constant(readings, tf.string), model.config.word_buckets),
        functools.partial(_once_each, lambda texts: encoder()(texts), model.known_queries()),
        functools.partial(_once_each, lambda texts: encoder().without_prompts(texts), {}),
    )
    columns = {name: np.asarray(values) for name, values in encoded.items()}
    is_picked_out = (columns["flags"][:, Flag.WANTS_OUTERMOST] > 0) | (columns["line"][:, 1] != 0)
    usable = {
        at: {name: values[at] for name, values in columns.items()}
        for at, reading in enumerate(readings)
        if reading and whole_question.BETWEEN_KINDS not in reading and not is_picked_out[at]
    }
    by_text = {text: usable[at] for text, at in zip(texts, which, strict=True) if at in usable}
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
