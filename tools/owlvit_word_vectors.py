"""Writes OWL-ViT's text embeddings in GloVe's format, for machines that cannot download GloVe.

Usage: python tools/owlvit_word_vectors.py OUTPUT.txt RECORDS...

It covers the words of those records' questions and region descriptions, and of COCO's classes. A word's vector is the
query for "a photo of a {word}", less the mean of all the words', at the length that GloVe's have.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfcount import configuration
from tfcount.backbones import hub, owlvit
from tfcount.backbones.checkpoint import Checkpoint
from tfcount.backbones.subject_encoder import SubjectEncoder
from tfcount.counting.data import question_records
from tfcount.formats.boxes.box_classes import question_about
from tfcount.io import storage
from tfcount.records.record_folder import RecordFolder
from tfcount.text import question_words

LENGTH = 6.5
AT_ONCE = 128


def write(output: Path, folders: Sequence[Path | str], width: int | None = None) -> str:
    """With a `width`, the vectors keep that many of their principal components."""
    config = configuration.load("counter")
    texts = [*config.rival_classes, *map(question_about, config.rival_classes)]
    for record in (record for path in folders for record in question_records.read(RecordFolder.open(path))):
        texts += [label.text for label in (*record.questions, *record.captions)]
    words = sorted({word for text in question_words.split(texts).numpy() for word in text.decode().split()})
    files = Checkpoint(hub.fetch(config.backbone, config.backbone_revision, owlvit.FILES))
    encode = tf.function(SubjectEncoder(files, ["a photo of a {}"]), [tf.TensorSpec([None], tf.string)])
    vectors = np.concatenate([encode(words[i : i + AT_ONCE])[:, 0] for i in range(0, len(words), AT_ONCE)])
    vectors -= vectors.mean(axis=0)
    if width:
        vectors = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -width:]
    vectors *= LENGTH / np.linalg.norm(vectors, axis=1, keepdims=True)
    lines = (
        " ".join([word, *(f"{value:.5f}" for value in vector)]) for word, vector in zip(words, vectors, strict=True)
    )
    with storage.atomic_file(output) as temporary:
        temporary.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return f"{output}: {len(words)} words, with vectors of length {vectors.shape[1]}."


if __name__ == "__main__":
    print(write(Path(sys.argv[1]), sys.argv[2:]))
