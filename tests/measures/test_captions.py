import math
import shutil

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from tfcount import TfcountError
from tfcount.captioning.caption_batches import padded
from tfcount.captioning.cider_reward import CiderReward
from tfcount.measures import caption_measures
from tfcount.measures.meteor import meteor

sentences = st.lists(st.integers(0, 4), min_size=1, max_size=9)
corpora = st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=3)), min_size=2, max_size=5)


def test_by_hand():
    candidates, references = [["a", "red", "dog"], ["cat"]], [[["a", "dog", "runs", "by"]], [["cat"]]]
    assert caption_measures.bleu(candidates, references)[0] == pytest.approx(3 / 4 * math.exp(1 - 5 / 4))
    assert caption_measures.rouge_l(candidates[0], references[0]) == pytest.approx(
        2.44 * (2 / 3) * 0.5 / (0.5 + 1.44 * 2 / 3)
    )
    # Only unigrams match: 2 of 3 and 4 equally rare ones, and then 1 of 1.
    assert caption_measures.cider(candidates, references) == pytest.approx([2.5 * 2 / 12**0.5 * math.exp(-1 / 72), 2.5])


def test_empty_captions_score_nothing():
    references = [[["a"]], [["b"]]]
    assert {
        *caption_measures.bleu([[], []], references),
        *caption_measures.cider([[], []], references),
        caption_measures.rouge_l([], [["a"]]),
    } == {0}


@settings(max_examples=60)
@given(corpora)
def test_they_equal_coco_caption(corpus):
    candidates, references = zip(*corpus, strict=True)
    theirs = [
        {i: [" ".join(map(str, s)) for s in group] for i, group in enumerate(groups)}
        for groups in (references, [[c] for c in candidates])
    ]
    assert caption_measures.bleu(candidates, references) == pytest.approx(
        Bleu().compute_score(*theirs, verbose=0)[0], abs=1e-6
    )
    assert list(map(caption_measures.rouge_l, candidates, references)) == pytest.approx(
        Rouge().compute_score(*theirs)[1]
    )
    assert caption_measures.cider(candidates, references) == pytest.approx(Cider().compute_score(*theirs)[1])


def reward(corpus, wrap=lambda function: function):
    candidates, references = zip(*corpus, strict=True)
    arrays = padded(candidates, (len(corpus), 9))[:, None], np.stack([padded(group, (3, 10)) for group in references])
    return wrap(CiderReward(references).__call__)(*map(tf.constant, arrays))[:, 0].numpy()


@given(corpora, st.sampled_from([1, 50_000]))
def test_the_reward_is_cider(corpus, spread):
    corpus = [([spread * i for i in ours], [[spread * i for i in s] for s in theirs]) for ours, theirs in corpus]
    assert reward(corpus) == pytest.approx(caption_measures.cider(*zip(*corpus, strict=True)), abs=1e-4)


def test_the_reward_compiles():
    corpus = [([1, 2, 3, 4], [[1, 2, 3, 4, 0]]), ([1, 2], [[1, 2, 3, 4]]), ([2, 2], [[2, 0], [4]])]
    assert reward(corpus, tf.function(jit_compile=True)) == pytest.approx(reward(corpus), abs=1e-5)


def test_meteor_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(TfcountError, match="needs `java`"):
        meteor([["a"]], [[["a"]]])
