"""Runs captioners over records, and scores their captions."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfcount.captioning import caption_records
from tfcount.captioning.caption_records import CaptionRecord
from tfcount.captioning.ensemble import Ensemble, open_members
from tfcount.captioning.evaluation import caption_files, caption_scores
from tfcount.captioning.model import Captioner
from tfcount.errors import TfcountError
from tfcount.formats import labelled_objects
from tfcount.formats.examples import Captioned, RegionCaption
from tfcount.images import edge_boxes
from tfcount.images.photograph import Photograph
from tfcount.measures import statistics
from tfcount.records.record_folder import RecordFolder
from tfcount.types import CaptionOutputs

BATCH_SIZE = 16

Searched = tuple[list[CaptionRecord], CaptionOutputs]  # A batch of records, and what the search found


def evaluate(
    models: Sequence[str],
    data: Sequence[RecordFolder],
    ensemble: Sequence[str] = (),
    beam: int | None = None,
    length_penalty: float | None = None,
    predictions: Path | None = None,
    backbone_dir: Path | None = None,
    annotations: Path | None = None,
    precision: str | None = None,
) -> Iterator[dict[str, Any]]:
    """Yields each model's scores on its own folder in `data`, with `ensemble` joined to each. All are checked first."""
    groups = [open_members([model, *ensemble]) for model in models]
    for folders, records in zip(groups, data, strict=True):
        if set(records.images()) != set(data[0].images()):
            raise TfcountError(
                f"{records.path} and {data[0].path} hold different images. CIDEr depends on all of them."
            )
        for folder in folders:
            if folder.config.regions == "proposals":
                caption_records.check_proposals(records, folder.config)
    objects = labelled_objects.of_images(annotations, data[0].images()) if annotations else _stored_objects(data[0])
    first: tuple[str, list[float]] | None = None
    for model, folders, records in zip(models, groups, data, strict=True):
        members = [folder.load(Captioner, backbone_dir) for folder in folders]
        from_pixels, total = not can_use_features(members, [records]), records.manifest["num_images"]
        if not from_pixels:
            records.mention_precision(precision or folders[0].config.wanted_precision)
        joined = Ensemble(members, precision)
        written = captions_of(
            search_records(joined, caption_records.read(records), total, from_pixels, beam, length_penalty)
        )
        if predictions:
            caption_files.write(predictions, written)
        scores = caption_scores.score([(caption, image.captions) for image, caption in written], with_meteor=True)
        scores |= caption_scores.against_objects(written, objects)
        name, difference = "+".join([model, *ensemble]), None
        if len(models) > 1:
            written.sort(key=lambda pair: pair[0].image)
            each = caption_scores.cider_of_each([(caption, image.captions) for image, caption in written])
            if first and len(each) > 1:
                tested = statistics.paired_difference(each, first[1], [image.image for image, _ in written])
                difference = {"against": first[0], "cider": tested}
            first = first or (name, each)
        yield {"model": name, "data": str(records.path), **scores, "difference": difference}


def _stored_objects(folder: RecordFolder) -> Mapping[str, Sequence[RegionCaption]]:
    return {own.captioned.image: own.objects for own in caption_records.read(folder) if own.objects is not None}


def can_use_features(models: Sequence[Captioner], folders: Sequence[RecordFolder]) -> bool:
    """Whether the stored features are what every model's backbone would give."""
    pairs = itertools.product(models, folders)
    return not any(model.tuned_backbone or folder.mismatch(model.config.features()) for model, folder in pairs)


def captions_of(searched: Iterable[Searched]) -> list[tuple[Captioned, str]]:
    """Each image with the caption written for it."""
    return [
        (record.captioned, caption.decode())
        for batch, found in searched
        for record, caption in zip(batch, found["caption"].numpy(), strict=True)
    ]


def search_records(
    ensemble: Ensemble,
    records: Iterable[CaptionRecord],
    total: int,
    from_pixels: bool,
    beam: int | None = None,
    length_penalty: float | None = None,
) -> Iterator[Searched]:
    remaining = iter(tqdm(records, "Captioning", total, False, unit="image", disable=None))
    number = ensemble.num_proposals
    while batch := list(itertools.islice(remaining, BATCH_SIZE)):
        if from_pixels:
            encodings = ensemble.encode(*(Photograph.read(record.encoded) for record in batch))
        else:
            rows = [[{name: views[:1] for name, views in r.views.items()}] * len(ensemble.members) for r in batch]
            encodings = tf.nest.map_structure(lambda *values: np.concatenate(values), *rows)
        boxes = np.stack([edge_boxes.pad(record.proposals, number) for record in batch]) if number else None
        yield batch, ensemble.search(encodings, boxes, beam, length_penalty)
