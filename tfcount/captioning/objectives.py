"""What a captioner is trained to do: to give people's captions a high likelihood, or its own a high CIDEr."""

from collections.abc import Sequence
from typing import Protocol

import keras
import numpy as np
import tensorflow as tf

from tfcount.captioning.absent_things import AbsentThings
from tfcount.captioning.augment import Views
from tfcount.captioning.beam_search import allowed
from tfcount.captioning.caption_batches import CaptionBatch, CaptionExample, area, padded
from tfcount.captioning.cider_reward import CiderReward
from tfcount.captioning.config import CaptionerConfig
from tfcount.captioning.head import CaptionHead
from tfcount.captioning.word_boxes import outline_loss
from tfcount.formats.examples import RegionCaption
from tfcount.layers import geometry, joint_softmax, recurrence
from tfcount.losses import self_critical
from tfcount.text import coco_words
from tfcount.text.vocabulary import END, UNKNOWN
from tfcount.training.batching import in_memory
from tfcount.types import CaptionRegions, Tensor

_LONGEST_REFERENCE = 64
_MOST_NAMED = 3


class Objective(Protocol):
    def label(self, rows: Tensor, views: Views, captions: Tensor) -> dict[str, Tensor]:
        """Is a `Labeller` for the examples that the objective was made with."""

    def losses(self, regions: CaptionRegions, batch: CaptionBatch) -> dict[str, Tensor]:
        """Values for each image."""


class Likelihood:
    """Teacher forcing. The loss is the cross-entropy per token, and that of the boxes of words that name an object."""

    def __init__(self, head: CaptionHead, config: CaptionerConfig, examples: Sequence[CaptionExample]) -> None:
        self._head, self._smoothing = head, config.label_smoothing
        self._box_weight = config.box_weight if head.word_boxes else 0.0
        # Shapes are no larger than the data needs.
        rows = min(config.captions_per_image, max(len(example.captions) for example in examples))
        lengths = [min(len(caption), config.max_words) + 1 for example in examples for caption in example.captions]
        # Dividing each image by its own number of tokens would favour short captions.
        self._mean_tokens = np.mean(lengths) * np.mean([min(len(example.captions), rows) for example in examples])
        # A caption that is cut loses its END, so the model does not learn to stop in mid-sentence.
        token_ids = [[*head.vocabulary.encode(words), END] for example in examples for words in example.captions]
        self._token_ids = _caption_table(token_ids, longest := max(lengths))
        if self._box_weight:
            named = [_named_objects(words[:longest], own.objects) for own in examples for words in own.captions]
            self._places, self._boxes = (in_memory(column) for column in zip(*named, strict=True))

    def label(self, rows: Tensor, views: Views, captions: Tensor) -> dict[str, Tensor]:
        labels = {"token_ids": tf.gather(self._token_ids, captions + 1)}
        if not self._box_weight:
            return labels
        boxes = views.of_boxes(tf.gather(self._boxes, captions[:, 0]))
        is_seen = geometry.areas(boxes) > 0
        return labels | {
            "named_at": tf.where(is_seen, tf.gather(self._places, captions[:, 0]), -1),
            "named_boxes": tf.where(is_seen[..., None], boxes, 0.0),
        }

    def losses(self, regions: CaptionRegions, batch: CaptionBatch) -> dict[str, Tensor]:
        token_ids, is_real = tf.maximum(batch["token_ids"], 0), batch["token_ids"] >= 0
        outputs = self._head(regions, token_ids, training=True)
        log_probs = outputs["word_log_probs"]

        def per_token(values: Tensor) -> Tensor:
            return tf.reduce_sum(tf.where(is_real, values, 0.0), axis=(1, 2)) / self._mean_tokens

        loss = cross_entropy = per_token(-_pick(log_probs, token_ids))
        if self._smoothing:
            loss += self._smoothing * (per_token(-tf.reduce_mean(log_probs, axis=-1)) - cross_entropy)
        if not self._box_weight:
            return {"loss": loss, "cross_entropy": cross_entropy}
        places = tf.maximum(batch["named_at"], 0)
        words, attention = (tf.gather(v[:, 0], places, batch_dims=1) for v in (token_ids, outputs["word_attention"]))
        boxes = self._head.boxes_of(regions, words, attention, training=True)
        each = outline_loss(boxes, batch["named_boxes"], attention, regions["boxes"])
        box_loss = tf.reduce_sum(tf.where(batch["named_at"] >= 0, each, 0.0), axis=1)
        return {"loss": loss + self._box_weight * box_loss, "cross_entropy": cross_entropy, "box_loss": box_loss}


def _named_objects(words: Sequence[str], objects: Sequence[RegionCaption]) -> tuple[np.ndarray, np.ndarray]:
    """Pairs each word that names a labelled class with its largest box, which is most likely the one that is meant."""
    places, boxes = np.full(_MOST_NAMED, -1, np.int32), np.zeros((_MOST_NAMED, 4), np.float32)
    by_area = sorted((own for own in objects if area(own) > 0), key=area)
    largest = {coco_words.classes_by_name().get(own.text): own.box for own in by_area}
    named = [mention for mention in coco_words.mentions(words) if mention.thing in largest]
    for slot, mention in enumerate(named[:_MOST_NAMED]):
        places[slot], boxes[slot] = mention.end - 1, largest[mention.thing]
    return places, boxes


def _caption_table(token_ids: Sequence[Sequence[int]], length: int) -> Tensor:
    """Its first row is all padding."""
    return in_memory(padded([[], *token_ids], (1 + len(token_ids), length)))


