"""Lines up the questions of several record folders, so that models with different features are scored on the same."""

import collections
import functools
import logging
from collections.abc import Sequence
from pathlib import Path

from tfcount.counting.data import question_records
from tfcount.errors import TfcountError
from tfcount.formats.image_names import Finder
from tfcount.records.record_folder import RecordFolder
from tfcount.wording import quantity

_log = logging.getLogger(__name__)


def places(folders: Sequence[RecordFolder]) -> list[dict[int, int] | None]:
    """For each folder, maps the position of each question that all have to its position in the first folder.

    Where all the folders are one, it gives None for each.
    """
    distinct = {folder.path: folder for folder in folders}
    if len(distinct) == 1:
        return [None] * len(folders)
    find = functools.cache(Finder(folders[0].images()))
    positions = dict[Path, dict[object, int]]()
    for path, folder in distinct.items():
        seen, positions[path] = collections.Counter[object](), {}
        for position, question in enumerate(question_records.questions([folder])):
            seen[key := (find(question.image) or question.image, question.text, question.count)] += 1
            positions[path][key, seen[key]] = position
    first = positions[folders[0].path]
    if not (shared := set(first).intersection(*positions.values())):
        raise TfcountError(f"{' and '.join(map(str, distinct))} have no question in common, with its image and count.")
    for path, own in positions.items():
        if left_out := len(own) - len(shared):
            _log.warning("%s: left out %s that another --data lacks.", path, quantity(left_out, "question"))
    return [{positions[folder.path][key]: first[key] for key in shared} for folder in folders]
