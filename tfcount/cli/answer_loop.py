"""Prints, writes and draws the answers of `count` and `caption` as they come."""

import contextlib
import dataclasses
import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from tfcount.cli.output import RowWriter
from tfcount.drawing import drawing_files
from tfcount.formats.tables.columns import DRAWING


@dataclasses.dataclass(frozen=True)
class Line:
    """One input's outcome. A `row` with an "error" has no `text` and cannot be drawn.

    `carried` are the cells that a table's row keeps from the input's.
    """

    row: dict[str, Any]
    text: str = ""
    draw: Callable[[], Image.Image] | None = None
    carried: dict[str, Any] = dataclasses.field(default_factory=dict)


def run(
    lines: Iterable[Line],
    total: int,
    unit: str,
    writer: contextlib.AbstractContextManager[RowWriter],
    drawing_paths: Sequence[Path],
    as_json: bool,
    has_files: bool,
) -> int:
    """Returns the exit status, which is 1 if any input failed. The others are answered all the same."""
    status = 0
    with (
        _ending_as_ctrl_c(),
        writer as write_row,
        tqdm(total=total, unit=unit, delay=3, leave=False, disable=None) as bar,
    ):
        for index, line in enumerate(lines):
            drawing = {DRAWING: str(drawing_paths[index])} if drawing_paths and line.draw else {}
            write_row(line.row | drawing | line.carried)
            if "error" in line.row:
                status = 1
                logging.getLogger("tfcount").error("%s", line.row["error"])
            if as_json or line.text:
                _print(json.dumps(line.row) if as_json else line.text, must_go_on=has_files)
            if drawing_paths and line.draw:
                drawing_files.save(line.draw(), drawing_paths[index])
            if total > 1:
                bar.update()
    return status


@contextlib.contextmanager
def _ending_as_ctrl_c() -> Iterator[None]:
    """SIGTERM and a closed terminal then leave time to finish the table. Under `nohup`, the second stays ignored."""

    def interrupt(*details: object) -> None:
        for number in numbers:  # A terminal may send several.
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    names = ("SIGTERM", "SIGHUP", "SIGBREAK") if threading.current_thread() is threading.main_thread() else ()
    numbers = [own for name in names if (own := getattr(signal, name, 0)) and signal.getsignal(own) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _print(text: str, must_go_on: bool) -> None:
    try:
        tqdm.write(text)
        sys.stdout.flush()
    except BrokenPipeError:  # After `| head`, the files are still wanted whole.
        if not must_go_on:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
