"""A run that is ended keeps the rows that it has."""

import signal
import subprocess
import sys

import openpyxl
import pytest

RUN = """
import os, pathlib, signal, sys
from tfcount.cli import answer_loop, output
from tfcount.formats.tables.columns import Columns

signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may be run under nohup.

def lines():
    yield from (answer_loop.Line({"image": name}) for name in "ab")
    os.kill(os.getpid(), int(sys.argv[2]))
    yield answer_loop.Line({"image": "c"})

writer = output.row_writer(pathlib.Path(sys.argv[1]), Columns(["image"], ["image"]), "counted")
answer_loop.run(lines(), 3, "image", writer, [], False, True)
"""


def run(path, number):
    subprocess.run([sys.executable, "-c", RUN, path, str(int(number))], capture_output=True)
    return sorted(own.name for own in path.parent.glob("[!.]*"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_workbook_is_finished(tmp_path, number):
    assert run(path := tmp_path / "rows.xlsx", number) == ["rows.xlsx"]
    assert list(openpyxl.load_workbook(path).active.values) == [("image",), ("a",), ("b",)]


def test_after_a_kill_the_rows_are_in_a_csv_file(tmp_path):
    assert run(tmp_path / "rows.xlsx", signal.SIGKILL) == ["rows.unfinished.csv"]
    assert (tmp_path / "rows.unfinished.csv").read_text("utf-8-sig").split() == ["image", "a", "b"]
