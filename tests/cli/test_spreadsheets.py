"""`count --output` as xlsx and CSV, with the input table's own columns."""

import csv
import datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfcount.cli import output
from tfcount.formats import count_tables
from tfcount.formats.questions import read_questions

DAY = datetime.datetime(2026, 3, 1)


@pytest.fixture
def count_into(cli, tiny_model, photos, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Survey"])
    book.active.append(["Site", "Image", "Question", "Date", "Count", "Plot", "Temperature"])
    book.active.append(["=A1", "0.png", "dogs", DAY, 7, "007", -5.5])
    book.active["A3"].data_type = "s"
    book.active.append(["North", "missing.png", "dogs", None, 2, "8", 3])
    book.active["F4"], book.active["G4"] = 8, "=1+2"
    book.active["F4"].number_format = "000"
    book.save(tmp_path / "in.xlsx")
    inputs = f"--questions={tmp_path}/in.xlsx", f"--images={photos}", f"--model={tiny_model}"
    return lambda name: cli("count", *inputs, f"--output={tmp_path / name}", f"--draw={tmp_path}/my drawings")


def rows_of(sheet):
    headings, *rows = sheet.values
    return [dict(zip(headings, row, strict=True)) for row in rows]


def test_a_workbook_keeps_the_inputs_columns_as_they_were_and_links_to_drawings(count_into, tmp_path):
    assert count_into("out.xlsx").status == 1
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    first, second = rows_of(book["answers"])
    assert list(first.items())[:8] == [
        *{"image": "0.png", "question": "dogs", "Site": "=A1", "Date": DAY, "input_Count": 7}.items(),
        *{"Plot": "007", "Temperature": -5.5, "count": 4}.items(),
    ]
    assert (book["answers"]["C2"].data_type, book["answers"]["F3"].number_format) == ("s", "000")
    link = book["answers"].cell(2, len(first)).hyperlink.target
    assert (first["drawing"], link) == (f"{tmp_path}/my drawings/0--dogs.png", "my%20drawings/0--dogs.png")
    assert (second["Site"], second["count"], second["drawing"]) == ("North", None, None) and second["error"]
    assert [(row["row"], row["label"]) for row in rows_of(book["boxes"])] == [(2, "dog")] * 4
    assert [(one.image, one.count) for one in read_questions(tmp_path / "out.xlsx")] == [("0.png", 4)]


def test_csv_has_them_after_the_columns_that_programs_rely_on(count_into, tmp_path):
    count_into("out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as file:
        headings, first, second = csv.reader(file)
    assert headings[:9] == "image question subject ignored count capped boxes scores error".split()
    assert headings[13:] == ["drawing", "Site", "Date", "input_Count", "Plot", "Temperature"]
    assert first[13:] == [f"{tmp_path}/my drawings/0--dogs.png", "'=A1", "2026-03-01", "7", "007", "-5.5"]
    assert second[13:] == ["", "North", "", "2", "008", "'=1+2"]


def test_a_csvs_numbers_and_dates_become_such_and_look_the_same(cli, tiny_model, photos, tmp_path):
    written = ["1.25", "2.50", "3", "007", "2026-03-01", "1234567890123456789"]
    (tmp_path / "in.csv").write_text("\n".join([",image,question", *(f"{cell},0.png,dogs" for cell in written)]))
    inputs = f"--questions={tmp_path}/in.csv", f"--images={photos}", f"--model={tiny_model}"
    cli("count", *inputs, f"--output={tmp_path}/out.xlsx")
    column = openpyxl.load_workbook(tmp_path / "out.xlsx").active["C"]
    assert [cell.value for cell in column] == ["column 1", 1.25, 2.5, 3, "007", DAY, written[-1]]
    assert column[2].number_format == "0.00"


def test_an_interrupted_run_leaves_a_whole_workbook(tmp_path):
    writer = output.row_writer(tmp_path / "a.xlsx", count_tables.columns([], False), "counted")
    with pytest.raises(KeyboardInterrupt), writer as write:
        write({"image": "a\x01\udce9.jpg", "count": 2})
        raise KeyboardInterrupt
    (row,) = rows_of(openpyxl.load_workbook(tmp_path / "a.xlsx").active)
    assert (row["image"], row["count"]) == (r"a\x01\udce9.jpg", 2)


@given(st.lists(st.sampled_from(["count", "Count ", "input_count", "input_input_count", "drawing", "site"])))
def test_no_carried_column_takes_anothers_place(headings):
    columns = count_tables.columns(headings, True)
    assert len({name.lower() for name in columns.in_csv}) == len(columns.in_csv)
    assert len(columns.carried) == len({heading.strip().lower() for heading in headings})
