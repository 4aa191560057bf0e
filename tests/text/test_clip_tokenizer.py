import json

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tiny_owlvit import MERGES
from tfcount.text.clip_tokenizer import ClipTokenizer


def literal_merges(word):
    symbols = [*word[:-1], word[-1] + "</w>"]
    while ranked := [
        (MERGES.index(pair), at) for at in range(len(symbols)) if (pair := " ".join(symbols[at : at + 2])) in MERGES
    ]:
        _, at = min(ranked)
        symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]
    return symbols


@given(st.lists(st.text("adogf ", max_size=20), min_size=1, max_size=3))
def test_agrees_with_merging_one_pair_at_a_time(tiny_backbone, texts):
    vocabulary = json.loads((tiny_backbone / "vocab.json").read_text())
    for text, ids in zip(texts, ClipTokenizer(tiny_backbone, 12)(tf.constant(texts)).numpy(), strict=True):
        body = [symbol for word in text.split() for symbol in literal_merges(word)][:10]
        expected = [vocabulary[symbol] for symbol in ("<|startoftext|>", *body, "<|endoftext|>")]
        assert ids.tolist() == expected + [0] * (12 - len(expected))


# From the `transformers` tokeniser. benchmarks/accuracy/owlvit_parity.py compares many more.
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a photo of a dog", "49406 320 1125 539 320 1929 49407"),
        ("How many ZEBRAS aren't grazing?!", "49406 829 1346 2254 22611 4318 713 29889 286 0 49407"),
        ("12 crème brûlées, 猫 & 🐕", "49406 272 273 1075 12138 614 711 127 119 39641 542 267 163 234 360 49407"),
        ("", "49406 49407"),
    ],
)
def test_real_vocabulary_gives_the_ids_of_transformers(real_backbone, text, expected):
    ids = ClipTokenizer(real_backbone, 16)(tf.constant([text]))[0].numpy().tolist()
    assert ids == (list(map(int, expected.split())) + [0] * 16)[:16]
