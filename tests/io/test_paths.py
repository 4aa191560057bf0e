import os
from pathlib import Path

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.support import remote
from tfcount import TfcountError
from tfcount.io import paths

CONTENT = bytes(range(256)) * 1000


@pytest.fixture
def twins(tmp_path):
    """The same files on disk and in memory."""
    for name in ("a.txt", ".hidden", "b[1]/c.npz", "b[1]/d/e.png", "b[1].partial/f"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    return tmp_path, paths.parse(remote.upload(tmp_path))


@pytest.mark.parametrize("text", ["a/b", "gs:/a", "C://a", "./ram://a", "~/a"])
def test_a_local_path_is_a_plain_one(text):
    assert paths.parse(text) == Path(text).expanduser()


def test_a_url_keeps_its_slashes_and_loses_its_dots():
    url = paths.parse("made-up://bucket/a/")
    assert [str(url / "./b/../c"), str(url.parent), url.name] == ["made-up://bucket/a/c", "made-up://bucket", "a"]
    assert str(paths.parse("file:///a/b").with_name("c")) == "file:///a/c"


@pytest.mark.parametrize("start", [".", "b[1]", "a.txt", "a.txt/below", "missing"])
def test_a_url_answers_as_a_local_path_does(twins, start):
    def answers(root):
        path = root / start
        found = [sorted(file.relative_to(root) for file in path.glob(p)) for p in ("*", "*.npz", "[!.]*/[!.]*")]
        images = sorted(paths.files_under(path, lambda name: name.endswith((".npz", ".png"))))
        return path.exists(), path.is_dir(), path.is_file(), found, images

    assert answers(twins[1]) == answers(twins[0])


@given(st.lists(st.tuples(st.integers(0, len(CONTENT) + 9), st.integers(-1, 2**17)), max_size=6))
def test_a_file_can_be_read_from_anywhere(reads):
    (file := paths.parse("ram://reading/file")).write_bytes(CONTENT)
    with file.open("rb") as stream:
        assert stream.seek(-3, os.SEEK_END) == len(CONTENT) - 3
        for start, size in reads:
            stream.seek(start)
            assert stream.read(size) == CONTENT[start : None if size < 0 else start + size]


def test_failures_are_python_s_own_or_one_line(twins):
    missing = twins[1] / "missing"
    for action in (missing.read_bytes, missing.stat, missing.unlink, lambda: missing.open("rb")):
        with pytest.raises(FileNotFoundError, match=str(missing)):
            action()
    missing.unlink(missing_ok=True)
    with pytest.raises(OSError, match="No space left on device: 'f'"), paths.os_errors("f"):
        raise tf.errors.ResourceExhaustedError(None, None, "{{node Save}} .f.tmp; No space left on device [Op:Save]")
    with pytest.raises(TfcountError, match=r"no file system for made-up:// \(it has .*ram://"):
        paths.parse("made-up://a").is_dir()
    with pytest.raises(TfcountError, match="a local path is needed"):
        os.makedirs(missing)
