"""Teach the counter your own objects, from 10 to 30 photographs with boxes, points or just counts.

Usage: tfcount learn --images=DIR (--annotations=FILE|DIR | --questions=FILE) --output=MODEL [--init_from=M]

It prints how well each subject was counted before and after, on photographs that it had not learned from. Answers
about other subjects stay as they were.

Example:
  tfcount learn --images=smears --questions=counts.csv --output=cells
  tfcount count new-smears/ "How many red blood cells?" --model=cells --output=counts.xlsx --draw=drawings
"""

import shlex

import tfcount
from tfcount.cli import command
from tfcount.cli.verb_flags import VerbFlags
from tfcount.saving.model_folder import SHIPPED

FLAGS = VerbFlags()
FLAGS.text("images", "The folder of photographs.")
FLAGS.define_boxes()
FLAGS.text("questions", "Or a CSV, xlsx or JSON table with image, question and count, or points, or true_boxes.")
FLAGS.text("output", "The model folder to write, for `count`, `export` and `demo`.")
FLAGS.text("init_from", 'The model to start from. Default: "counter". It keeps what it has learned before.', "counter")
FLAGS.text("split")
FLAGS.text("zoom", "auto (the default) chooses the tiles from the labels, and N cuts N by N.", "auto")
FLAGS.define_backbone(owner="starting model")


def main(arguments: command.Arguments) -> None:
    done = tfcount.learn(**FLAGS.as_arguments())
    print(*done.subjects, sep="\n")
    print("Each photograph was counted by a copy that had not learned from it. New ones may be harder.")
    if any(report.is_kept for report in done.subjects):
        folder = f"./{done.model}" if str(done.model) in SHIPPED else str(done.model)  # Or it would name that model.
        print(f"To count with it, add --model={shlex.quote(folder)}")
    else:
        print(f"{done.model} counts as {FLAGS.init_from} does.")


COMMAND = command.Command(
    "learn", __doc__, FLAGS, main, ("images", "output"), "Name the photographs with --images=DIR."
)

if __name__ == "__main__":
    COMMAND.run()
