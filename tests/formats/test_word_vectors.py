import gzip
import zipfile

import pytest

from tfcount import TfcountError
from tfcount.formats import word_vectors

TEXT = "Dog 9 9\n. . . 1 2\ndog 3 4\nat name@example.com 5 6\nat 7 8\nCat 1e-1 -2\n"


def as_lists(vectors):
    return {word: pytest.approx(vector.tolist()) for word, vector in vectors.items()}


def test_tokens_may_have_spaces_and_capitals_in_a_gzip_or_a_zip(tmp_path):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(TEXT.encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("glove.6B.1d.txt", "dog 1\n")
        archive.writestr("glove.6B.2d.txt", TEXT)
    for name in ("a.txt.gz", "a.zip"):
        vectors = word_vectors.read(tmp_path / name, ["dog", "at", "cat", "yak"], 2)
        assert as_lists(vectors) == {"dog": [3, 4], "at": [7, 8], "cat": [0.1, -2]}


def test_a_wrong_width_or_a_damaged_line_is_named(tmp_path):
    (file := tmp_path / "a.txt").write_text(TEXT + "yak 1 x\n")
    with pytest.raises(TfcountError, match=r"Set --config\.embedding_units=2"):
        word_vectors.read(file, ["dog"], 300)
    with pytest.raises(TfcountError, match=r"a\.txt, line 7: expected a word and 2 numbers"):
        word_vectors.read(file, ["yak"])


@pytest.mark.parametrize("name", ["glove.6B.300d.txt.gz", "glove.840B.300d.zip"])
def test_real_glove(real_data, name):
    assert word_vectors.read(real_data / "formats/glove" / name, ["the"], 300)["the"].shape == (300,)
