"""Caption grounding (Trott et al., appendix B.1): which proposal does a phrase describe?"""

from typing import TYPE_CHECKING, Any

import keras
import numpy as np
from keras import ops

from tfcount.counting.paper.config import QuestionConfig
from tfcount.counting.paper.question_head import QuestionHead
from tfcount.counting.paper.text_encoder import TextEncoder
from tfcount.layers.selection import EXCLUDED
from tfcount.measures.box_matching import MATCH_IOU, ious
from tfcount.types import Shape, Tensor

if TYPE_CHECKING:
    from tfcount.counting.paper.question_batches import QuestionBatch


def assign(caption_boxes: Any, proposals: np.ndarray) -> np.ndarray:
    """For each caption, the proposal that it overlaps most, or -1 if that IoU is below 0.5."""
    overlaps = ious(caption_boxes, proposals)
    return np.where(overlaps.max(axis=1) >= MATCH_IOU, overlaps.argmax(axis=1), -1)


class Grounding(keras.layers.Layer):
    """What only grounding has: the captions' LSTM, and the projection of Eq. 18. No model folder holds them."""

    def __init__(self, config: QuestionConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.encode_caption = TextEncoder(config, name="encode_caption")
        self.to_logit = keras.layers.Dense(1, use_bias=False, name="to_logit")  # The softmax would cancel a bias.
        self.build((None, config.max_words, config.embedding_units), (None, config.units))

    def build(self, embeddings_shape: Shape, scores_shape: Shape) -> None:
        self.encode_caption.build(embeddings_shape)
        self.to_logit.build(scores_shape)

    def losses_with(self, head: QuestionHead, batch: "QuestionBatch") -> tuple[Tensor, Tensor]:
        """Returns the mean cross-entropy and accuracy over the captions, through `head`'s own embeddings and scorer."""
        assert head.embed is not None and head.scorer is not None
        targets, words = batch["caption_regions"], batch["caption_words"]
        features, mask = (
            ops.take(v, batch["caption_images"], axis=0) for v in (batch["features"], batch["region_mask"])
        )
        words = ops.reshape(words, (-1, words.shape[-1]))
        captions = self.encode_caption(head.embed(words), words, training=True)
        features = head.drop_features(ops.cast(features, "float32"), training=True)
        scores = head.scorer.score_each(features, ops.reshape(captions, (*targets.shape, -1)))
        logits = ops.where(mask[:, None], ops.cast(self.to_logit(scores)[..., 0], "float32"), EXCLUDED)
        losses = ops.sparse_categorical_crossentropy(ops.maximum(targets, 0), logits, from_logits=True)
        shares = batch["caption_shares"]
        return ops.sum(shares * losses), 100 * ops.sum(shares * ops.cast(ops.argmax(logits, -1) == targets, "float32"))
