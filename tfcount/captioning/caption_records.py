"""A captioning record: one image, its backbone features, any object proposals, and its captions."""

import dataclasses
import json
import logging
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from tfcount.captioning.config import CaptionerConfig
from tfcount.errors import TfcountError
from tfcount.formats.examples import Captioned, RegionCaption
from tfcount.records.record_folder import RecordFolder

_ARRAYS = ("feature_map", "image_code")


@dataclasses.dataclass(frozen=True)
class CaptionRecord:
    """One image.

    Attributes:
        captioned: Its name, its id and its captions.
        encoded: Its file, or a smaller JPEG of a large one.
        size: The width and height of the upright original.
        views: Float16 `feature_map` and `image_code`. Their first axis is the image, then its mirror image if stored.
        proposals: `(N, 4)` in 0-1, best first. N may be 0.
        objects: Its labelled objects, with the class name as the text, or None if it has no such labels.
    """

    captioned: Captioned
    encoded: bytes
    size: tuple[int, int]
    views: dict[str, np.ndarray]
    proposals: np.ndarray
    objects: Sequence[RegionCaption] | None = None

    def encoding(self) -> dict[str, np.ndarray]:
        return {name: values[0] for name, values in self.views.items()}


def serialize(record: CaptionRecord) -> bytes:
    example = tf.train.Example()
    fields = example.features.feature
    fields["image"].bytes_list.value.append(record.captioned.image.encode())
    fields["image_id"].bytes_list.value.append(json.dumps(record.captioned.image_id).encode())
    fields["captions"].bytes_list.value.extend(caption.encode() for caption in record.captioned.captions)
    fields["encoded"].bytes_list.value.append(record.encoded)
    fields["size"].int64_list.value.extend(record.size)
    fields["proposals"].float_list.value.extend(record.proposals.ravel().tolist())
    if record.objects is not None:
        fields["objects"].bytes_list.value.append(json.dumps([[own.text, *own.box] for own in record.objects]).encode())
    for name in _ARRAYS:
        fields[name].bytes_list.value.append(record.views[name].astype("<f2").tobytes())
        fields[f"{name}_shape"].int64_list.value.extend(record.views[name].shape)
    return bytes(example.SerializeToString(deterministic=True))


def parse(serialized: bytes) -> CaptionRecord:
    fields = tf.train.Example.FromString(serialized).features.feature
    image, image_id, encoded = (fields[name].bytes_list.value[0] for name in ("image", "image_id", "encoded"))
    captions = tuple(caption.decode() for caption in fields["captions"].bytes_list.value)
    views = {
        name: np.frombuffer(fields[name].bytes_list.value[0], "<f2").reshape(fields[f"{name}_shape"].int64_list.value)
        for name in _ARRAYS
    }
    proposals = np.array(fields["proposals"].float_list.value, np.float32).reshape(-1, 4)
    width, height = fields["size"].int64_list.value
    captioned = Captioned(image.decode(), captions, json.loads(image_id))
    listed = json.loads(fields["objects"].bytes_list.value[0]) if "objects" in fields else None
    objects = listed and [RegionCaption(text, (x0, y0, x1, y1)) for text, x0, y0, x1, y1 in listed]
    return CaptionRecord(captioned, encoded, (width, height), views, proposals, objects)


def read(folder: RecordFolder) -> Iterator[CaptionRecord]:
    return (parse(serialized) for _, serialized in folder.records())


def proposal_source(config: CaptionerConfig) -> str:
    return "structured edges" if config.edge_model else "gradient edges"


def check_proposals(folder: RecordFolder, config: CaptionerConfig) -> None:
    """Refuses records with fewer proposals than the config attends to, and warns of another kind."""
    features, number = folder.manifest["features"], config.num_regions
    if (stored := features.get("proposals", 0)) < number:
        raise TfcountError(
            f"{folder.path}: holds {stored or 'no'} object proposals per image, and {number} are needed. "
            f"Prepare it again with this config. --features={folder.path} reuses its features."
        )
    if (source := features["proposal_source"]) != proposal_source(config):
        logging.getLogger(__name__).warning(
            "%s: its proposals come from %s. Without --proposals, `tfcount caption` would take them from %s.",
            *(folder.path, source, proposal_source(config)),
        )
