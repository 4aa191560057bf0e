import csv
import io
import json

import inflect
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfcount import TfcountError
from tfcount.formats import counts
from tfcount.formats.examples import Question
from tfcount.formats.questions import read_questions, read_requests

EXPECTED = [
    Question("in/a.jpg", "How many cafés, roughly?", 2, question_id=1),
    Question("b.jpg", "dogs", 0, question_id=2),
]
ROWS = [{"image": question.image, "question": question.text, "count": question.count} for question in EXPECTED]
CSV = 'image,question,count\nin/a.jpg,"How many cafés, roughly?",2\nb.jpg,dogs,0\n'


@pytest.mark.parametrize(
    "content",
    [
        "\n\n".join(map(json.dumps, ROWS)).encode(),
        json.dumps(ROWS, indent=2).encode("utf-16"),
        CSV.encode(),
        CSV.encode("cp1252"),
        CSV.replace(",2\n", ",Two\n").replace(",0\n", ",0e+00\n").encode(),
        ("[Draft] counts" + "\n,," * 30 + "\n" + CSV).encode(),
        json.dumps({"tags": ["a"], "questions": ROWS}, indent=1).encode(),
        CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        CSV.replace("\n", "\r").encode(),
        "My counts\n\n Image ;QUESTION;Answer\nin\\a.jpg;How many cafés, roughly?;2,0\n;;\nb.jpg;dogs;0.0".encode(),
        "count\timage\tquestion\n2\tin/a.jpg\tHow many cafés, roughly?\n0\tb.jpg\tdogs\n".encode("utf-16"),
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    (tmp_path / "table").write_bytes(content)
    assert read_questions(tmp_path / "table") == EXPECTED


@given(st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc"], include_characters='\n",;')), min_size=1))
def test_any_text_survives_csv(tmp_path, texts):
    texts, table = [f"a{text}z" for text in texts], io.StringIO()
    csv.writer(table).writerows([("image", "question"), *(("a.jpg", text) for text in texts)])
    (tmp_path / "table.csv").write_bytes(table.getvalue().encode())
    assert [request.question for request in read_requests(tmp_path / "table.csv")] == texts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no rows"),
        (b"photo,text\na,b", "columns image and question"),
        (b"image,question,count,count\na,b,1,2", 'line 1: there are two columns named "count"'),
        (b"image,question,count\na.jpg,cats, dogs,2", "line 2: 4 cells under 3 headings"),
        (b'image,question,count\na.jpg,"cats,2\nb.jpg,dogs,3', "line 2: not valid CSV"),
        (b"image,question,count\n\na.jpg,dogs,", 'line 3: "count" is missing'),
        *((f"image,question,count\na,b,{n}".encode(), "line 2: .* whole number") for n in (-1, 2.5, "1.000", "x")),
        (b'{"image": "a", "question": "b", "count": true}', "line 1: .* whole number"),
        (b'{"image": "a", "question": "b", "count": 1}\n{"image"', "line 2: not valid JSON"),
        (b'{"image": 7, "question": "b", "count": 1}', 'line 1: "image" must be text'),
        (b'{"image": "a", "question": "b", "count": 1, "answers": "2"}', 'line 1: "answers" must be a list'),
    ],
)
def test_a_bad_table_is_refused_with_its_line(tmp_path, content, message):
    (tmp_path / "table.txt").write_bytes(content)
    with pytest.raises(TfcountError, match=f"table.txt.*{message}"):
        read_questions(tmp_path / "table.txt")


def test_splits_and_answers(tmp_path):
    (tmp_path / "table.csv").write_text("image,question,count,split,answers\na,b,1,train,\nc,d,2,dev,\"['2', 3]\"")
    assert read_questions(tmp_path / "table.csv", "dev") == [Question("c", "d", 2, ("2", "3"), question_id=2)]
    with pytest.raises(TfcountError, match="its splits are dev, train"):
        read_questions(tmp_path / "table.csv", "test")


def test_counts_in_words_are_those_that_inflect_spells():
    words = [inflect.engine().number_to_words(number) for number in range(100)]
    assert [counts.in_cell(word) for word in words] == list(range(100))
    assert counts.in_cell(" Forty Two ") == 42


@pytest.mark.parametrize("text", ["None", "one two", "twenty-zero", "twenty ten", "two dozen", "3 dogs", "2.5e0", "²"])
def test_what_is_not_one_whole_number_is_no_count(text):
    assert counts.in_cell(text) is None


def test_a_long_question_fails_alone(tmp_path):
    (tmp_path / "table.csv").write_text(f"image,question\na,{'é' * 1001}\nb,{'é' * 1000}", "utf-8")
    errors = [request.error for request in read_requests(tmp_path / "table.csv")]
    assert errors == ["The question is longer than 1000 characters.", ""]


def labelled(tmp_path, **fields):
    (tmp_path / "t.jsonl").write_text(json.dumps({"image": "a.jpg", "question": "dogs", **fields}))
    return read_questions(tmp_path / "t.jsonl")[0]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"points": [[50, 10], [100, 100]]}, {"count": 2, "points": ((0.25, 0.1), (0.5, 1.0))}),
        ({"Points": "[(0.25, 0.1)]", "count": 1}, {"count": 1, "points": ((0.25, 0.1),)}),
        ({"true_boxes": "[[0, 10, 50, 103]]"}, {"count": 1, "boxes": ((0, 0.1, 0.25, 1),)}),
        ({"points": []}, {"count": 0, "boxes": ()}),
        ({"points": 7, "count": 3}, {"count": 3}),
    ],
)
def test_marks_become_fractions_of_the_image(tmp_path, fields, expected):
    assert labelled(tmp_path, **fields).located((200, 100)) == Question("a.jpg", "dogs", question_id=1, **expected)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"points": [[1, 2]], "count": 2}, 'line 1: "count" is 2, but the row marks 1 object'),
        ({"points": [1, 2]}, "must be a list of pixels"),
        ({"points": "[[1, 2], [3"}, "must be a list of pixels"),
        ({"true_boxes": [[50, 50, 20, 20]]}, r"\[\[x0, y0, x1, y1\]"),
        ({"points": [[500, 20]]}, "lies outside its 200x100 pixels"),
    ],
)
def test_marks_that_cannot_be_right_are_refused(tmp_path, fields, message):
    with pytest.raises(TfcountError, match=message):
        labelled(tmp_path, **fields).located((200, 100))


@pytest.mark.parametrize("heading", ["true_boxes", "True Boxes", "true-boxes", "TrueBoxes"])
def test_the_boxes_heading_is_read_as_people_type_it(tmp_path, heading):
    (path := tmp_path / "t.csv").write_text(f"image;question;count;{heading}\na.jpg;eggs;1;[[1, 2, 3, 4]]")
    assert read_questions(path)[0].marks == ((1, 2, 3, 4),)
