"""Trains a `PaperCounter` that reads the whole question: any head, on counts alone, with caption grounding."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfcount.counting.data import question_records
from tfcount.counting.detections import labels_of
from tfcount.counting.paper import own_heads, question_batches
from tfcount.counting.paper.caption_grounding import Grounding
from tfcount.counting.paper.config import QuestionConfig
from tfcount.counting.paper.model import PaperCounter
from tfcount.counting.paper.question_batches import QuestionBatch, QuestionExample
from tfcount.errors import TfcountError
from tfcount.formats import word_vectors
from tfcount.measures import count_errors, vqa_accuracy
from tfcount.records.record_folder import RecordFolder
from tfcount.saving import model_folder
from tfcount.saving.model_folder import ModelFolder
from tfcount.text.question_words import WordIds
from tfcount.text.vocabulary import UNKNOWN, Vocabulary
from tfcount.training import hold_out
from tfcount.training.batching import WHOLE, BatchPart
from tfcount.training.task import Group, Inputs, Task
from tfcount.types import Tensor
from tfcount.wording import quantity

_GLOVE_SCALE = 0.35  # About the standard deviation of its values

_log = logging.getLogger(__name__)


class QuestionTask(Task[QuestionConfig, QuestionBatch]):
    @classmethod
    def check(cls, inputs: Inputs[QuestionConfig]) -> None:
        config = inputs.config
        own_heads.check_known(config.head)
        PaperCounter.region_maker(config).check_all([*inputs.train, *inputs.dev], inputs.start)
        if config.word_vectors and not os.path.exists(os.path.expanduser(config.word_vectors)):
            raise TfcountError(f"{config.word_vectors}: no such file of word vectors.")

    def __init__(self, inputs: Inputs[QuestionConfig]) -> None:
        super().__init__(inputs)
        config, start = self.config, inputs.start
        grounds = config.grounding_weight > 0 and not config.is_blind
        self._train, self._dev = _examples(config, inputs.train, inputs.dev, grounds)
        self._subjects = question_records.subjects(inputs.train)
        captions = [text for image in {id(e.image): e.image for e in self._train}.values() for text in image.captions]
        if grounds and not captions:
            _log.warning(
                "The records have no region descriptions on a proposal, so this trains without caption grounding. "
                "Prepare them with --region_descriptions, or set --config.grounding_weight=0."
            )
        known = Vocabulary(start.arguments["vocabulary"]) if start else Vocabulary()
        vocabulary = known.extended((text.split() for text in (*(e.reading for e in self._train), *captions)), 1)
        self._model = PaperCounter(config, vocabulary.words, inputs.train[0].features, with_backbone=False)
        self._head = self._model.head
        self._start_weights(start, len(known))
        self._grounding = Grounding(config, name="grounding") if captions else None
        trained = (layer for layer in (self._head, self._grounding) if layer and layer.trainable_weights)
        self.groups = [Group(layer, config.learning_rate) for layer in trained]
        most = max(example.image.num_regions for example in (*self._train, *self._dev))
        word_ids = WordIds(vocabulary, config.max_words)
        self._batches = question_batches.Batches(self._train, config, word_ids, most)
        self._dev_batches = question_batches.Batches(self._dev, config, word_ids, most).in_order()
        self._predict = tf.function(lambda batch: self._head(batch)["count"], jit_compile=config.xla)

    def _start_weights(self, start: ModelFolder[QuestionConfig] | None, num_known: int) -> None:
        """New words get their word vectors, and all else comes from `start`."""
        if self._head.embed is None:
            return
        words, config = self._model.front_end.vocabulary.words, self.config
        table = np.random.default_rng([config.seed, 4]).normal(0, _GLOVE_SCALE, (len(words), config.embedding_units))
        if config.word_vectors:
            path, new = Path(os.path.expanduser(config.word_vectors)), words[num_known:]
            vectors = word_vectors.read(path, new, config.embedding_units)
            _log.info("%s has vectors for %d of %d words. The others start at random.", path, len(vectors), len(new))
            table *= np.std(list(vectors.values())) / _GLOVE_SCALE if vectors else 1
            table = np.stack([vectors.get(word, row) for word, row in zip(words, table, strict=True)])
        elif not start:
            _log.warning("Embeddings start at random. The paper's start from GloVe: --config.word_vectors=FILE.")
        table[UNKNOWN] = 0  # No training example has it.
        self._head.embed.embeddings.assign(table)
        if start:
            start.restore(self._model, may_grow=[self._head.embed.embeddings])

    def batches(self, first_step: int, part: BatchPart = WHOLE) -> tf.data.Dataset:
        return self._batches.shuffled(first_step, part)

    def losses(self, batch: QuestionBatch) -> dict[str, Tensor]:
        outputs = self._head(batch, training=True)
        count_loss = self._model.head_losses((outputs, batch["boxes"]), labels_of(batch["count"]))["loss"]
        accuracy = 100 * tf.cast(tf.cast(outputs["count"], tf.int32) == batch["count"], tf.float32)
        if self._grounding is None:
            return {"loss": count_loss, "accuracy": accuracy}
        loss, grounded = (value + tf.zeros_like(accuracy) for value in self._grounding.losses_with(self._head, batch))
        return {
            "loss": count_loss + self.config.grounding_weight * loss,
            "count_loss": count_loss,
            "grounding_loss": loss,
            "accuracy": accuracy,
            "grounding_accuracy": grounded,
        }

    def evaluate(self) -> dict[str, float]:
        """The score is the VQA accuracy. A question without ten answers scores 100 for its count, and otherwise 0."""
        found = np.concatenate([self._predict(batch) for batch in self._dev_batches])[: len(self._dev)]
        predicted = np.clip(found.astype(int), 0, self.config.max_count).tolist()
        questions = [example.question for example in self._dev]
        scores = [
            vqa_accuracy.accuracy(str(guess), q.answers)
            if len(q.answers) == vqa_accuracy.NUM_ANSWERS
            else 100 * (guess == q.count)
            for guess, q in zip(predicted, questions, strict=True)
        ]
        true = [question.count for question in questions]
        return {
            "score": float(np.mean(scores)),
            "accuracy": count_errors.accuracy(predicted, true),
            "rmse": count_errors.rmse(predicted, true),
        }

    def save_model(self, path: Path) -> None:
        model_folder.save(self._model, path, self._subjects)


def _examples(
    config: QuestionConfig,
    train_folders: Sequence[RecordFolder],
    dev_folders: Sequence[RecordFolder],
    with_captions: bool,
) -> tuple[list[QuestionExample], list[QuestionExample]]:
    train = _usable(question_batches.index(train_folders, config, with_captions), "--train")
    if too_high := sum(example.question.count > config.max_count for example in train):
        _log.warning("%d counts are above --config.max_count, and train as %d.", too_high, config.max_count)
    if dev_folders:
        return train, _usable(question_batches.index(dev_folders, config), "--dev")
    return hold_out.split(train, [hold_out.split_hash(example.image.name) for example in train], config.dev_share)


def _usable(examples: Sequence[QuestionExample], flag: str) -> list[QuestionExample]:
    if not (usable := [example for example in examples if example.reading]):
        raise TfcountError(f"{flag}: none of the questions names anything to count.")
    if left_out := [example.question.text for example in examples if not example.reading]:
        _log.warning(
            'Left out %s with nothing to count, such as "%s".', quantity(len(left_out), "question"), left_out[0]
        )
    return usable
