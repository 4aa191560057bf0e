import keras
import numpy as np
import pytest
from keras import ops

from tfcount import TfcountError, configuration
from tfcount.counting.paper import count_layers
from tfcount.counting.paper.model import PaperCounter
from tfcount.counting.stages import Stages
from tfcount.text.vocabulary import Vocabulary


@keras.saving.register_keras_serializable(package="tests")
class Everything(keras.layers.Layer):
    """Counts every region. Its own outputs have names that IRLC also uses."""

    def __init__(self, max_count, one_weight=False, **kwargs):
        super().__init__(**kwargs)
        self.one_weight = one_weight
        self.unused = self.add_weight((2,), "ones", regularizer=keras.regularizers.L2(0.5))

    def call(self, scores, question, features, boxes, region_mask):
        self.add_loss(ops.convert_to_tensor(10.0))
        weights = ops.cast(region_mask, "float32")
        total = ops.sum(weights, axis=1, keepdims=True)
        own = {"logits": total, "capped": 0.5, "interactions": 0}
        return {"count": total[:, 0], "weights": total if self.one_weight else weights, **own}

    def count_loss(self, outputs, counts):
        return ops.cast(counts, "float32")


def counter(**options):
    config = configuration.load("howmany_softcount", {"embedding_units": "2", "lstm_units": "2", "units": "2"})
    config.head, config.head_options = "tests>Everything", options
    return PaperCounter(config, Vocabulary().words, {"regions": "files", "width": 2})


def test_a_head_s_further_outputs_are_its_own():
    stages = Stages(counter())
    answer = stages.answer(stages.describe(np.zeros((3, 2), "f"), np.zeros((3, 4), "f")), "How many dogs?")
    assert (answer.count, answer.capped, set(answer.details)) == (3, False, {"weights", "region_boxes"})


def test_a_head_s_regularisers_and_added_losses_count_once():
    model = counter()
    for _ in range(2):
        regions = model.describe(np.zeros((2, 3, 2), "f"), np.zeros((2, 3, 4), "f"))
        outputs = model.head(regions | {"words": np.ones((2, 16), "i")})
        assert count_layers.count_loss(model.head.count, model.config, outputs, np.array([0, 2])).numpy().tolist() == [
            11,
            13,
        ]


def test_one_weight_for_all_regions_is_refused():
    with pytest.raises(TfcountError, match=r'"weights" the shape \(B, N\), not \(None, 1\)'):
        counter(one_weight=True)
