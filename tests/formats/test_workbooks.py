import datetime
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfcount import TfcountError
from tfcount.formats.captions import read_entries
from tfcount.formats.examples import Question
from tfcount.formats.questions import read_questions, read_requests
from tfcount.formats.tables import workbook

HEADER = ("image", "question", "count")
TABLE = [HEADER, ("a.jpg", "dogs", 3)]
EXPECTED = [Question("a.jpg", "dogs", 3, question_id=1)]
FORMULA = [HEADER, ("a.jpg", "dogs", "=1+2")]


@pytest.fixture
def save(tmp_path):
    """Takes each sheet's rows, and `edits` to the XML, for what other programs write and openpyxl does not."""

    def write(edits=(), **sheets):
        book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(path)
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name).decode().replace("<v />", "<v></v>") for name in archive.namelist()}
        for old, new in edits:
            assert any(old in xml for xml in parts.values())
            parts = {name: xml.replace(old, new) for name, xml in parts.items()}
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, xml in parts.items():
                archive.writestr(name, xml)
        return path

    return write


def test_a_workbook_as_people_keep_it(save):
    rows = [
        ["My counts"],
        [],
        [None, " Image ", "QUESTION", "Answer", "taken", "split", "question_id"],
        [None, "in\\a.jpg", "dogs ", 2.9999999999999996, datetime.date(2020, 1, 2), 1, 70, "A note"],
        [None, " "],
        [None, 42, "cafés", "zero", "=NOW()", 1, 2**40],
        [None, "c.jpg", "cats", 1, "#N/A", 2, 72],
    ]
    assert read_questions(save(notes=[["Read me"]], hidden=TABLE, counts=rows), "1") == [
        Question("in/a.jpg", "dogs", 3, question_id=70),
        Question("42", "cafés", 0, question_id=2**40),
    ]


@given(
    st.lists(
        st.tuples(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"])), st.integers(0, 10**6)), min_size=1
    )
)
def test_any_text_and_count_survive(save, rows):
    rows = [(f"a{text}z", count) for text, count in rows]
    path = save(counts=[HEADER, *(("a.jpg", *row) for row in rows)])
    assert [(question.text, question.count) for question in read_questions(path)] == rows


def test_captions_with_excel_s_line_breaks(save):
    (entry,) = read_entries(save(captions=[("image", "caption"), ("tile_x0100_.jpg", "A dog_x000D_\nruns")]))
    assert (entry.image, entry.caption) == ("tile_x0100_.jpg", "A dog runs")


def test_a_wrong_stated_size_loses_no_rows(save):
    assert read_questions(save([('ref="A1:C2"', 'ref="A1"')], counts=TABLE)) == EXPECTED


def test_a_formula_gives_its_saved_result(save):
    assert read_questions(save([("<v></v>", "<v>3</v>")], counts=FORMULA)) == EXPECTED
    zero = save([("<v></v>", "<v>0</v>"), (' fullCalcOnLoad="1"', "")], counts=FORMULA)
    assert read_questions(zero)[0].count == 0
    filled_down = save([('<c r="C3">', '<c r="C3" t="str">')], counts=[*TABLE, (None, None, '=""')])
    assert read_questions(filled_down) == EXPECTED


@pytest.mark.parametrize(
    ("rows", "edits", "message"),
    [
        (FORMULA, [], 'row 2: "count" .* a formula without a saved value'),
        (FORMULA, [("<v></v>", "<v>0</v>")], 'row 2: "count" .* a formula without a saved value'),  # XlsxWriter's
        ([HEADER, (), ("a", "b", datetime.date(2020, 3, 4))], [], r'row 3: "count" .* a date or a time \(2020-03-04'),
        ([HEADER, ("a", "#NAME?", 1)], [], 'row 2: "question" .* the spreadsheet error #NAME'),
        ([HEADER, ("a", "b", 2.5)], [], "row 2: .* whole number"),
        ([HEADER, ("a", "b", True)], [], "row 2: .* whole number"),
        ([(*HEADER, "question_id"), ("a", "b", 1, "=ROW()")], [], 'row 2: "question_id" .* a formula'),
        ([(*HEADER, "Count")], [], 'row 1: there are two columns named "count"'),
        ([("photo", "question")], [], "row 1 has 'photo', 'question', but no \"image\""),
        ([HEADER], [], "has no rows"),
        (TABLE, [("</sheetData>", "")], r"not a whole \.xlsx workbook"),
    ],
)
def test_the_cause_is_named(save, rows, edits, message):
    with pytest.raises(TfcountError, match=rf"book\.xlsx.*{message}"):
        read_questions(save(edits, counts=rows))


def test_a_bad_cell_holds_up_only_its_row(save):
    first, second = read_requests(save(counts=[HEADER, ("#REF!", "cats"), TABLE[1]]))
    assert first.where.endswith("sheet 'counts', row 2") and "#REF!" in first.error and not second.error


def test_of_two_tables_neither_is_guessed(save):
    with pytest.raises(TfcountError, match="the sheets 'train', 'dev' each have the columns image and question"):
        read_questions(save(train=TABLE, dev=TABLE))


def test_a_workbook_that_is_cut_short_or_unzips_past_the_limit(save, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNZIPPED_BYTES", 2**20)
    path = save([("</sheetData>", " " * 2**20 + "</sheetData>")], counts=TABLE)
    with pytest.raises(TfcountError, match="larger than a workbook's limit of 1 MiB"):
        read_questions(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(TfcountError, match=r"whole \.xlsx workbook"):
        read_questions(path)


@pytest.mark.parametrize("part", ["content.xml", "xl/workbook.bin", "a.csv"])
def test_another_kind_of_zip_is_refused(tmp_path, part):
    with zipfile.ZipFile(tmp_path / "table", "w") as archive:
        archive.writestr(part, "")
    with pytest.raises(TfcountError, match=r"not an \.xlsx workbook\. Save it as \.xlsx or CSV, or unzip"):
        read_questions(tmp_path / "table")
