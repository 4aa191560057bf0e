"""A whole question as word ids, in stock TensorFlow ops, for the models that read it with an LSTM."""

import numpy as np
import tensorflow as tf

from tfcount.text import how_many, limits, subject
from tfcount.text.vocabulary import END, UNKNOWN, Vocabulary
from tfcount.types import ParsedQuestions, Tensor

_BUCKETS = 2**62


def parse(questions: Tensor, max_words: int) -> ParsedQuestions:
    """Reads strings `(B,)`. The `reading` of each is its first `max_words` words, and the rest is `ignored`.

    A question with one of HowMany-QA's phrases is answered even if its subject cannot be told, as in the paper.
    Any other request, such as "dogs", is put in the form that the model was trained on.
    """
    parts = subject.parse(questions)
    words = split(tf.where(parts["error"] == limits.TOO_LONG, "", questions))
    asks = tf.strings.regex_full_match(words, f".*(?:{'|'.join(how_many.PHRASES)}).*")
    request = tf.strings.regex_replace(words, r"^(?:.*\bcount )?(?:(?:all|of|the) )*", "", replace_global=False)
    words = tf.where(asks, words, "how many " + request) + " "
    error = tf.where(asks, "", parts["error"])
    head = tf.strings.regex_replace(words, f"^((?:[^ ]+ ){{0,{min(max_words, 999)}}}).*", r"\1")
    tail = tf.strings.substr(words, tf.strings.length(head), tf.strings.length(words))
    reading, ignored = (tf.where(error == "", tf.strings.strip(text), "") for text in (head, tail))
    return {"subject": parts["subject"], "ignored": ignored, "error": error, "reading": reading}


def split(texts: Tensor) -> Tensor:
    """Lower-case words with one space between them. As in GloVe, "'s" and "n't" are words of their own."""
    text = tf.strings.lower(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"), "utf-8")
    text = tf.strings.regex_replace(text, r"[\x{2018}\x{2019}`]", "'")
    text = tf.strings.regex_replace(text, r"[^\p{L}\p{M}\p{N}']+", " ")
    text = tf.strings.regex_replace(text, r"(\p{L})(?:(n)'(t)|'(s))\b", r"\1 \2_\3\4")  # "_" marks those that stay.
    return tf.strings.strip(tf.strings.regex_replace(tf.strings.regex_replace(text, "[' ]+", " "), "_", "'"))


class WordIds:
    """Looks words up by their hashes, since a lookup table would be one more thing for an export to initialise."""

    def __init__(self, vocabulary: Vocabulary, max_words: int) -> None:
        hashes = tf.strings.to_hash_bucket_fast(list(vocabulary.words), _BUCKETS).numpy()
        self._ids = np.argsort(hashes).astype(np.int32)
        self._hashes, self._max_words = hashes[self._ids], max_words

    def __call__(self, texts: Tensor) -> Tensor:
        """`split`'s output `(B,)` to int32 `(B, max_words)`, padded with `END`."""
        words = tf.sparse.to_dense(tf.compat.v1.string_split(texts, " "))[:, : self._max_words]
        words = tf.pad(words, [[0, 0], [0, self._max_words - tf.shape(words)[1]]], constant_values="")
        hashes = tf.strings.to_hash_bucket_fast(words, _BUCKETS)
        places = tf.reshape(tf.searchsorted(self._hashes, tf.reshape(hashes, (-1,))), tf.shape(hashes))
        places = tf.minimum(places, len(self._ids) - 1)
        ids = tf.where(tf.gather(self._hashes, places) == hashes, tf.gather(self._ids, places), UNKNOWN)
        return tf.ensure_shape(tf.where(words == "", END, ids), (None, self._max_words))
