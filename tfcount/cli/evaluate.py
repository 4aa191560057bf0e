"""Score models on records, or score anybody's answers or captions against references.

Usage: tfcount evaluate [--model=M...] --data=DIR... [FLAGS]
       tfcount evaluate --predictions=FILE --references=FILE [--annotations=FILE] [--json]

Example:
  tfcount evaluate --model=counter --model=runs/mine/model --data=records/dev
  tfcount evaluate --model=counter --data=records/patches --model=runs/softcount --data=records/proposals
"""

import functools
import json
import sys
from typing import Any

from absl import flags

import tfcount
from tfcount.cli import command, score_tables, shared_flags
from tfcount.errors import UsageError

FLAGS = flags.FlagValues()
_string = functools.partial(flags.DEFINE_string, flag_values=FLAGS)
flags.DEFINE_multi_string(
    "model", [], "A model folder or a shipped model. Repeat it for more. Default: the shipped one.", flag_values=FLAGS
)
flags.DEFINE_multi_string(
    "data", [], "The record folder to score on. For models on different features, one for each.", flag_values=FLAGS
)
flags.DEFINE_bool("json", False, "Print one JSON object per model.", flag_values=FLAGS)
shared_flags.define_search(FLAGS)
_string("report", None, "Also write one HTML page that compares the counters, with plots and their worst errors.")
_string("images", None, "The photographs, for that page and for closer views. Default: those of the records.")
shared_flags.define_zoom(FLAGS)
_string("annotations", None, "COCO, YOLO or Pascal VOC boxes, for captions' CHAIR or counters' grounding quality.")
_string("word_vectors", None, "The GloVe file that grounding quality compares categories with.")
flags.DEFINE_multi_string(
    "train", [], "Training records, for the scores by subject frequency. Default: the model's own.", flag_values=FLAGS
)
_string("write_predictions", None, "Also write the answers to this VQA result file, or the captions to a COCO one.")
_string("predictions", None, "A VQA or COCO result file to score, or the --output of `count` or `caption`.")
_string("references", None, "VQA's annotations, counting records, or a file of questions or of captions.")
shared_flags.define_precision(FLAGS)
shared_flags.define_backbone_dir(FLAGS)
shared_flags.define_import(FLAGS)

_FOR_BOTH = ("annotations", "backbone_dir")


def main(arguments: command.Arguments) -> int:
    if arguments.positional:
        raise UsageError(f"unexpected {arguments.positional[0]!r}. Repeat --model for each model.")
    shared_flags.check_zoom(FLAGS.zoom)
    options = command.values(FLAGS, without="json predictions references")
    if not (FLAGS.predictions or FLAGS.references):
        if not FLAGS.data:
            raise UsageError("give --data, or --predictions and --references.")
        tfcount.evaluate(**options, on_scores=_print)
    elif not (FLAGS.predictions and FLAGS.references):
        raise UsageError("give both --predictions and --references.")
    elif misplaced := [name for name in options if FLAGS[name].present and name not in _FOR_BOTH]:
        raise UsageError(f"--{misplaced[0]} does not go with --predictions.")
    else:
        _print(tfcount.score_predictions(FLAGS.predictions, FLAGS.references, FLAGS.annotations))
    return 0


def _print(scores: dict[str, Any]) -> None:
    print(json.dumps(scores) if FLAGS.json else score_tables.as_text(scores), flush=True)


COMMAND = command.Command("evaluate", __doc__, FLAGS, main)

if __name__ == "__main__":
    COMMAND.run(sys.argv[1:])
