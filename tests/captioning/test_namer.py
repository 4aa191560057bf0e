"""A namer whose text vectors are the axes, so that every logit can be worked out by hand."""

import numpy as np
import pytest
import tensorflow as tf

from tfcount.captioning.namer import Namer, NamingRule

AXES = dict(zip("coin coins rice dog dogs man men tray grass blank".split(), np.eye(10, dtype="f"), strict=True))
NOUNS = {
    "names": ["a coin|coins", "rice", "a hot dog|hot dogs"],
    "others": ["man|men"],
    "settings": ["on a tray", "on grass"],
    "rule": NamingRule()._asdict(),
}
QUARTERS = np.float32([[0, 0, 0.5, 0.5], [0.5, 0, 1, 0.5], [0, 0.5, 0.5, 1], [0.5, 0.5, 1, 1]])


@pytest.fixture(scope="module")
def namer():
    own = Namer(NOUNS, 10)
    forms = [("coin", "coins"), ("rice", "rice"), ("dog", "dogs"), ("man", "men")]
    own.vectors.assign([[AXES[form] for form in pair] for pair in forms])
    own.setting_vectors.assign([AXES["tray"], AXES["grass"]])
    own.blank_vectors.assign([AXES["blank"]] * 3)
    own.scale.assign(20)
    own.of_written.assign([2, 1, 0, 3])  # 2 * the score per word + the best noun's log-posterior + 3
    own.of_named.assign([4, 3])
    return own


def judged(namer, *rows):
    """A row is a written caption, its score per word, and what the photograph shows. Coins are at the top right."""
    words = [(caption.split() + [""] * 8)[:8] for caption, _, _ in rows]
    number, size = np.int32([len(caption.split()) for caption, _, _ in rows]), len(rows)
    written = {
        "caption": [caption for caption, _, _ in rows],
        "score": np.float32([score for _, score, _ in rows]) * np.float32(number + 1),
        "words": words,
        "num_words": number,
        "boxes": np.ones((size, 8, 4), "f"),
        "weights": np.ones((size, 8), "f"),
        "attention": np.ones((size, 8, 4), "f"),
        "region_boxes": np.stack([QUARTERS] * size),
    }
    code = np.stack([sum(AXES[word] for word in shown.split()) for _, _, shown in rows])
    keys = np.stack([[AXES[own] for own in ("man", "coins", "tray", "tray")]] * size)
    found = namer({name: tf.constant(own) for name, own in written.items()}, code, keys, np.ones((size, 4), bool))
    return tf.nest.map_structure(np.asarray, found)


CASES = [
    (("a man on a bench", -0.5, "man men"), "a man on a bench", False),
    (("a man on a bench", -1.2, "man men"), "a man on a bench", True),  # sigmoid(0.6) is 0.65.
    (("a man on a bench", -0.5, "coins"), "some coins", False),
    (("a man on a bench", -0.5, "coin tray"), "a coin on a tray", False),
    (("a man on a bench", -0.5, "coins tray grass"), "some coins", False),
    (("a man on a bench", -0.5, "rice grass"), "some rice on grass", False),
    (("a hot dog", -0.5, "dog dogs"), "a hot dog", False),
    (("a dog", -0.5, "dog"), "a hot dog", False),
    (("a man on a bench", -0.5, "coins dogs tray"), "some coins", True),  # Each has a half, so sigmoid(0.23).
    (("a man on a bench", -0.1, "blank blank man"), "a blank image", False),
]


def test_each_row_of_a_batch_is_kept_named_or_doubted(namer):
    found = judged(namer, *(given for given, _, _ in CASES))
    assert [(c.decode(), bool(u)) for c, u in zip(found["caption"], found["unsure"], strict=True)] == [
        c[1:] for c in CASES
    ]
    assert found["num_words"].tolist() == [len(caption.split()) for _, caption, _ in CASES]


def test_a_name_and_its_setting_each_have_their_own_regions(namer):
    found = judged(namer, ("a man", -2.0, "coins tray"))
    assert found["caption"][0] == b"some coins on a tray"
    np.testing.assert_array_equal(found["boxes"][0], [QUARTERS[1]] * 2 + [[0, 0.5, 1, 1]] * 3 + [[0] * 4] * 3)
    np.testing.assert_allclose(found["attention"][0].sum(axis=1), [1] * 5 + [0] * 3, atol=1e-6)
    np.testing.assert_allclose(found["score"], -np.log1p(2 * np.exp(-10 / 2**0.5)), atol=1e-5)
