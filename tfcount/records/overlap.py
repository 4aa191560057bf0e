"""Keeps the images that are trained on out of the dev records, whatever they are called there."""

import hashlib
import logging
from collections.abc import Iterator, Sequence

import tensorflow as tf

from tfcount.errors import TfcountError
from tfcount.records import record_folder
from tfcount.records.record_folder import RecordFolder
from tfcount.wording import quantity

_log = logging.getLogger(__name__)


def unseen(dev: Sequence[RecordFolder], train: Sequence[RecordFolder]) -> list[RecordFolder]:
    """Returns `dev` without those images. A folder that is given as both is meant so, and stays."""
    trained = {own.manifest["fingerprint"] for own in train}
    if all(own.manifest["fingerprint"] in trained for own in dev):
        if dev:
            _log.warning("--dev is a part of --train, so its scores say nothing of new photographs.")
        return list(dev)
    seen = {key for folder in train for _, keys in _identities(folder) for key in keys}
    shared = [[name for name, keys in _identities(folder) if not seen.isdisjoint(keys)] for folder in dev]
    kept = [folder.without(names) for folder, names in zip(dev, shared, strict=True) if names != folder.images()]
    if not kept:
        raise TfcountError(f"--dev: all its images are in --train too, such as {shared[0][0]}. Leave out --dev.")
    if names := [name for own in shared for name in own]:
        _log.warning(
            "Not scored, since --train has them too: %s of --dev, such as %s.", quantity(len(names), "image"), names[0]
        )
    return kept


def _identities(folder: RecordFolder) -> Iterator[tuple[str, list[object]]]:
    """Two records are of one image if they have the same content, or were made from the same file."""
    records = record_folder.read_all([folder], "Comparing train and dev")
    for name, (_, serialized) in zip(folder.images(), records, strict=True):
        fields = tf.train.Example.FromString(serialized).features.feature
        content = fields["encoded" if "encoded" in fields else "features"].bytes_list.value[0]
        yield (
            name,
            [
                hashlib.sha1(content, usedforsecurity=False).digest(),
                *[(folder.photographs, name)] * bool(folder.photographs),
            ],
        )
