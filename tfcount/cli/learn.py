"""Teach the counter your own objects, from 10 to 30 photographs with boxes, points or just counts.

Usage: tfcount learn --images=DIR (--annotations=FILE|DIR | --questions=FILE) --output=MODEL [--init_from=M]

It prints how well each subject was counted before and after, on photographs that it had not learned from. Answers
about other subjects stay as they were.

Example:
  tfcount learn --images=smears --questions=counts.csv --output=cells
  tfcount count new-smears/ "How many red blood cells?" --model=cells --output=counts.xlsx --draw=drawings
"""

import functools
import shlex
import sys

from absl import flags

import tfcount
from tfcount.cli import command, shared_flags
from tfcount.errors import UsageError
from tfcount.saving.model_folder import SHIPPED

FLAGS = flags.FlagValues()
_string = functools.partial(flags.DEFINE_string, flag_values=FLAGS)
_string("images", None, "The folder of photographs.")
shared_flags.define_boxes(FLAGS)
_string("questions", None, "Or a CSV, xlsx or JSON table with image, question and count, or points, or true_boxes.")
_string("output", None, "The model folder to write, for `count`, `export` and `demo`.")
_string("init_from", "counter", 'The model to start from. Default: "counter". It keeps what it has learned before.')
_string("split", None, "Use only the images that this file lists, or only the split with this name.")
_string("zoom", "auto", "auto (the default) chooses from the labels how closely to look, and N cuts N by N parts.")
shared_flags.define_precision(FLAGS, owner="starting model")
shared_flags.define_backbone_dir(FLAGS)


def main(arguments: command.Arguments) -> int:
    if arguments.positional:
        raise UsageError(f"unexpected {arguments.positional[0]!r}. Name the photographs with --images=DIR.")
    shared_flags.check_zoom(FLAGS.zoom)
    done = tfcount.learn(**command.values(FLAGS))
    print(*done.subjects, sep="\n")
    print("Each photograph was counted by a copy that had not learned from it. New ones may be harder.")
    if any(report.is_kept for report in done.subjects):
        folder = f"./{done.model}" if str(done.model) in SHIPPED else str(done.model)  # Or it would name that model.
        print(f"To count with it, add --model={shlex.quote(folder)}")
    else:
        print(f"{done.model} counts as {FLAGS.init_from} does.")
    return 0


COMMAND = command.Command("learn", __doc__, FLAGS, main, required=("images", "output"))

if __name__ == "__main__":
    COMMAND.run(sys.argv[1:])
