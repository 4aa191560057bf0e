"""What one process does at a time. Each job goes on from where it was interrupted, or returns if it is done."""

import collections
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

import tfcount
from benchmarks.papers import running
from benchmarks.papers.captioning_paper import design
from benchmarks.papers.captioning_paper.design import RUNS, TRIALS
from tfcount.io import storage

_CAPTIONS = 5


def prepare(split: str, captions: Path, images: Path, work: Path, most: int | None, overrides: Mapping) -> str:
    """Records with proposals serve every run."""
    from tfcount.formats.captions import read_entries

    numbers = collections.Counter(entry.image for entry in read_entries(captions))
    ranked = sorted(numbers, key=lambda image: (-min(numbers[image], _CAPTIONS), image))
    chosen = running.write_list(work / "lists" / f"{split}.txt", ranked[:most])
    sources = {"captions": captions, "images": images, "split": chosen, "output": work / "records" / split}
    done = tfcount.prepare("captions", config="coco_proposals", overrides=design.FEATURES | overrides, **sources)
    return f"Prepared {done.num_images} photographs for {split}."


def train(name: str, seed: int, work: Path, steps: int, overrides: Mapping[str, str]) -> str:
    began, start = time.process_time(), RUNS[name].start
    config, init_from = RUNS[name].load(steps, overrides, seed), start and design.workdir(work, start, seed)
    tfcount.train(config, train=work / "records/train", workdir=design.workdir(work, name, seed), init_from=init_from)
    return f"Trained {name}, seed {seed}, in {(time.process_time() - began) / 60:.1f} min of CPU time."


def try_on_dev(name: str, seed: int, work: Path) -> str:
    """Writes each dev image's caption and, for a first stage as it was trained, its references' cross-entropy."""
    from tfcount.captioning import caption_records
    from tfcount.captioning.ensemble import Ensemble
    from tfcount.captioning.evaluation import evaluator
    from tfcount.records.record_folder import RecordFolder

    trial, output = TRIALS[name], design.trial_file(work, name, seed)
    if not output.exists():
        records = RecordFolder.open(work / "records/dev")
        members = [last_model(design.workdir(work, run, seed), trial.num_regions) for run in trial.runs]
        from_pixels, total = not evaluator.can_use_features(members, [records]), records.manifest["num_images"]
        searched = evaluator.search_records(Ensemble(members), caption_records.read(records), total, from_pixels)
        found = {"captions": [caption for _, caption in evaluator.captions_of(searched)], "nats": None}
        if name in RUNS and not RUNS[name].start:
            found["nats"] = nats_per_token(members[0], list(caption_records.read(records)))
        output.parent.mkdir(exist_ok=True)
        storage.write_json(output, found)
    return f"Captioned dev with {name}, seed {seed}."


def last_model(workdir: Path, num_regions: int | None = None):
    """The last step and not the best, so that no score chooses it, and a second stage that does harm shows it."""
    from tfcount.captioning.ensemble import open_members
    from tfcount.models import Captioner
    from tfcount.training.workdir import Workdir

    (folder,) = open_members([workdir])
    folder.config.num_regions = num_regions or folder.config.num_regions  # No weight depends on it.
    model = folder.load(Captioner)
    Workdir(workdir).restore_checkpoint(model.stored_weights())
    return model


def nats_per_token(model, records: Sequence) -> list[float]:
    """Each image's cross-entropy on its references, which tells models apart with far less noise than CIDEr."""
    import tensorflow as tf

    from tfcount.captioning.caption_batches import padded
    from tfcount.images import edge_boxes
    from tfcount.text import ptb
    from tfcount.text.vocabulary import END
    from tfcount.training.batching import in_batches

    def row(record) -> dict[str, np.ndarray]:
        ids = [[*model.vocabulary.encode(ptb.words(caption)), END] for caption in record.captioned.captions]
        boxes = edge_boxes.pad(record.proposals, model.config.num_regions)
        return record.encoding() | {"proposals": boxes, "ids": padded(ids, (_CAPTIONS, model.config.max_words + 1))}

    @tf.function(autograph=False)
    def score(batch: Mapping) -> tf.Tensor:
        ids, is_real = tf.maximum(batch["ids"], 0), tf.cast(batch["ids"] >= 0, tf.float32)
        log_probs = tf.gather(model.head(model.head.regions(batch), ids)["word_log_probs"], ids, batch_dims=3)
        return -tf.reduce_sum(tf.where(is_real > 0, log_probs, 0.0), (1, 2)) / tf.reduce_sum(is_real, (1, 2))

    batches = ([row(records[index]) for index in rows] for rows in in_batches(np.arange(len(records)), 16))
    stacked = (tf.nest.map_structure(lambda *values: np.stack(values), *rows) for rows in batches)
    return np.concatenate(list(map(score, stacked)))[: len(records)].tolist()
