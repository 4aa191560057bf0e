"""The captioning task: its vocabulary, its starting weights, its batches, and how a model is judged."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfcount.backbones.encoder import features_of
from tfcount.captioning import caption_batches, caption_records
from tfcount.captioning.caption_batches import Example
from tfcount.captioning.ensemble import Ensemble
from tfcount.captioning.evaluation import caption_scores, evaluator
from tfcount.captioning.model import Captioner
from tfcount.captioning.objectives import Likelihood, Objective, SelfCritical
from tfcount.configuration import Config
from tfcount.errors import TfcountError
from tfcount.io import weights
from tfcount.records.record_folder import RecordFolder
from tfcount.saving import model_folder
from tfcount.saving.model_folder import ModelFolder
from tfcount.text.vocabulary import Vocabulary
from tfcount.training import hold_out
from tfcount.training.batching import WHOLE, Shard
from tfcount.training.task import Group
from tfcount.types import Tensor

# What stored weights only make sense with
INHERITED = (
    *("backbone", "backbone_revision", "pretrained", "colour_weight", "regions", "image_code", "normalization"),
    *("region_units", "units", "word_region", "region_state", "feedback"),
)

_log = logging.getLogger(__name__)


def check(config: Config, folders: Sequence[RecordFolder], start: ModelFolder | None) -> None:
    """Refuses, before any work, what cannot be trained."""
    if config.regions == "proposals":
        for records in folders:
            caption_records.check_proposals(records, config)
    if config.objective == "self_critical" and not start:
        raise TfcountError("Self-critical training improves a trained captioner. Name one with --init_from.")


class CaptioningTask:
    """Trains a captioner's head, and its backbone too if `backbone_learning_rate` is above 0."""

    def __init__(
        self,
        config: Config,
        train_folders: Sequence[RecordFolder],
        dev_folders: Sequence[RecordFolder],
        start: ModelFolder | None = None,
        backbone_dir: Path | None = None,
    ) -> None:
        self._config = config
        self._train, self._dev = _split(train_folders, dev_folders, config.dev_share)
        self.model = model = _starting_model(config, self._train, start, backbone_dir)
        self.groups = [Group(model.head, config.learning_rate)]
        if config.backbone_learning_rate:
            self.groups.append(Group(model.encoder, config.backbone_learning_rate))
        model.encoder.trainable = bool(config.backbone_learning_rate)
        self._from_pixels = model.has_tuned_backbone or bool(config.crop) or not _hold_features(train_folders, config)
        self._dev_from_pixels = not evaluator.can_use_features([model], dev_folders or train_folders)
        objective = SelfCritical if config.objective == "self_critical" else Likelihood
        self._objective: Objective = objective(model.head, config, self._train)
        self._ensemble = Ensemble([model])

    def batches(self, first_step: int, shard: Shard = WHOLE) -> tf.data.Dataset:
        label = self._objective.label
        return caption_batches.batches(self._train, self._config, label, self._from_pixels, first_step, shard)

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        encoding = {**batch, **self.model.encoder(batch["pixels"])} if self._from_pixels else batch
        return self._objective.losses(self.model.head.regions(encoding), batch)

    def evaluate(self) -> dict[str, float]:
        """The score is CIDEr-D, with the config's beam."""
        records = (caption_records.parse(example.location.read()) for example in self._dev)
        written = list(evaluator.write_captions(self._ensemble, records, len(self._dev), self._dev_from_pixels))
        scores = caption_scores.score([(caption, image.captions) for image, caption in written])
        return {"score": scores["cider"], **{name: scores[name] for name in ("bleu_4", "rouge_l", "mean_words")}}

    def save_model(self, path: Path) -> None:
        model_folder.save(self.model, path)


def _split(
    train_folders: Sequence[RecordFolder], dev_folders: Sequence[RecordFolder], share: float
) -> tuple[list[Example], list[Example]]:
    train, dev = caption_batches.index(train_folders), caption_batches.index(dev_folders)
    if not dev_folders:
        is_dev = hold_out.is_dev(np.array([hold_out.lot(example.image) for example in train]), share, least=2)
        return [train[row] for row in np.flatnonzero(~is_dev)], [train[row] for row in np.flatnonzero(is_dev)]
    if len(dev) < 2:
        raise TfcountError(f"--dev: models are chosen by CIDEr. {caption_scores.WHY_NO_CIDER}")
    return train, dev


def _starting_model(
    config: Config, examples: Sequence[Example], start: ModelFolder | None, backbone_dir: Path | None
) -> Captioner:
    vocabulary = known = start.vocabulary() if start else Vocabulary()
    if config.objective == "likelihood":  # Sampling would never find a new word.
        vocabulary = known.extended((words for e in examples for words in e.captions), config.min_word_count)
    if len(vocabulary) == len(Vocabulary()):
        raise TfcountError(f"No word occurs {config.min_word_count} times in --train. Lower --config.min_word_count.")
    _log.info("The vocabulary has %d words%s.", len(vocabulary), f", {len(vocabulary) - len(known)} new" * bool(start))
    model = Captioner(config, vocabulary, bool(start and start.has_tuned_backbone), backbone_dir)
    if start:
        embeddings = model.head.decoder.embeddings
        weights.restore(start.path / model_folder.WEIGHTS, model.stored_weights(), may_grow=[embeddings])
        # A new word starts near the mean of the rarer half, so that it does not upset the captions.
        values = embeddings.numpy()
        values[len(known) :] = 0.1 * values[len(known) :] + values[len(known) // 2 : len(known)].mean(axis=0)
        embeddings.assign(values)
    model.has_tuned_backbone |= bool(config.backbone_learning_rate)
    return model


def _hold_features(folders: Sequence[RecordFolder], config: Config) -> bool:
    for records in folders:
        if mismatch := records.mismatch({**features_of(config), **({"mirrored": True} if config.flip else {})}):
            _log.warning("%s: %s. Every step will run the backbone, which is slower.", records.path, mismatch)
            return False
    return True
