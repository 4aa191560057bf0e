"""Judges a written caption by SigLIP's text vectors, and names the main thing where the decoder is lost.

The decoder knows only its training captions' words. A noun here is scored as in SigLIP, by the product of its text
vector and the image's embedding. It is placed by the paper's word-region term `W_w theta_wr R_r`, where `W_w` is that
vector and `theta_wr` is SigLIP's own projection of a patch into the embedding.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

import keras
import numpy as np
import tensorflow as tf

from tfcount.captioning import word_boxes
from tfcount.text.noun_forms import forms_of, without_article
from tfcount.types import CaptionOutputs, Tensor

BLANK = "a blank image"
_PHRASE_WORDS, _HASHES = 5, 2**62
_UNMENTIONED = -15.0


class NamingRule(NamedTuple):
    """docs/results/captioner.md says how these were chosen."""

    lost_below: float = 0.25  # A written caption that is less likely than this to be right gives way to a name,
    doubted_below: float = 0.5  # and so does one below this, if the name is sure.
    sure_from: float = 0.75
    akin_from: float = 0.85  # The cosine of two nouns that mean nearly the same
    setting_from: float = 0.75
    blank_margin: float = 0.0
    sharpness: float = 0.5  # The deviation of a noun's logits over the regions


class Nouns(TypedDict):
    """What a model folder stores of a `Namer`, besides its weights."""

    names: list[str]  # "a coin|coins", or "rice" for a noun that has one form
    others: list[str]  # The decoder's further nouns, "man|men", which are scored but never written
    settings: list[str]  # "on a tray"
    rule: dict[str, float]


class Evidence(NamedTuple):
    """What a photograph says of its written caption, and of the likeliest name."""

    written: Tensor  # (B, 4): the log-probability per word, the best and the mean log-posterior of its nouns, and 1
    named: Tensor  # (B, 2): the log-posterior of the name and those akin to it, and 1
    name: Tensor  # (B,)
    log_posterior: Tensor  # (B,), of that name alone
    is_one: Tensor  # (B,)
    is_blank: Tensor  # (B,)


class Namer(keras.layers.Layer):
    """Its vectors are unit text vectors. tools/add_nouns.py sets them, and fits the two logistic models."""

    def __init__(self, nouns: Nouns, width: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.rule, self.num_names = NamingRule(**nouns["rule"]), len(nouns["names"])
        self._nouns = json.dumps(nouns)  # Keras would wrap its lists.
        forms = [forms_of(entry) for entry in (*nouns["names"], *nouns["others"])]
        bare = _table([without_article(form) for pair in forms for form in pair]).reshape(len(forms), 2, -1)
        self._is_word, self._hashes = bare != "", tf.strings.to_hash_bucket_fast(bare, _HASHES).numpy()
        named = forms[: self.num_names]
        self._phrases = _table([own for one, many in named for own in (f"some {many}", one)] + [BLANK])
        self._settings = _table([*nouns["settings"], ""])

        def weight(name: str, *shape: int, dtype: str = "float32") -> keras.Variable:
            return self.add_weight(shape, "zeros", dtype, trainable=False, name=name)

        self.vectors = weight("vectors", len(forms), 2, width, dtype="float16")  # Singular, then plural
        self.biases, self.scale = weight("biases", len(forms)), weight("scale")
        self.setting_vectors = weight("setting_vectors", len(nouns["settings"]), width)
        self.blank_vectors = weight("blank_vectors", 3, width)
        self.of_written, self.of_named = weight("of_written", 4), weight("of_named", 2)
        self.built = True

    @property
    def nouns(self) -> Nouns:
        return json.loads(self._nouns)

    def call(self, written: CaptionOutputs, code: Tensor, keys: Tensor, region_mask: Tensor) -> CaptionOutputs:
        """Takes SigLIP's embedding `(B, D)`, and each region's projection into it, `(B, N, D)`."""
        rule, seen = self.rule, self.evidence(written, code)
        is_right, is_name_right = (
            tf.sigmoid(tf.linalg.matvec(values, weights))
            for values, weights in ((seen.written, self.of_written), (seen.named, self.of_named))
        )
        is_name_sure = seen.is_blank | (is_name_right >= rule.sure_from)
        is_named = seen.is_blank | (is_right < tf.where(is_name_sure, rule.doubted_below, rule.lost_below))
        named = self._caption(seen, is_name_sure, code, keys, region_mask, written) | {"unsure": ~is_name_sure}
        kept: Any = written | {"unsure": is_right < rule.sure_from}
        chosen = {
            name: tf.where(tf.reshape(is_named, (-1, *[1] * (values.shape.rank - 1))), values, kept[name])
            for name, values in named.items()
        }
        return kept | chosen | {"is_named": is_named}

    def evidence(self, written: CaptionOutputs, code: Tensor) -> Evidence:
        vectors = tf.cast(self.vectors, tf.float32)
        by_form = tf.einsum("bd,nfd->bnf", self._scaled(code), vectors)
        logits = tf.reduce_mean(by_form, axis=-1) + self.biases
        of_all, of_names = tf.nn.log_softmax(logits), tf.nn.log_softmax(logits[:, : self.num_names])
        names = vectors[: self.num_names, 1]
        name = tf.argmax(of_names, axis=-1, output_type=tf.int32)
        is_akin = tf.matmul(tf.gather(names, name), names, transpose_b=True) > self.rule.akin_from
        mass = tf.reduce_logsumexp(tf.where(is_akin, of_names, -1e4), axis=-1)

        hashes = tf.strings.to_hash_bucket_fast(written["words"], _HASHES)
        is_there = tf.reduce_any(hashes[:, None, None] == self._hashes.reshape(-1, _PHRASE_WORDS, 1), axis=-1)
        is_there = tf.reshape(is_there, (-1, *self._hashes.shape)) | ~self._is_word
        is_mentioned = tf.reduce_any(tf.reduce_all(is_there, axis=-1), axis=-1)
        best = tf.reduce_max(tf.where(is_mentioned, of_all, _UNMENTIONED), axis=-1)
        weights = tf.cast(is_mentioned, tf.float32)
        mean = (tf.reduce_sum(weights * of_all, axis=-1) + best) / (tf.reduce_sum(weights, axis=-1) + 1)

        forms, ones = tf.gather(by_form, name, batch_dims=1), tf.ones_like(mass)
        blank = tf.reduce_max(tf.matmul(self._scaled(code), self.blank_vectors, transpose_b=True), axis=-1)
        return Evidence(
            written=tf.stack([score_per_word(written), best, mean, ones], axis=-1),
            named=tf.stack([mass, ones], axis=-1),
            name=name,
            log_posterior=tf.reduce_max(of_names, axis=-1),
            is_one=forms[:, 0] > forms[:, 1],
            is_blank=blank > tf.reduce_max(by_form[:, : self.num_names], axis=(1, 2)) + self.rule.blank_margin,
        )

    def _scaled(self, code: Tensor) -> Tensor:
        return self.scale * tf.math.l2_normalize(code, axis=-1)

    def _caption(
        self, seen: Evidence, is_sure: Tensor, code: Tensor, keys: Tensor, region_mask: Tensor, like: CaptionOutputs
    ) -> dict[str, Tensor]:
        """Is "some coins", with its setting where that is clear: "some coins on a tray"."""
        chances = tf.nn.softmax(tf.matmul(self._scaled(code), self.setting_vectors, transpose_b=True))
        setting = tf.argmax(chances, axis=-1, output_type=tf.int32)
        has_setting = (tf.reduce_max(chances, axis=-1) >= self.rule.setting_from) & is_sure & ~seen.is_blank
        phrase = tf.where(seen.is_blank, len(self._phrases) - 1, 2 * seen.name + tf.cast(seen.is_one, tf.int32))
        parts = phrase, tf.where(has_setting, setting, len(self._settings) - 1)
        length = like["words"].shape[1]
        words = tf.concat([tf.gather(self._phrases, parts[0]), tf.gather(self._settings, parts[1])], axis=1)
        words = tf.pad(words, [(0, 0), (0, length)], constant_values="")
        order = tf.argsort(tf.cast(words == "", tf.int32), axis=1, stable=True)[:, :length]
        words = tf.ensure_shape(tf.gather(words, order, batch_dims=1), (None, length))

        noun = tf.cast(tf.gather(self.vectors, seen.name)[:, 1], tf.float32)
        scores = tf.einsum("bnd,bwd->bwn", keys, tf.stack([noun, tf.gather(self.setting_vectors, setting)], axis=1))
        mask = tf.cast(region_mask, tf.float32)[:, None]
        _, variance = tf.nn.weighted_moments(scores, [2], mask, keepdims=True)
        scores *= tf.where(seen.is_blank, 0.0, self.rule.sharpness)[:, None, None] * tf.math.rsqrt(variance + 1e-12)
        attention = tf.nn.softmax(tf.where(mask > 0, scores, -1e9))
        attention = tf.gather(attention, tf.minimum(order // _PHRASE_WORDS, 1), batch_dims=1)
        is_word = (words != "")[..., None]
        return {
            "caption": tf.strings.strip(tf.strings.reduce_join(words, axis=1, separator=" ")),
            "score": tf.where(seen.is_blank, 0.0, seen.log_posterior),
            "words": words,
            "num_words": tf.reduce_sum(tf.cast(words != "", tf.int32), axis=1),
            "boxes": tf.where(is_word, word_boxes.around_attention(attention, like["region_boxes"]), 0.0),
            "weights": tf.reduce_max(tf.where(is_word, attention, 0.0), axis=-1),
            "attention": tf.where(is_word, attention, 0.0),
        }


def score_per_word(outputs: CaptionOutputs) -> Tensor:
    """The end of the caption counts as a word."""
    return outputs["score"] / tf.cast(outputs["num_words"] + 1, tf.float32)


def _table(phrases: Sequence[str]) -> np.ndarray:
    return np.array([(phrase.split() + [""] * _PHRASE_WORDS)[:_PHRASE_WORDS] for phrase in phrases])
