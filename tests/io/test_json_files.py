import gzip
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfcount import TfcountError
from tfcount.io import archives, decoding, json_files
from tfcount.io.archives import Member


def items(tmp_path, content):
    (tmp_path / "a.json").write_bytes(content)
    return json_files.items(Member(tmp_path / "a.json"), "item")


@given(st.text(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]))
def test_any_text_in_a_utf_comes_back(text, encoding):
    assert decoding.decode(f"image,{text}".encode(encoding), "") == f"image,{text}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_stream_may_be_in_any_utf(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(json_files, "_BLOCK", 3)
    assert list(items(tmp_path, '["plain",\n"café", "5 €"]'.encode(encoding))) == ["plain", "café", "5 €"]


def test_a_stream_in_another_encoding_is_refused(tmp_path):
    with pytest.raises(TfcountError, match=r"a\.json: not UTF-8 text\. Save it in UTF-8\.$"):
        list(items(tmp_path, '["café"]'.encode("cp1252")))


@pytest.mark.parametrize("padding", ["", "a"])
def test_a_refusal_quotes_no_bytes(tmp_path, padding):
    with pytest.raises(TfcountError, match=r"a\.json: not valid JSON \(lexical error: [a-z ]+\)\.$"):
        list(items(tmp_path, f'["{"é" * 40}{padding}", x]'.encode()))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(json_files, "_BLOCK", 2**14)
    stream = items(tmp_path, json.dumps(["café " * 200] * 5000, ensure_ascii=False).encode(encoding))
    tracemalloc.start()
    total = sum(1 for _ in stream)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 5000 and peak < 2**20


READERS = [json_files.read, lambda member: list(json_files.items(member, "item"))]


@pytest.mark.parametrize("read", [*READERS, json_files.outline])
@pytest.mark.parametrize("text", ["[" * 2000 + "]" * 2000, '{"a":' * 100_000], ids=["lists", "objects"])
def test_deep_nesting_is_refused(tmp_path, read, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(TfcountError, match=r"a\.json: not valid JSON \(it is nested too deeply"):
        read(Member(tmp_path / "a.json"))


@pytest.mark.parametrize("block", [1, 2, 3, 1000])
def test_brackets_in_text_are_not_nesting(tmp_path, monkeypatch, block):
    monkeypatch.setattr(json_files, "_BLOCK", block)
    monkeypatch.setattr(json_files, "_MAX_DEPTH", 1)
    texts = ['"[[', "\\", "[[", '\\"[[', "\n{{"]
    assert list(items(tmp_path, json.dumps(texts).encode())) == texts


@pytest.mark.parametrize("read", READERS)
def test_only_a_bomb_is_too_large_for_a_data_set(tmp_path, monkeypatch, read):
    monkeypatch.setattr(archives, "MAX_BYTES", 2000)
    file, numbers = tmp_path / "a.json", list(range(2000))
    for pack in (bytes, gzip.compress):
        file.write_bytes(pack(json.dumps(numbers).encode()))
        assert read(Member(file)) == numbers
    file.write_bytes(gzip.compress(b"[]".ljust(100_000)))
    with pytest.raises(TfcountError, match=r"a\.json: it holds more than the limit .* 50 times its packed size"):
        read(Member(file))
