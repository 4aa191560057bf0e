"""On a language model that is a random table over whole prefixes, so that the best caption can be found by listing."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.toy_language import MAX_WORDS, SIZE, search, tables
from tfcount.text.vocabulary import END

WORDS = range(2, SIZE)
seeds = st.integers(0, 10**6)


def row(table, prefix):
    return table[sum(word * SIZE**place for place, word in enumerate(reversed(prefix)))]


def log_probability(table, caption):
    return sum(row(table, caption[:place])[word] for place, word in enumerate((*caption, END)))


@given(seeds, st.sampled_from([0.0, 0.7, 2.0]), st.sampled_from([39, 200]))
def test_a_wide_beam_is_exhaustive_search(seed, penalty, width):
    everything = [caption for n in range(1, MAX_WORDS + 1) for caption in itertools.product(WORDS, repeat=n)]
    for table, caption, score in zip(tables(seed), *search(tables(seed), width, penalty), strict=True):
        assert caption == max(everything, key=lambda c, t=table: log_probability(t, c) / (len(c) + 1) ** penalty)
        assert score == pytest.approx(log_probability(table, caption), abs=1e-4)


@given(seeds, st.sampled_from([0.0, 1.0]))
def test_width_one_is_greedy(seed, penalty):
    for table, caption in zip(tables(seed), search(tables(seed), 1, penalty)[0], strict=True):
        greedy = ()
        while len(greedy) < MAX_WORDS:
            if (word := max([*WORDS, END] if greedy else WORDS, key=row(table, greedy).__getitem__)) == END:
                break
            greedy += (word,)
        assert caption == greedy


@given(seeds, st.integers(1, 4))
def test_a_caption_does_not_depend_on_its_batch_and_has_no_unknown_word(seed, width):
    together, scores = search(tables(seed), width)
    for table, caption, score in zip(tables(seed), together, scores, strict=True):
        assert search(table[None], width) == ([caption], [score])
        assert set(caption) <= set(WORDS)


def test_a_finished_beam_keeps_its_score_while_others_go_on():
    table = np.full((1, SIZE**MAX_WORDS, SIZE), -9, "f")
    table[0, 0, [2, 3]], table[0, 2, END] = (-1, -0.1), -0.5  # "2" ends with -1.5.
    table[0, 3, 3], table[0, 18, 3], table[0, 93, END] = -0.1, -0.1, -2  # "3 3 3" leads until it ends with -2.3.
    assert search(table, 2) == ([(2,)], [-1.5])
    assert search(table, 2, penalty=1.0)[0] == [(3, 3, 3)]
