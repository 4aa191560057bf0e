"""Writes captions with one head, or with several whose word probabilities are averaged."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfcount.captioning import word_boxes
from tfcount.captioning.beam_search import beam_search
from tfcount.captioning.head import CaptionHead
from tfcount.types import CaptionOutputs, CaptionRegions, Tensor


def search(
    heads: Sequence[CaptionHead],
    regions: Sequence[CaptionRegions],
    beam: int,
    length_penalty: float,
    redirects: Tensor | None = None,
) -> CaptionOutputs:
    """Each head reads its own `regions`. They share a vocabulary, and the first says where the words came from.

    `redirects (V,)` names the word that gets each word's probability. One that goes to `UNKNOWN` is never written.
    """
    decoders, max_words = [head.decoder for head in heads], heads[0].max_words
    contexts, states = zip(*(head.start(own, beam) for head, own in zip(heads, regions, strict=True)), strict=True)

    def predict(state: dict[str, Any]) -> tuple[Tensor, dict[str, Any]]:
        predictions = [d.predict(c, s) for d, c, s in zip(decoders, contexts, state["states"], strict=True)]
        log_probs = [prediction.pop("word_log_probs") for prediction in predictions]
        mean = log_probs[0] if len(heads) == 1 else tf.reduce_logsumexp(log_probs, axis=0) - math.log(len(heads))
        if redirects is not None:
            moved = tf.math.unsorted_segment_sum(tf.transpose(tf.exp(mean)), redirects, mean.shape[-1])
            mean = tf.math.log(tf.transpose(moved))
        return mean, {**state, "predictions": predictions}

    def advance(pending: dict[str, Any], words: Tensor, step: Tensor) -> dict[str, Any]:
        members = zip(decoders, contexts, pending["states"], pending["predictions"], strict=True)
        attention = decoders[0].word_attention(contexts[0], pending["predictions"][0]["region_scores"], words)
        return {
            "states": [decoder.advance(context, state, seen, words) for decoder, context, state, seen in members],
            "attention": tf.where(tf.range(max_words)[:, None] == step, attention[:, :, None], pending["attention"]),
        }

    region_boxes = regions[0]["boxes"]
    batch, number = tf.shape(region_boxes)[0], tf.shape(region_boxes)[1]
    start = {"states": list(states), "attention": tf.zeros((batch, beam, max_words, number))}
    best = beam_search(predict, advance, start, max_words, length_penalty, heads[0].rules)

    is_word = tf.sequence_mask(best.num_words, max_words)
    attention = tf.where(is_word[..., None], best.state["attention"], 0.0)
    if not decoders[0].has_attention:  # The baseline's one region is the image.
        attention, region_boxes = tf.cast(is_word[..., None], tf.float32), tf.tile([[[0.0, 0, 1, 1]]], (batch, 1, 1))
    words = tf.where(is_word, tf.gather(heads[0].vocabulary.words, best.token_ids), "")
    boxes = tf.gather(region_boxes, tf.argmax(attention, axis=-1), batch_dims=1)
    if outliner := heads[0].word_boxes:
        outlines = tf.clip_by_value(heads[0].boxes_of(regions[0], best.token_ids, best.state["attention"]), 0, 1)
        is_object = tf.gather(outliner.is_object, best.token_ids)[..., None]
        boxes = tf.where(is_object, outlines, word_boxes.around_attention(attention, region_boxes))
    return {
        "caption": tf.strings.strip(tf.strings.reduce_join(words, axis=1, separator=" ")),
        "score": best.log_probability,
        "words": words,
        "num_words": best.num_words,
        "boxes": tf.where(is_word[..., None], boxes, 0.0),
        "weights": tf.reduce_max(attention, axis=-1),
        "attention": attention,
        "region_boxes": region_boxes,
    }