class SelfCritical:
    """Samples captions, and makes those that beat the baseline's CIDEr-D likelier (Rennie et al. 2017).

    END counts as a word in the reward. Otherwise the model learns to stop after "in a", which matches many n-grams.
    """

    def __init__(self, head: CaptionHead, config: CaptionerConfig, examples: Sequence[CaptionExample]) -> None:
        self._head, self._config = head, config
        # Words that the model cannot write still have their own weight in a reference.
        self._all_words = head.vocabulary.extended((words for e in examples for words in e.captions), min_count=1)
        corpus = [self._encode(example.captions) for example in examples]
        longest = max(len(reference) for references in corpus for reference in references)
        self._references = _caption_table([own for each in corpus for own in each], min(longest, _LONGEST_REFERENCE))
        self._cider, self._absent = CiderReward(corpus), AbsentThings(head.vocabulary)
        self._is_absent = in_memory([self._absent.label(own.captions, own.objects) for own in examples], bool)
        self._guessed = np.setdiff1d(head.vocabulary.encode(config.guessed_words), [UNKNOWN]).astype(np.int32)

    def _encode(self, captions: Sequence[Sequence[str]]) -> list[list[int]]:
        return [[*self._all_words.encode(words), END] for words in captions]

    def label(self, rows: Tensor, views: Views, captions: Tensor) -> dict[str, Tensor]:
        return {"references": tf.gather(self._references, captions + 1), "is_absent": tf.gather(self._is_absent, rows)}

    def _reward(self, token_ids: Tensor, batch: CaptionBatch) -> Tensor:
        config, reward = self._config, self._cider(token_ids, batch["references"])
        if config.absent_weight:
            reward -= config.absent_weight * self._absent(token_ids, batch["is_absent"])
        if config.guess_weight:
            reward -= config.guess_weight * unsupported(token_ids, batch["references"], self._guessed)
        return reward

    def losses(self, regions: CaptionRegions, batch: CaptionBatch) -> dict[str, Tensor]:
        samples = self._config.samples
        shape = (regions["features"].shape[0], samples, self._config.max_words + 1)
        uniforms = keras.random.uniform(shape, seed=self._head.decoder.seed_generator)
        token_ids, log_probabilities = write(self._head, regions, uniforms, self._config.temperature)
        rewards = self._reward(token_ids, batch)
        if self._config.baseline == "greedy":
            baselines = self._reward(write(self._head, regions, None)[0], batch)
        else:
            baselines = (tf.reduce_sum(rewards, axis=1, keepdims=True) - rewards) / (samples - 1)
        return {
            "loss": tf.reduce_mean(self_critical(-rewards, -baselines, log_probabilities), axis=1),
            "words": tf.reduce_mean(tf.reduce_sum(tf.cast(token_ids > END, tf.float32), axis=-1), axis=1),
        }


def unsupported(token_ids: Tensor, references: Tensor, words: np.ndarray) -> Tensor:
    """Counts the `words` in each caption `(B, C, T)` that none of its image's references `(B, R, L)` has.

    Fewer references leave out more true words, so the count is scaled by the share of the R that the image has.
    """
    uses = tf.reduce_sum(tf.cast(token_ids[..., None] == words, tf.float32), axis=2)
    is_lacking = tf.cast(~tf.reduce_any(references[..., None] == words, axis=(1, 2)), tf.float32)
    share = tf.reduce_mean(tf.cast(references[..., 0] >= 0, tf.float32), axis=1, keepdims=True)
    return share * tf.linalg.matvec(uses, is_lacking)


def write(
    head: CaptionHead, regions: CaptionRegions, uniforms: Tensor | None, temperature: float = 1.0
) -> tuple[Tensor, Tensor]:
    """Samples with dropout, by inverting each step's distribution at `uniforms (B, C, max_words + 1)`. Without them,
    writes one caption greedily. Returns the token ids, padded with -1 after END, and their log-probability `(B, C)`.
    """
    decoder, steps = head.decoder, head.max_words + 1
    context, state = head.start(regions, 1) if uniforms is None else head.start(regions, uniforms.shape[1], True, steps)

    def step(state: Tensor, number: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        prediction = decoder.predict(context, state)
        is_allowed = allowed(number, decoder.vocabulary_size, head.max_words)
        log_probs = tf.nn.log_softmax(
            prediction["word_log_probs"] / temperature + tf.where(is_allowed, 0.0, joint_softmax.EXCLUDED)
        )
        if uniforms is None:
            words = tf.argmax(log_probs, axis=-1, output_type=tf.int32)
        else:
            cumulative = tf.cumsum(tf.exp(tf.stop_gradient(log_probs)), axis=-1)
            is_past = cumulative > uniforms[..., number, None] * cumulative[..., -1:]
            words = tf.argmax(is_past, axis=-1, output_type=tf.int32)
        outputs = {"token_ids": words, "log_probs": _pick(log_probs, words)}
        return decoder.advance(context, state, prediction, words), outputs

    outputs = recurrence.scan(step, state, tf.range(steps))
    is_real = tf.cumsum(tf.cast(outputs["token_ids"] == END, tf.int32), axis=-1, exclusive=True) == 0
    return tf.where(is_real, outputs["token_ids"], -1), tf.reduce_sum(tf.where(is_real, outputs["log_probs"], 0.0), -1)


def _pick(log_probs: Tensor, token_ids: Tensor) -> Tensor:
    return tf.gather(log_probs, token_ids, batch_dims=len(token_ids.shape))
