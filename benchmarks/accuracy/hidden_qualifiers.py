"""Shows whether a counter reads qualifiers: it answers each qualified question as it is, and with its noun alone.

    python -m benchmarks.accuracy.hidden_qualifiers RECORDS [MODEL]

Both answers are from the one view that a record holds.
"""

import sys

import numpy as np

import tfcount
from tfcount.counting.data import question_records
from tfcount.counting.stages import Stages
from tfcount.measures import statistics
from tfcount.records.record_folder import RecordFolder
from tfcount.text import whole_question


def main(data: str, model: str = "counter") -> None:
    stages, rows = Stages.of(tfcount.load(model).model), []
    for record in question_records.read(RecordFolder.open(data)):
        readings = whole_question.parse_all([question.text for question in record.questions])["reading"]
        for question, reading in zip(record.questions, readings, strict=True):
            _, noun, colours, place, _, condition, *_ = (reading + "|" * 7).split("|")
            if (colours or place or condition) and not whole_question.parse_all([f"How many {noun}?"])["error"][0]:
                described = stages.describe(record.regions.features)
                counts = (stages.answer(described, text).count for text in (question.text, f"How many {noun}?"))
                rows.append((question, *(100 * (count == question.count) for count in counts)))
    kinds = whole_question.kinds_of_qualifier([question.text for question, *_ in rows])
    print("| Qualifier | Questions | Read | Hidden | Gain, with its 95% interval |\n|---|---|---|---|---|")
    for name, has_it in {**kinds, "any": [True] * len(rows)}.items():
        if len(own := [row for row, has in zip(rows, has_it, strict=True) if has]) > 1:
            questions, read, hidden = zip(*own, strict=True)
            gain = statistics.paired_difference(read, hidden, [question.image for question in questions])
            within = "{:+.1f} to {:+.1f}".format(*gain["interval"]) if gain["interval"] else "-"
            accuracies = f"{np.mean(read):.1f}% | {np.mean(hidden):.1f}%"
            print(f"| {name} | {len(own)} | {accuracies} | {gain['mean']:+.1f} ({within}) |")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
