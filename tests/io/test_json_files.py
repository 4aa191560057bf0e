import json
import logging
import tracemalloc

import pytest

from tfcount import TfcountError
from tfcount.io import decoding, json_files
from tfcount.io.archives import Member


def items(tmp_path, content):
    (tmp_path / "a.json").write_bytes(content)
    return json_files.items(Member(tmp_path / "a.json"), "item")


@pytest.mark.parametrize("size", range(4, 12))
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_a_chunk_may_end_anywhere(tmp_path, monkeypatch, caplog, encoding, size):
    monkeypatch.setattr(decoding, "_CHUNK_BYTES", size)
    monkeypatch.setattr(logging.getLogger("tfcount"), "propagate", True)
    assert list(items(tmp_path, '["plain",\n"café", "5 €"]'.encode(encoding))) == ["plain", "café", "5 €"]
    assert ("a.json, line 2: not UTF-8, so read as Windows-1252" in caplog.text) == (encoding == "cp1252")


@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_two_encodings_far_apart_are_refused(tmp_path, encodings):
    first, second = ('"café"'.encode(encoding) for encoding in encodings)
    with pytest.raises(TfcountError, match="not UTF-8 or Windows-1252"):
        list(items(tmp_path, b"[" + first + b"," + b" " * 2**21 + second + b"]"))


@pytest.mark.parametrize("padding", ["", "a"])
def test_a_refusal_quotes_no_bytes(tmp_path, padding):
    with pytest.raises(TfcountError, match=r"a\.json: not valid JSON \(lexical error: [a-z ]+\)\.$"):
        list(items(tmp_path, f'["{"é" * 40}{padding}", x]'.encode()))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(decoding, "_CHUNK_BYTES", 2**14)
    stream = items(tmp_path, json.dumps(["café " * 200] * 5000, ensure_ascii=False).encode(encoding))
    tracemalloc.start()
    total = sum(1 for _ in stream)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 5000 and peak < 2**20
