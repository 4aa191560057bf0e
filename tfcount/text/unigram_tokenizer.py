"""SigLIP's SentencePiece tokeniser (a unigram model, Kudo 2018) in stock TensorFlow ops."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from tfcount.errors import TfcountError, first_line
from tfcount.io import storage
from tfcount.types import Tensor

_SPACE, _END, _UNKNOWN = "▁", "</s>", "<unk>"
_PUNCTUATION = r"[!-/:-@\[-`{-~]"
_LONGEST_PIECE, _HASHES = 16, 2**62
_UNKNOWN_SCORE, _IMPOSSIBLE = -30.0, -1e9


class UnigramTokenizer:
    """Turns one string into `length` token ids: the likeliest pieces of its words, cut to fit, then end tokens.

    The text is put in lower case and loses its punctuation, as SigLIP's was. Unicode is not normalised.
    """

    def __init__(self, folder: Path, length: int) -> None:
        self.length = length
        try:
            pieces, scores = zip(*storage.read_json(folder / "tokenizer.json")["model"]["vocab"], strict=True)
            self._end, self._unknown = pieces.index(_END), pieces.index(_UNKNOWN)
        except (KeyError, TypeError, ValueError) as error:
            raise TfcountError(f"{folder}: tokenizer.json is damaged ({first_line(error)}).") from error
        hashes = tf.strings.to_hash_bucket_fast(pieces, _HASHES).numpy()
        self._ids = np.argsort(hashes).astype(np.int32)
        self._hashes, self._scores = hashes[self._ids], np.array(scores, np.float32)[self._ids]

    def __call__(self, text: Tensor) -> Tensor:
        text = tf.strings.regex_replace(tf.strings.lower(text, "utf-8"), _PUNCTUATION, "")
        text = tf.strings.reduce_join(_SPACE + tf.strings.split(text))
        size, lengths = tf.strings.length(text, "UTF8_CHAR"), tf.range(1, _LONGEST_PIECE + 1)
        # Row i has the pieces that start at character i, by their length.
        starts = tf.range(size)[:, None] + 0 * lengths
        hashes = tf.strings.to_hash_bucket_fast(
            tf.strings.substr(text, starts, lengths + 0 * starts, "UTF8_CHAR"), _HASHES
        )
        at = tf.minimum(tf.searchsorted(self._hashes, tf.reshape(hashes, (-1,))), len(self._ids) - 1)
        at = tf.reshape(at, (size, _LONGEST_PIECE))
        is_piece = (tf.gather(self._hashes, at) == hashes) & (starts + lengths <= size)
        scores = tf.where(is_piece, tf.gather(self._scores, at), tf.where(lengths == 1, _UNKNOWN_SCORE, _IMPOSSIBLE))
        ids = tf.where(is_piece, tf.gather(self._ids, at), self._unknown)

        def extend(start: Tensor, totals: Tensor, endings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            """Viterbi from the end: row j has the best score and tokens for the text from `start + 1 + j` on."""
            best = tf.argmax(scores[start] + totals, output_type=tf.int32)
            tokens = tf.concat([ids[start, best][None], endings[best, :-1]], axis=0)
            total = (scores[start] + totals)[best]
            return start - 1, tf.concat([total[None], totals[:-1]], 0), tf.concat([tokens[None], endings[:-1]], 0)

        ends = (size - 1, tf.zeros(_LONGEST_PIECE), tf.fill((_LONGEST_PIECE, self.length), self._end))
        tokens = tf.while_loop(lambda start, *_: start >= 0, extend, ends)[2][0]
        return tf.concat([tokens[:-1], [self._end]], axis=0)
