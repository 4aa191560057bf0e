"""What Excel would garble or refuse, and how large a table may be."""

import os
import zipfile

import openpyxl
import pytest

from tfcount import TfcountError
from tfcount.formats.tables import sheet_writer, table_file
from tfcount.formats.tables.columns import Columns


def written(path, rows):
    writer = sheet_writer.SheetWriter(path, Columns(["image"], ["image"], has_drawings=True), path.parent)
    for row in rows:
        writer.write(row)
    writer.close()
    return openpyxl.load_workbook(path)


def test_text_like_an_escape_is_escaped_and_read_back(tmp_path):
    names = ["tile_x1024_y2048.jpg", "a_x0041_x0042_.png", "b_x000D_.png"]
    written(path := tmp_path / "a.xlsx", [{"image": name} for name in names])
    with zipfile.ZipFile(path) as archive:
        assert b"tile_x005F_x1024_y2048.jpg" in b"".join(map(archive.read, archive.namelist()))
    assert [row.text("image") for row in table_file.read_rows(path, ["image"])] == names


def test_a_cell_is_cut_by_utf_16_units(tmp_path):
    assert written(tmp_path / "a.xlsx", [{"image": "🐟" * 20_000}]).active["A2"].value == "🐟" * 16_383


def test_rows_go_on_in_another_sheet_and_links_stop_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet_writer, "_MOST_ROWS", 4)
    monkeypatch.setattr(sheet_writer, "_MOST_LINKS", 2)
    book = written(tmp_path / "a.xlsx", [{"image": str(at), "drawing": f"{at}.png"} for at in range(5)])
    cells = [row[1] for sheet in book for row in sheet.iter_rows(min_row=2)]
    assert [(cell.value, bool(cell.hyperlink)) for cell in cells] == [(f"{at}.png", at != 2) for at in range(5)]


def test_a_drawing_on_another_drive_is_linked_by_its_whole_path(tmp_path, monkeypatch):
    def relpath(*paths):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr(os.path, "relpath", relpath)
    link = written(tmp_path / "a.xlsx", [{"image": "a", "drawing": "a.png"}]).active["B2"].hyperlink.target
    assert link == (tmp_path / "a.png").as_uri()


@pytest.mark.parametrize(
    ("limit", "text"),
    [("MAX_ROWS", "image\n" + "a\n" * 10), ("MAX_CELLS", "image,b,c\n" + "a,b,c\n" * 4), ("MAX_CELLS", "[" * 10)],
)
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit, text):
    monkeypatch.setattr(table_file, limit, 9)
    (path := tmp_path / "a.txt").write_text(text)
    with pytest.raises(TfcountError, match=r"a\.txt: it holds more than the limit of .*9 "):
        table_file.read_rows(path, ["image"])
