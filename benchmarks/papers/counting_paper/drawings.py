"""What SoftCount and IRLC count in some dev photographs, since a count can be right for the wrong objects."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import tfcount
from benchmarks.papers.counting_paper import design
from benchmarks.papers.counting_paper.jobs import Study
from tfcount.counting.data import question_records
from tfcount.records.record_folder import RecordFolder

DRAWN = ("softcount", "irlc", "softcount_on_subjects", "irlc_on_subjects")
QUESTIONS, WIDTH, HEIGHT = 6, 400, 300


def counted(study: Study, names: Sequence[str], images: Path, path: Path) -> None:
    """A column for each of `DRAWN` that was trained, and a row for each question. Those are drawn by lot."""
    questions = question_records.questions([RecordFolder.open(study.work / "proposals/dev")])
    chosen = [questions[index] for index in np.random.default_rng(0).permutation(len(questions))[:QUESTIONS]]
    if not (drawn := [name for name in DRAWN if name in names]):
        return
    sheet = Image.new("RGB", (WIDTH * len(drawn), HEIGHT * len(chosen)), "white")
    for column, name in enumerate(drawn):
        counter = tfcount.load(design.workdir(study.work, name, study.setting_of(name), 0))
        for row, question in enumerate(chosen):
            drawing = counter.count(images / question.image, question.text).draw()
            sheet.paste(ImageOps.contain(drawing, (WIDTH - 4, HEIGHT - 4)), (column * WIDTH, row * HEIGHT))
    sheet.save(path, quality=85)
