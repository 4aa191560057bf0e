"""Trains a `TiledCounter`'s head, whichever it is: which examples a step sees, and how a model is judged."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.counting import cache
from tfcount.counting.cache import Pool
from tfcount.counting.data import question_records
from tfcount.counting.tiled import training_examples
from tfcount.counting.tiled.config import TiledConfig
from tfcount.counting.tiled.model import TiledCounter
from tfcount.counting.tiled.tile_head import WHOLE_IMAGE
from tfcount.counting.tiled.training_examples import ALL, FEW, IMAGES, LabelKind
from tfcount.errors import TfcountError
from tfcount.measures import count_errors
from tfcount.records.mapped import Table
from tfcount.records.record_folder import RecordFolder
from tfcount.saving import model_folder
from tfcount.training import batching
from tfcount.training.batching import WHOLE, BatchPart
from tfcount.training.task import Group, Inputs, Task
from tfcount.types import Labels, Tensor

_SETTINGS = ("head", "image_size", "prompts", "unlikely_subjects", "num_regions", "view_regions", "word_buckets")
_SHARES_OF_ALL = {LabelKind.MANY: 0.78, LabelKind.BOXES: 0.08, LabelKind.ABSENT: 0.09}
_OTHER_SHARE_OF_ALL = 0.025
# Crowded examples come in few classes, and people's in any. So most are shown as if their noun were a new one.
_NAMED_OF_MANY = 0.35
_ENOUGH_ASKED = 200  # With fewer of people's questions, the confidence is fitted to all kinds of label.
_WORDS, _COMMON_WORD = ("noun_words", "condition_words"), 10


class TiledTask(Task[TiledConfig, Mapping[str, Tensor]]):
    """A batch has examples with few regions, and a small part with all of a tile's, which cost ten times as much."""

    def __init__(self, inputs: Inputs[TiledConfig]) -> None:
        super().__init__(inputs)
        arguments = inputs.start.arguments if inputs.start else {}
        self.model = TiledCounter(self.config, **arguments, backbone_dir=inputs.backbone_dir, with_backbone=False)
        if inputs.start:
            inputs.start.restore(self.model)
        else:
            self.model.head.set_up(self.model.backbone)
        self.groups = [Group(self.model.head.trained_layer(), self.config.learning_rate)]
        self._predict = tf.function(lambda batch: self._run(batch)[0], jit_compile=self.config.xla, autograph=False)

    @classmethod
    def check(cls, inputs: Inputs[TiledConfig]) -> None:
        if inputs.start and inputs.start.arguments["lessons"]:
            raise TfcountError(
                f"--init_from={inputs.start.path}: this config would lose its lessons. Use --config=lessons."
            )
        TiledCounter.region_maker(inputs.config).check_all([*inputs.train, *inputs.dev], inputs.start)

    def fill_cache(self, folder: Path) -> None:
        self.train, self._train_images = self._cached(self.inputs.train, folder, "--train")
        self._subjects = question_records.subjects(self.inputs.train)
        if self.inputs.dev:
            self.dev, self._dev_images = self._cached(self.inputs.dev, folder, "--dev")
        else:
            self.train, self.dev = cache.split(self.train, self.config.dev_share)
            self._dev_images = self._train_images

    def _cached(self, records: Sequence[RecordFolder], folder: Path, flag: str) -> tuple[dict[str, Pool], np.ndarray]:
        settings = [self.config.patch_features(), *(self.config[key] for key in _SETTINGS)]
        tables = cache.tables(folder, self.model, records, settings, training_examples.rows(self.model, records))
        if not (pools := {name: Pool.of(tables[name]) for name in (FEW, ALL) if name in tables}):
            raise TfcountError(f"{flag}: none of the questions names one kind of thing to count.")
        return pools, tables[IMAGES]

    def batches(self, first_step: int, part: BatchPart = WHOLE) -> tf.data.Dataset:
        config, pools = self.config, self.train
        shares = {
            FEW: [config.share_counts, config.share_boxes, config.share_absent, config.share_qualified, 0.0],
            ALL: [_SHARES_OF_ALL.get(kind, _OTHER_SHARE_OF_ALL) for kind in LabelKind],
        }
        number = round(config.share_many * config.batch_size) if FEW in pools else config.batch_size
        has_all = ALL in pools and (number or config.share_many)
        number = min(max(number, part.count), config.batch_size) if has_all else 0
        sizes = {FEW: config.batch_size - number, ALL: number}
        samplers = {name: pool.sampler(shares[name]) for name, pool in pools.items() if sizes[name]}
        # The embedding of a word that few questions have would learn their answers by heart, so it is left as it is.
        ids = np.concatenate([pool.column(name).ravel() for pool in pools.values() for name in _WORDS])
        is_common = batching.in_memory(np.bincount(ids, minlength=config.word_buckets + 1) >= _COMMON_WORD)
        images = Table(self._train_images)

        def make(step: Tensor) -> dict[str, Tensor]:
            batch, draws = dict[str, Tensor](), batching.uniforms(config.seed, step, 2 * config.batch_size)
            for (table, sample), both in zip(
                samplers.items(), tf.split(draws, [2 * sizes[own] for own in samplers]), strict=True
            ):
                of_rows, of_names = map(part.of, tf.split(both, 2))
                own = sample(of_rows)
                own["features"] = images.read_within(own["image"], own["indices"])
                own |= {name: tf.where(tf.gather(is_common, own[name]), own[name], 0) for name in _WORDS}
                is_named = (of_names < _NAMED_OF_MANY) | (own["label"] != int(LabelKind.MANY))
                own["noun_words"] = tf.where(is_named[:, None], own["noun_words"], 0)
                batch |= {f"{table}/{name}": values for name, values in own.items()}
            return batch

        return batching.dataset(range(first_step, config.max_steps), make)

    def losses(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        parts = ({name.partition("/")[2]: v for name, v in batch.items() if name.startswith(own)} for own in (FEW, ALL))
        each = [self._losses(own) for own in parts if own and own["count"].shape[0] != 0]
        return {name: tf.concat([own[name] for own in each], axis=0) for name in each[0]}

    def _losses(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        outputs = self._run(batch, training=True)
        labels = Labels(count=batch["count"], objects=batch["objects"], is_located=batch["is_located"] > 0)
        is_right = self.model.head.answer(outputs[0])["count"] == batch["count"]
        return self.model.head_losses(outputs, labels) | {"accuracy": tf.where(is_right, 100.0, 0.0)}

    def _run(self, batch: Mapping[str, Tensor], training: bool = False) -> tuple[Any, Any, Tensor]:
        """A batch holds both the regions and their queries."""
        values: Any = {name: tf.cast(v, tf.float32) if v.dtype == tf.float16 else v for name, v in batch.items()}
        return self.model.head(values, values, tf.constant(WHOLE_IMAGE), training=training), values, values["boxes"]

    def evaluate(self) -> dict[str, float]:
        """Returns the accuracy on each type of label, and the error on many objects. The score is their mean merit.

        The counts are those that users get. The head also fits its confidence to people's questions.
        """
        head, predicted, fitted = self.model.head, [], dict[str, float]()
        for table, pool in self.dev.items():
            size, counts, kept = max(1, self.config.batch_size // (1 if table == FEW else 4)), [], []
            for rows in batching.in_batches(pool.indices, size):
                outputs = self._predict(_batch(pool, rows, self._dev_images))
                counts.append(head.answer(outputs)["count"])
                kept += [outputs] if table == FEW else []
            predicted.append(np.concatenate(counts)[: len(pool.indices)])
            if kept:
                is_asked = pool.column("label") == LabelKind.COUNTS
                asked = np.flatnonzero(is_asked | (is_asked.sum() < _ENOUGH_ASKED))
                outputs = {name: np.concatenate([own[name] for own in kept])[asked] for name in kept[0]}
                fitted = head.calibrate(outputs, pool.column("count")[asked])
        true, labels = (np.concatenate([own.column(name) for own in self.dev.values()]) for name in ("count", "label"))
        return _figures(np.concatenate(predicted), true, labels) | fitted

    def save_model(self, path: Path) -> None:
        model_folder.save(self.model, path, self._subjects)


def _batch(pool: Pool, indices: np.ndarray, images: np.ndarray) -> dict[str, np.ndarray]:
    rows = pool.rows(indices)
    return rows | {"features": images["features"][rows["image"][:, None], rows["indices"]]}


def _figures(predicted: np.ndarray, true: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    figures, merits = {}, []
    for kind in LabelKind:
        own = predicted[labels == kind].tolist(), true[labels == kind].tolist()
        if own[0] and kind == LabelKind.MANY:
            figures["relative_error_many"] = count_errors.relative_error(*own) or 0.0
            merits.append(100 - figures["relative_error_many"])
        elif own[0]:
            merits.append(figures.setdefault(f"accuracy_{kind.name.lower()}", count_errors.accuracy(*own)))
    few = labels != LabelKind.MANY if (labels != LabelKind.MANY).any() else slice(None)
    return {
        "score": sum(merits) / len(merits),
        **figures,
        "rmse": count_errors.rmse(predicted[few].tolist(), true[few].tolist()),
    }
