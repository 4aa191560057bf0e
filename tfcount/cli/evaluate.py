"""Score models on records, or score anybody's captions against references.

Usage: tfcount evaluate [--model=M...] --data=DIR [FLAGS]
       tfcount evaluate --predictions=FILE --references=FILE [--json]

Example:
  tfcount evaluate --model=counter --model=runs/mine/model --data=records/dev
"""

import functools
import json
import sys
from collections.abc import Iterable
from typing import Any

from absl import flags

from tfcount import configuration
from tfcount.cli import command, output, quiet, score_tables
from tfcount.evaluation import result_files

FLAGS = flags.FlagValues()
_string = functools.partial(flags.DEFINE_string, flag_values=FLAGS)
flags.DEFINE_multi_string(
    "model", [], "A model folder or a shipped model. Repeat it for more. Default: the shipped one.", flag_values=FLAGS
)
_string("data", None, "The record folder to score on.")
flags.DEFINE_bool("json", False, "Print one JSON object per model.", flag_values=FLAGS)
command.define_search(FLAGS)
_string("write_predictions", None, "Also write a captioner's captions to this COCO result file.")
_string("predictions", None, "Captions to score: a COCO result file, or what `tfcount caption --output` writes.")
_string("references", None, "People's captions of those images, in any file that `tfcount prepare captions` reads.")
command.define_backbone_dir(FLAGS)

_FOR_CAPTIONERS = ("ensemble", "beam", "length_penalty", "write_predictions")


def main(arguments: command.Arguments) -> int:
    if arguments.positional:
        raise command.UsageError(f"unexpected {arguments.positional[0]!r}. Repeat --model for each model.")
    for scores in _score_files() if FLAGS.predictions or FLAGS.references else _score_models():
        print(json.dumps(scores) if FLAGS.json else score_tables.as_text(scores), flush=True)
    return 0


def _score_files() -> Iterable[dict[str, Any]]:
    if not (FLAGS.predictions and FLAGS.references):
        raise command.UsageError("give both --predictions and --references.")
    _refuse(("model", "data", *_FOR_CAPTIONERS), "does not go with --predictions")
    return [result_files.score(command.path(FLAGS.predictions), command.path(FLAGS.references))]


def _score_models() -> Iterable[dict[str, Any]]:
    if not FLAGS.data:
        raise command.UsageError("give --data, or --predictions and --references.")
    if predictions := command.optional_path(FLAGS.write_predictions):
        if len(FLAGS.model) > 1:
            raise command.UsageError("--write_predictions takes the captions of one --model.")
        output.check_destinations([predictions], [command.path(FLAGS.data) / "manifest.json"])
    quiet.import_tensorflow()
    from tfcount.data.records import RecordFolder
    from tfcount.evaluation import captioning, counting

    records, backbone_dir = RecordFolder.open(command.path(FLAGS.data)), command.optional_path(FLAGS.backbone_dir)
    models = FLAGS.model or [configuration.DEFAULTS[records.manifest["task"]]]
    if records.manifest["task"] == configuration.COUNTING:
        _refuse(_FOR_CAPTIONERS, f"is for captioners, and {FLAGS.data} holds records for counting")
        return counting.evaluate(models, records, backbone_dir)
    return captioning.evaluate(
        models, records, FLAGS.ensemble, FLAGS.beam, FLAGS.length_penalty, predictions, backbone_dir
    )


def _refuse(names: Iterable[str], cause: str) -> None:
    for name in names:
        if FLAGS[name].present:
            raise command.UsageError(f"--{name} {cause}.")


COMMAND = command.Command("evaluate", __doc__, FLAGS, main)

if __name__ == "__main__":
    sys.exit(COMMAND.run(sys.argv[1:]))
