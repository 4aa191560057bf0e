import gzip
import json
import logging
import os
from pathlib import Path

import pytest

from tfcount import TfcountError
from tfcount.formats.captions import read_entries
from tfcount.formats.questions import read_questions, read_requests
from tfcount.io import archives

HEADER = "image,question,count\n"


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def log(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("tfcount"), "propagate", True)  # The command line turns it off.
    return caplog


def test_windows_1252_is_read_with_a_word_to_check(save, log):
    (entry,) = read_entries(save(b"image;caption\r\na.jpg;Two caf\xe9s \x96 \x805\r\n"))
    assert entry.caption == "Two cafés \N{EN DASH} €5"
    assert 'table.txt, line 2: not UTF-8, so read as Windows-1252. If "cafés" is wrong' in log.text


def test_windows_1252_is_read_though_a_part_of_it_is_valid_utf_8(save):
    names = ["CAFÉ\N{RIGHT SINGLE QUOTATION MARK}s.jpg", "été.jpg"]
    content = HEADER + "".join(f"{name},cups,1\n" for name in names)
    assert [question.image for question in read_questions(save(content.encode("cp1252")))] == names


@pytest.mark.parametrize(
    ("content", "word"),
    [(f"{HEADER}żaby.jpg,a,1".encode("cp1250"), "¿aby"), (f"{HEADER}a,cafés,1\n".encode() + b"b,\xe9,1", "cafÃ©s")],
)
def test_the_warning_quotes_a_word_that_shows_a_wrong_encoding(save, log, content, word):
    read_questions(save(content))
    assert f'If "{word}" is wrong' in log.text


def test_another_script_s_code_page_is_refused(save):
    with pytest.raises(TfcountError, match="line 2: not UTF-8"):
        read_questions(save(f"{HEADER}кошки.jpg,a,1".encode("cp1251")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{HEADER}猫。.jpg,cats,1".encode("shift_jis"), "line 2: not UTF-8 text"),
        (b"\xef\xbb\xbfimage,question\ra,caf\xe9s", "line 2: not UTF-8 text"),
        (f"{HEADER}a,b,1".encode("utf-16")[:-1], "line 2: not UTF-16-LE text"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", r"Tables are read from CSV, .* \.xlsx workbooks without a password"),
        ("Counts\nphoto;question\na;b", """line 2 has 'photo', 'question', but no "image\""""),
        (HEADER + "a," + "b" * (2**24 + 1), "line 2: .*more than 16,777,216 characters"),
        ('{"image": "a", "question": "b", "count": 1, "count": 2}', "not 2 values under one key"),
        ('image\tquestion\na\t"Stop" signs', "line 2: .*must end with one"),
        (r'{"image": "in\a.jpg"}', r"line 1: .*In a path, write \\ as"),
        ('{\n "rows": [\n  {"image": "a"},\n ]\n}', "line [34]: not valid JSON"),
        ('{"image": {"0": "a"}, "question": {"0": "b"}}', 'orient="records"'),
        ("[" * 100_000, "nested too deeply"),
        ('{"count": ' + "9" * 5000 + "}", "a number that is too long"),
        ("image,question,count,answers\na,b,1,[{[]: 1}]", 'line 2: "answers" must be a list'),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_the_cause_is_named(save, content, message):
    with pytest.raises(TfcountError, match=f"table.txt.*{message}"):
        read_questions(save(content))


@pytest.mark.parametrize("value", ["[]", '{"rows": []}'])
def test_a_comment_in_a_json_file_is_named_as_bad_json(save, value):
    with pytest.raises(TfcountError, match=r"a\.json, line 1: not valid JSON"):
        read_questions(save(f"// Counts\n{value}", "a.json"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '{"image": "a", "question": "b"}\n{"image": "a", "question": "b"}'),
        ("a.json", "image,question\na,b\na,b"),
        ("a.csv", json.dumps([{"image": "a", "question": "b", "tags": ["x", "image", "question", "y"]}] * 2)),
        ("a.xlsx", "[2024] counts\nimage,question\na,b\na,b"),
        ("a.csv.gz", "image;question;size, cm;notes, if any\na;b\na;b"),
        ("a.csv", gzip.compress(b"image,question\na,b\na,b", mtime=0)),
    ],
)
def test_a_misleading_name_or_start_changes_nothing(save, name, content):
    assert [(request.image, request.question) for request in read_requests(save(content, name))] == [("a", "b")] * 2


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="A pipe has no path here.")
def test_a_gzipped_table_may_come_through_a_pipe():
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as file:
            file.write(gzip.compress(f"{HEADER}a,b,3".encode()))
        assert read_questions(Path(f"/dev/fd/{reading}"))[0].count == 3


def test_a_broken_first_line_of_json_does_not_hold_up_the_others(save):
    requests = read_requests(save('{\n{"image": "a", "question": "b"}'))
    assert [(request.image, bool(request.error)) for request in requests] == [("", True), ("a", False)]


@pytest.mark.parametrize(
    "content",
    [
        "Batch #3\nimage,caption\na.jpg,A dog",
        "{Draft}\nimage,caption\na.jpg,A dog",
        json.dumps({"data": [{"Image": "a.jpg", "Caption": "A dog"}]}),
        json.dumps({"image": "a.jpg", "caption": "A dog"}, indent=1),
    ],
)
def test_a_table_of_captions_is_not_taken_for_another_format(save, content):
    assert [(entry.image, entry.caption) for entry in read_entries(save(content))] == [("a.jpg", "A dog")]


def test_an_id_may_be_a_whole_float(save):
    assert read_entries(save('{"image": "a", "caption": "b", "image_id": 7.0}'))[0].image_id == 7


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("image,question,count,split\na,b,1,train\nc,d,2,dev", ""),
        ("image,question,count,split\na,b,1,train\nc,d,2,Train", "'train' and 'Train' are taken as different splits"),
        ("image,question,count,split\na,b,1,train\nc,d,2,", "line 3: this row has no split"),
        ("image,question,count,split,Question ID\na,b,1,train,9", 'the column "question id" is ignored'),
        ("image,count,split,question,\na,1,train,cats, dogs", "line 2: a cell after the last heading is ignored"),
        (r'{"image": "in\new.jpg", "question": "b", "count": 1, "split": "train"}', "has a control character"),
        pytest.param(
            "image,question,count,split\nC:\\in\\a.jpg,b,1,train",
            r"line 2: C:\in\a.jpg is a full Windows path",
            marks=pytest.mark.skipif(os.name == "nt", reason="It is a path like any other there."),
        ),
    ],
)
def test_a_likely_slip_is_read_to_the_letter_with_a_warning(save, log, content, warning):
    assert [(question.count, question.question_id) for question in read_questions(save(content), "train")] == [(1, 1)]
    assert len(log.records) == bool(warning) and warning in log.text


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_is_on_the_unpacked_file(save, monkeypatch, pack):
    monkeypatch.setattr(archives, "MAX_BYTES", 2000)
    content = f"{HEADER}a,b,1".encode().ljust(2000)
    assert len(read_questions(save(pack(content)))) == 1
    with pytest.raises(TfcountError, match=r"table\.txt: it holds more than the limit"):
        read_questions(save(pack(content + b" ")))
