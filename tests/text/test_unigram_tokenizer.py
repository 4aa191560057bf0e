import functools
import json

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tfcount.text.unigram_tokenizer import UnigramTokenizer

SCORES = {"</s>": 0, "<unk>": 0, "▁": -2.03, "a": -3.1, "b": -3.37, "é": -4, "ab": -4.21, "▁a": -3.9, "bab": -5.57}
PIECES = list(SCORES)


@pytest.fixture(scope="module")
def tokenize(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": list(SCORES.items())}}))
    graph = tf.function(UnigramTokenizer(folder, 16), [tf.TensorSpec((), tf.string)], autograph=False)
    return lambda text: [PIECES[at] for at in graph(text)]


@functools.cache
def best_score(text):
    return (
        max(own + best_score(text[len(piece) :]) for piece, own in SCORES.items() if text.startswith(piece))
        if text
        else 0
    )


@settings(deadline=None, derandomize=True)
@given(st.text("abAé ,", max_size=12))
def test_it_finds_the_likeliest_pieces(tokenize, text):
    spelled = "".join("▁" + word for word in text.lower().replace(",", "").split())
    pieces = [piece for piece in tokenize(text) if piece != "</s>"]
    assert "".join(pieces) == spelled
    assert sum(map(SCORES.get, pieces)) == pytest.approx(best_score(spelled))


def test_an_unknown_letter_is_one_token_and_a_long_text_still_ends(tokenize):
    assert tokenize("a猫b")[:4] == ["▁a", "<unk>", "b", "</s>"]
    assert tokenize("a " * 40) == ["▁a"] * 15 + ["</s>"]
