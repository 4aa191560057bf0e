"""Trains a `Captioner`: its vocabulary, its starting weights, its batches, and how a model is judged."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfcount.captioning import caption_batches, caption_records
from tfcount.captioning.caption_batches import CaptionBatch, CaptionExample
from tfcount.captioning.config import CaptionerConfig
from tfcount.captioning.ensemble import Ensemble
from tfcount.captioning.evaluation import caption_scores, evaluator
from tfcount.captioning.model import Captioner
from tfcount.captioning.namer import score_per_word
from tfcount.captioning.objectives import Likelihood, Objective, SelfCritical
from tfcount.errors import TfcountError
from tfcount.formats.examples import Captioned
from tfcount.records.record_folder import RecordFolder
from tfcount.saving import model_folder
from tfcount.text.vocabulary import Vocabulary
from tfcount.training import hold_out
from tfcount.training.batching import WHOLE, BatchPart
from tfcount.training.task import Group, Inputs, Task
from tfcount.types import CaptionRegions, Tensor

_IMAGES_TO_ADAPT = 512
_UNSURE_SHARE = 0.1  # Of the dev photographs

_log = logging.getLogger(__name__)


class CaptionerTask(Task[CaptionerConfig, CaptionBatch]):
    """Trains a captioner's head, and its backbone too if `backbone_learning_rate` is above 0."""

    @classmethod
    def check(cls, inputs: Inputs[CaptionerConfig]) -> None:
        if inputs.config.regions == "proposals":
            for records in (*inputs.train, *inputs.dev):
                caption_records.check_proposals(records, inputs.config)
        if inputs.config.objective == "self_critical" and not inputs.start:
            raise TfcountError("Self-critical training improves a trained captioner. Name one with --init_from.")

    def __init__(self, inputs: Inputs[CaptionerConfig]) -> None:
        super().__init__(inputs)
        config = self.config
        self._train, self._dev = _split(inputs.train, inputs.dev, config.dev_share)
        self.model = model = _starting_model(inputs, self._train)
        self.groups = [Group(model.head, config.learning_rate)]
        if config.backbone_learning_rate:
            model.tuned_backbone = True
            self.groups.append(Group(model.pretrained.encoder, config.backbone_learning_rate))
        model.pretrained.encoder.trainable = bool(config.backbone_learning_rate)
        self._from_pixels = model.tuned_backbone or bool(config.crop) or not _hold_features(inputs.train, config)
        self._dev_from_pixels = not evaluator.can_use_features([model], inputs.dev or inputs.train)
        if config.every_caption and config.objective == "likelihood":
            self._train = caption_batches.in_groups(self._train, config.captions_per_image)
        objective = SelfCritical if config.objective == "self_critical" else Likelihood
        self._objective: Objective = objective(model.head, config, self._train)
        self._batches = caption_batches.CaptionBatches(self._train, config, self._objective.label, self._from_pixels)
        self._ensemble = Ensemble([model])
        if config.normalization == "standard" and not inputs.start:
            first = [self._regions(batch) for batch in self.batches(0).take(-(-_IMAGES_TO_ADAPT // config.batch_size))]
            model.head.adapt(tf.nest.map_structure(lambda *parts: np.concatenate(parts), *first))

    def batches(self, first_step: int, part: BatchPart = WHOLE) -> tf.data.Dataset:
        return self._batches.shuffled(first_step, part)

    def losses(self, batch: CaptionBatch) -> dict[str, Tensor]:
        return self._objective.losses(self._regions(batch), batch)

    def _regions(self, batch: CaptionBatch) -> CaptionRegions:
        encoding = batch | self.model.pretrained.encoder(batch["pixels"]) if self._from_pixels else batch
        return self.model.head.regions(encoding)

    def evaluate(self) -> dict[str, float]:
        """The score is CIDEr-D, with the config's beam. It also fits the score below which a caption is unsure."""
        records = (caption_records.parse(example.location.read()) for example in self._dev)
        written, per_word = list[tuple[Captioned, str]](), []
        for batch, found in evaluator.search_records(self._ensemble, records, len(self._dev), self._dev_from_pixels):
            written += evaluator.captions_of([(batch, found)])
            per_word.append(score_per_word(found))
        self.model.least_score = float(np.quantile(np.concatenate(per_word), _UNSURE_SHARE))
        scores = caption_scores.score([(caption, image.captions) for image, caption in written])
        return {"score": scores["cider"], **{name: scores[name] for name in ("bleu_4", "rouge_l", "mean_words")}}

    def save_model(self, path: Path) -> None:
        model_folder.save(self.model, path)


def _split(
    train_folders: Sequence[RecordFolder], dev_folders: Sequence[RecordFolder], share: float
) -> tuple[list[CaptionExample], list[CaptionExample]]:
    train, dev = caption_batches.index(train_folders), caption_batches.index(dev_folders)
    if not dev_folders:
        return hold_out.split(train, [hold_out.split_hash(example.image) for example in train], share, least=2)
    if len(dev) < 2:
        raise TfcountError(f"--dev: models are chosen by CIDEr. {caption_scores.WHY_NO_CIDER}")
    return train, dev


def _starting_model(inputs: Inputs[CaptionerConfig], examples: Sequence[CaptionExample]) -> Captioner:
    config, start = inputs.config, inputs.start
    vocabulary = known = Vocabulary(start.arguments["vocabulary"]) if start else Vocabulary()
    if config.objective == "likelihood":  # Sampling would never find a new word.
        vocabulary = known.extended((words for e in examples for words in e.captions), config.min_word_count)
    if len(vocabulary) == len(Vocabulary()):
        raise TfcountError(f"No word occurs {config.min_word_count} times in --train. Lower --config.min_word_count.")
    new = f", {len(vocabulary) - len(known)} new" if start else ""
    _log.info("The vocabulary has %d words%s.", len(vocabulary), new)
    if start and start.arguments.get("nouns"):
        _log.info("The starting model's further nouns are left out, since they would overrule your captions.")
    is_tuned = bool(start and start.arguments.get("tuned_backbone"))
    model = Captioner(config, vocabulary.words, is_tuned, inputs.backbone_dir)
    if start:
        embeddings = model.head.decoder.embeddings
        start.restore(model, may_grow=[embeddings])
        # A new word starts near the mean of the rarer half, so that it does not upset the captions.
        values = embeddings.numpy()
        values[len(known) :] = 0.1 * values[len(known) :] + values[len(known) // 2 : len(known)].mean(axis=0)
        embeddings.assign(values)
    return model


def _hold_features(folders: Sequence[RecordFolder], config: CaptionerConfig) -> bool:
    for records in folders:
        if mismatch := records.mismatch({**config.features(), **({"mirrored": True} if config.flip else {})}):
            _log.warning("%s: %s. Every step will run the backbone, which is slower.", records.path, mismatch)
            return False
    return True
