"""CLIP's byte-pair tokeniser in stock TensorFlow ops."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from tfcount.errors import TfcountError, first_line
from tfcount.io import storage
from tfcount.types import Tensor

_SPACE = r"\s\p{Z}\x0b\x{85}"
_WORD = rf"'s|'t|'re|'ve|'m|'ll|'d|\p{{L}}+|\p{{N}}|!|[^!{_SPACE}\p{{L}}\p{{N}}]+"
_NO_MERGE = np.iinfo(np.int32).max


class ClipTokenizer:
    """Turns strings `(B,)` into token ids `(B, length)`: start, the text cut to fit, end, then zeros.

    The merges are constants that a binary search reads, so an exported graph has no table to track or initialise.
    It differs from the `transformers` tokeniser in two ways: Unicode is not normalised to NFC, which no stock op
    does, and the spelling of a special token is ordinary text.
    """

    def __init__(self, folder: Path, length: int) -> None:
        self.length = length
        vocabulary = storage.read_json(folder / "vocab.json")
        try:
            lines = (folder / "merges.txt").read_text(encoding="utf-8").splitlines()
            merges = [line.split(" ") for line in lines if line and not line.startswith("#version")]
            self._size = len(vocabulary)
            self._start, self._end = vocabulary["<|startoftext|>"], vocabulary["<|endoftext|>"]
            pairs = np.array([vocabulary[left] * self._size + vocabulary[right] for left, right in merges], np.int64)
            self._merged = np.array([vocabulary[left + right] for left, right in merges], np.int32)
            symbols = byte_symbols()
            self._byte_ids = np.array([[vocabulary[s], vocabulary[s + "</w>"]] for s in symbols], np.int32)
        except (OSError, KeyError, ValueError) as error:
            raise TfcountError(f"{folder}: vocab.json or merges.txt is damaged ({first_line(error)}).") from error
        self._byte_ids[ord("!"), 1] = vocabulary["!"]  # OWL-ViT pads with "!", so it is a token of its own.
        self._ranks = np.argsort(pairs).astype(np.int32)
        self._pairs = pairs[self._ranks]

    def __call__(self, texts: Tensor) -> Tensor:
        texts = tf.strings.lower(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"), "utf-8")
        texts = tf.strings.regex_replace(tf.strings.regex_replace(texts, f"[{_SPACE}]", " "), _WORD, r" \0 ")
        words = tf.strings.split(texts)
        lengths = tf.strings.length(words.values)
        codes = tf.cast(tf.io.decode_raw(tf.strings.reduce_join(words.values), tf.uint8), tf.int32)
        word_of = tf.repeat(tf.range(tf.size(lengths)), lengths)
        ends_word = tf.cast(word_of != _next(word_of), tf.int32)
        tokens, word_of = self._merge(tf.gather_nd(self._byte_ids, tf.stack([codes, ends_word], axis=1)), word_of)

        rows = tf.RaggedTensor.from_value_rowids(
            tokens, tf.gather(words.value_rowids(), word_of), words.nrows(), validate=False
        )
        body = tf.pad(rows.to_tensor(shape=(None, self.length - 2)), ((0, 0), (1, 1)))
        end_at = tf.minimum(tf.cast(rows.row_lengths(), tf.int32), self.length - 2) + 1
        position = tf.range(self.length)
        return tf.where(position == 0, self._start, tf.where(position == end_at[:, None], self._end, body))

    def _merge(self, tokens: Tensor, word_of: Tensor) -> tuple[Tensor, Tensor]:
        """Joins each word's best-ranked pair of neighbours, in all words at once, until no pair is left to join."""

        def merge_once(tokens: Tensor, word_of: Tensor, ranks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            size = tf.size(tokens, tf.int64)
            order = tf.cast(ranks, tf.int64) * size + tf.range(size)  # Of equal pairs, the leftmost wins.
            joins = (order == tf.gather(tf.math.segment_min(order, word_of), word_of)) & (ranks != _NO_MERGE)
            tokens = tf.where(joins, tf.gather(self._merged, tf.where(joins, ranks, 0)), tokens)
            kept = tf.where(~tf.concat([[False], joins[:-1]], axis=0))[:, 0]
            tokens, word_of = tf.gather(tokens, kept), tf.gather(word_of, kept)
            return tokens, word_of, self._pair_ranks(tokens, word_of)

        tokens, word_of, _ = tf.while_loop(
            lambda tokens, word_of, ranks: tf.reduce_any(ranks != _NO_MERGE),
            merge_once,
            (tokens, word_of, self._pair_ranks(tokens, word_of)),
            shape_invariants=(tf.TensorShape([None]),) * 3,
        )
        return tokens, word_of

    def _pair_ranks(self, tokens: Tensor, word_of: Tensor) -> Tensor:
        pairs = tf.cast(tokens, tf.int64) * self._size + tf.cast(_next(tokens), tf.int64)
        found = tf.minimum(tf.searchsorted(self._pairs, pairs), len(self._pairs) - 1)
        mergeable = (tf.gather(self._pairs, found) == pairs) & (word_of == _next(word_of))
        return tf.where(mergeable, tf.gather(self._ranks, found), _NO_MERGE)


def _next(values: Tensor) -> Tensor:
    """Each entry's right neighbour, and -1 for the last."""
    return tf.pad(values, ((0, 1),), constant_values=-1)[1:]


def byte_symbols() -> list[str]:
    """How the vocabulary spells each byte: as itself if printable, otherwise as the next code point from 256."""
    spare = iter(range(256, 512))
    return [chr(byte if chr(byte).isprintable() and byte != ord(" ") else next(spare)) for byte in range(256)]
