"""Score models on records, or score anybody's answers or captions against references.

Usage: tfcount evaluate [--model=M...] --data=DIR... [FLAGS]
       tfcount evaluate --predictions=FILE --references=FILE [--annotations=FILE] [--json]

Example:
  tfcount evaluate --model=counter --model=runs/mine/model --data=records/dev
  tfcount evaluate --model=counter --data=records/patches --model=runs/softcount --data=records/proposals
"""

import json
from typing import Any

import tfcount
from tfcount.cli import command, score_tables
from tfcount.cli.verb_flags import VerbFlags
from tfcount.errors import UsageError

FLAGS = VerbFlags()
FLAGS.texts("model", "A model folder or a shipped model. Repeat it for more. Default: the shipped one.")
FLAGS.texts("data", "The record folder to score on. Give one model several, or several models one each.")
FLAGS.switch("json", "Print one JSON object per model.")
FLAGS.define_search()
FLAGS.text("report", "Also write one HTML page that compares the counters, with plots and their worst errors.")
FLAGS.text("images", "The photographs, for that page and for tiles. Default: those of the records.")
FLAGS.define_zoom()
FLAGS.text("annotations", "COCO, YOLO or Pascal VOC boxes, for captions' CHAIR or counters' grounding quality.")
FLAGS.text("word_vectors", "The GloVe file that grounding quality compares categories with.")
FLAGS.texts("train", "Training records, for the scores by subject frequency. Default: the model's own.")
FLAGS.text("write_predictions", "Also write the answers to this VQA result file, or the captions to a COCO one.")
FLAGS.text("predictions", "A VQA or COCO result file to score, or the --output of `count` or `caption`.")
FLAGS.text("references", "VQA's annotations, counting records, or a file of questions or of captions.")
FLAGS.define_backbone()
FLAGS.define_import()

_FOR_BOTH = ("annotations", "backbone_dir")


def main(arguments: command.Arguments) -> None:
    options = FLAGS.as_arguments(without="json predictions references")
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


def _print(scores: dict[str, Any]) -> None:
    print(json.dumps(scores) if FLAGS.json else score_tables.as_text(scores), flush=True)


COMMAND = command.Command("evaluate", __doc__, FLAGS, main, (), "Repeat --model for each model.")

if __name__ == "__main__":
    COMMAND.run()
