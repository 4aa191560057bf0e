"""Writes the queries of the commonest subjects into the package, and says how many other questions they cover.

    python tools/common_subjects.py MANY_QUESTIONS.jsonl OTHER_QUESTIONS.jsonl

Run it again after a change to the shipped counter's backbone or prompts.
"""

import collections
import json
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
import tensorflow as tf

import tfcount
from tfcount.backbones import common_subjects
from tfcount.formats.tables.table_file import read_rows
from tfcount.text import subject

NUMBER = 640


def subjects_in(path: str) -> list[str]:
    questions = [row.text("question") for row in read_rows(Path(path), ["question"])]
    return [text.decode() for text in subject.parse(tf.constant(questions))["subject"].numpy() if text]


def main(many: str, others: str) -> None:
    model = tfcount.load("counter").model
    by_frequency = [text for text, _ in collections.Counter(subjects_in(many)).most_common()]
    chosen = list(dict.fromkeys([*model.config.rival_classes, *by_frequency]))[:NUMBER]
    notes = {"made_with": common_subjects.made_with(model.config), "subjects": json.dumps(chosen)}
    queries = np.concatenate([model.encode_subjects(tf.constant(part)) for part in np.array_split(chosen, 10)])
    common_subjects.FILE.write_bytes(safetensors.numpy.save({"queries": queries}, notes))
    print(f"{NUMBER} subjects cover {np.isin(subjects_in(others), chosen).mean():.0%} of the questions in {others}.")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
