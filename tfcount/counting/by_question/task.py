"""The task that trains the counting paper's models: any head, on counts alone, with caption grounding beside it."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfcount.configuration import Config
from tfcount.counting import question_records
from tfcount.counting.by_question import count_layers, question_batches
from tfcount.counting.by_question.caption_grounding import Grounding
from tfcount.counting.by_question.model import ProposalCounter
from tfcount.counting.by_question.question_batches import Example
from tfcount.errors import TfcountError
from tfcount.formats import word_vectors
from tfcount.io import weights
from tfcount.measures import count_errors, vqa_accuracy
from tfcount.records.record_folder import RecordFolder
from tfcount.saving import model_folder
from tfcount.saving.model_folder import ModelFolder
from tfcount.text.vocabulary import UNKNOWN, Vocabulary
from tfcount.training import hold_out
from tfcount.training.batching import WHOLE, Shard
from tfcount.training.task import Group
from tfcount.types import Tensor
from tfcount.wording import quantity

# What stored weights only make sense with
INHERITED = ("head", "head_options", "embedding_units", "lstm_units", "units", "fusion", "interaction_units")
_GLOVE_SCALE = 0.35  # About the standard deviation of its values

_log = logging.getLogger(__name__)


def check(config: Config, folders: Sequence[RecordFolder], start: ModelFolder | None = None) -> None:
    """Refuses, before any work, what cannot be trained."""
    count_layers.check_known(config.head)
    for records in folders:
        question_records.check(records, config, start.features if start else folders[0].manifest["features"])
    if config.word_vectors and not os.path.exists(os.path.expanduser(config.word_vectors)):
        raise TfcountError(f"{config.word_vectors}: no such file of word vectors.")


class ProposalCountingTask:
    def __init__(
        self,
        config: Config,
        train_folders: Sequence[RecordFolder],
        dev_folders: Sequence[RecordFolder],
        start: ModelFolder | None = None,
    ) -> None:
        self._config, grounds = config, config.grounding_weight > 0 and config.head not in count_layers.BLIND
        self._train, self._dev = _examples(config, train_folders, dev_folders, grounds)
        self._subjects = question_records.subjects(train_folders)
        captions = [text for image in {id(e.image): e.image for e in self._train}.values() for text in image.captions]
        if grounds and not captions:
            _log.warning(
                "The records have no region descriptions on a proposal, so this trains without caption grounding. "
                "Prepare them with --region_descriptions, or set --config.grounding_weight=0."
            )
        known = start.vocabulary() if start else Vocabulary()
        vocabulary = known.extended((text.split() for text in (*(e.reading for e in self._train), *captions)), 1)
        self._model = ProposalCounter(config, vocabulary, train_folders[0].manifest["features"], with_backbone=False)
        self._head = self._model.head
        self._start_weights(start, len(known))
        self._grounding = Grounding(config, name="grounding") if captions else None
        trained = (layer for layer in (self._head, self._grounding) if layer and layer.trainable_weights)
        self.groups = [Group(layer, config.learning_rate) for layer in trained]
        most = max(example.image.num_regions for example in (*self._train, *self._dev))
        self._batches = question_batches.Batches(config, self._model.encode_question, most)
        self._dev_batches = self._batches.in_order(self._dev)
        self._predict = tf.function(lambda batch: self._outputs(batch)["count"], jit_compile=config.xla)

    def _start_weights(self, start: ModelFolder | None, num_known: int) -> None:
        """New words get their word vectors, and all else comes from `start`."""
        if self._head.embed is None:
            return
        words, config = self._model.vocabulary.words, self._config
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
            weights.restore(
                start.path / model_folder.WEIGHTS, self._model.stored_weights(), [self._head.embed.embeddings]
            )

    def batches(self, first_step: int, shard: Shard = WHOLE) -> tf.data.Dataset:
        return self._batches.shuffled(self._train, first_step, shard, self._grounding is not None)

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        outputs = self._outputs(batch, training=True)
        count_loss = count_layers.count_loss(self._head.count, self._config, outputs, batch["count"])
        accuracy = 100 * tf.cast(tf.cast(outputs["count"], tf.int32) == batch["count"], tf.float32)
        if self._grounding is None:
            return {"loss": count_loss, "accuracy": accuracy}
        loss, grounded = (value + tf.zeros_like(accuracy) for value in self._grounding.losses_with(self._head, batch))
        return {
            "loss": count_loss + self._config.grounding_weight * loss,
            "count_loss": count_loss,
            "grounding_loss": loss,
            "accuracy": accuracy,
            "grounding_accuracy": grounded,
        }

    def evaluate(self) -> dict[str, float]:
        """The score is the VQA accuracy. A question without ten answers scores 100 for its count, and otherwise 0."""
        found = np.concatenate([self._predict(batch) for batch in self._dev_batches])[: len(self._dev)]
        predicted = np.clip(found.astype(int), 0, self._config.max_count).tolist()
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

    def _outputs(self, batch: dict[str, Tensor], training: bool = False) -> dict[str, Tensor]:
        regions = {name: batch[name] for name in ("features", "boxes", "region_mask")}
        return self._head(regions, batch["words"], training=training)


def _examples(
    config: Config, train_folders: Sequence[RecordFolder], dev_folders: Sequence[RecordFolder], with_captions: bool
) -> tuple[list[Example], list[Example]]:
    train = _usable(question_batches.index(train_folders, config, with_captions), "--train")
    if too_high := sum(example.question.count > config.max_count for example in train):
        _log.warning("%d counts are above --config.max_count, and train as %d.", too_high, config.max_count)
    if dev_folders:
        return train, _usable(question_batches.index(dev_folders, config), "--dev")
    is_dev = hold_out.is_dev(np.array([hold_out.lot(example.image.name) for example in train]), config.dev_share)
    return [train[i] for i in np.flatnonzero(~is_dev)], [train[i] for i in np.flatnonzero(is_dev)]


def _usable(examples: Sequence[Example], flag: str) -> list[Example]:
    if not (usable := [example for example in examples if example.reading]):
        raise TfcountError(f"{flag}: none of the questions names anything to count.")
    if left_out := [example.question.text for example in examples if not example.reading]:
        _log.warning(
            'Left out %s with nothing to count, such as "%s".', quantity(len(left_out), "question"), left_out[0]
        )
    return usable
