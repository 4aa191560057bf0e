"""Score models on records, or score anybody's answers or captions against references.

Usage: tfcount evaluate [--model=M...] --data=DIR [FLAGS]
       tfcount evaluate --predictions=FILE --references=FILE [--json]

Example:
  tfcount evaluate --model=counter --model=runs/mine/model --data=records/dev
"""

import functools
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from tfcount import configuration, startup
from tfcount.captioning.evaluation import caption_files
from tfcount.cli import command, output, score_tables
from tfcount.counting.evaluation import vqa_files
from tfcount.errors import TfcountError
from tfcount.formats import vqa_results
from tfcount.formats.examples import Question
from tfcount.io import paths

if TYPE_CHECKING:
    from tfcount.records.record_folder import RecordFolder

FLAGS = flags.FlagValues()
_string = functools.partial(flags.DEFINE_string, flag_values=FLAGS)
flags.DEFINE_multi_string(
    "model", [], "A model folder or a shipped model. Repeat it for more. Default: the shipped one.", flag_values=FLAGS
)
_string("data", None, "The record folder to score on.")
flags.DEFINE_bool("json", False, "Print one JSON object per model.", flag_values=FLAGS)
command.define_search(FLAGS)
_string("report", None, "Also write one HTML page that compares the counters, with plots and their worst errors.")
_string("images", None, "The photographs for that page. Default: the folder that the records were made from.")
_string("annotations", None, "A COCO instances file, to measure the counters' grounding quality against.")
_string("word_vectors", None, "The GloVe file that grounding quality compares categories with.")
flags.DEFINE_multi_string(
    "train", [], "Training records, for the scores by subject frequency. Default: the model's own.", flag_values=FLAGS
)
_string("write_predictions", None, "Also write the answers to this VQA result file, or the captions to a COCO one.")
_string("predictions", None, "A VQA or COCO result file to score, or what `tfcount caption --output` writes.")
_string("references", None, "VQA's annotations, counting records, or a file of questions or of captions.")
command.define_backbone_dir(FLAGS)
command.define_import(FLAGS)

_FOR_CAPTIONERS = ("ensemble", "beam", "length_penalty")
_FOR_COUNTERS = ("report", "images", "annotations", "word_vectors", "train")


def main(arguments: command.Arguments) -> int:
    if arguments.positional:
        raise command.UsageError(f"unexpected {arguments.positional[0]!r}. Repeat --model for each model.")
    for scores in _score_files() if FLAGS.predictions or FLAGS.references else _score_models():
        print(json.dumps(scores) if FLAGS.json else score_tables.as_text(scores), flush=True)
    return 0


def _score_files() -> Iterable[dict[str, Any]]:
    if not (FLAGS.predictions and FLAGS.references):
        raise command.UsageError("give both --predictions and --references.")
    _refuse(("model", "data", "write_predictions", *_FOR_CAPTIONERS, *_FOR_COUNTERS), "does not go with --predictions")
    predictions, references = command.path(FLAGS.predictions), command.path(FLAGS.references)
    if not vqa_results.holds_answers(predictions):
        return [caption_files.score(predictions, references)]
    if not references.is_dir():
        return [vqa_files.score(predictions, references)]
    startup.import_tensorflow()
    from tfcount.records.record_folder import RecordFolder

    return [vqa_files.score(predictions, references, _questions(RecordFolder.open(references, configuration.COUNTING)))]


def _questions(records: "RecordFolder") -> list[Question]:
    from tfcount.counting import question_records

    return [question for record in question_records.read(records) for question in record.questions]


def _score_models() -> Iterable[dict[str, Any]]:
    if not FLAGS.data:
        raise command.UsageError("give --data, or --predictions and --references.")
    predictions, page = command.optional_path(FLAGS.write_predictions), command.optional_path(FLAGS.report)
    if predictions and len(FLAGS.model) > 1:
        raise command.UsageError("--write_predictions takes the answers of one --model.")
    if page and (page.suffix.lower() not in (".html", ".htm") or page == predictions):
        raise command.UsageError(f"--report must be a file of its own that ends in .html, not {page.name!r}.")
    if bool(FLAGS.annotations) != bool(FLAGS.word_vectors):
        raise command.UsageError("grounding quality needs both --annotations and --word_vectors.")
    if FLAGS.images and not page:
        raise command.UsageError("--images is for the gallery of --report.")
    inputs = [command.path(FLAGS.data) / "manifest.json", *(command.path(m) / "model.json" for m in FLAGS.model)]
    inputs += [command.path(name) for name in (FLAGS.annotations, FLAGS.word_vectors) if name]
    output.check_destinations([*filter(None, (predictions, page))], [file for file in inputs if not paths.is_url(file)])
    startup.import_tensorflow()
    from tfcount.captioning.evaluation import evaluator as captioning
    from tfcount.records.record_folder import RecordFolder

    records, backbone_dir = RecordFolder.open(command.path(FLAGS.data)), command.optional_path(FLAGS.backbone_dir)
    models = FLAGS.model or [configuration.DEFAULTS[records.manifest["task"]]]
    if records.manifest["task"] == configuration.COUNTING:
        _refuse(_FOR_CAPTIONERS, f"is for captioners, and {FLAGS.data} holds records for counting")
        return _score_counters(models, records, predictions, page)
    _refuse(_FOR_COUNTERS, f"is for counters, and {FLAGS.data} holds records for captioning")
    return captioning.evaluate(
        models, records, FLAGS.ensemble, FLAGS.beam, FLAGS.length_penalty, predictions, backbone_dir
    )


def _score_counters(
    models: Sequence[str], records: "RecordFolder", predictions: Path | None, page: Path | None
) -> Iterator[dict[str, Any]]:
    from tfcount.counting import question_records
    from tfcount.counting.evaluation import evaluator
    from tfcount.counting.evaluation import probe as grounding
    from tfcount.records.record_folder import RecordFolder

    if (images := command.optional_path(FLAGS.images)) and not images.is_dir():
        raise TfcountError(f"{images}: no such folder of images.")
    if predictions:
        vqa_results.check_ids(_questions(records), records.path)
    training = [RecordFolder.open(command.path(path), configuration.COUNTING) for path in FLAGS.train]
    trained_on = question_records.subjects(training)
    probe, evaluations = None, []
    if FLAGS.annotations:
        probe = grounding.Probe(command.path(FLAGS.annotations), command.path(FLAGS.word_vectors), records.images())
    for evaluation in evaluator.evaluate(models, records, command.optional_path(FLAGS.backbone_dir), probe, trained_on):
        if predictions:
            answers = ((row.question, row.answer.count if row.answer else None) for row in evaluation.answered)
            vqa_results.write(predictions, answers)
        evaluations += [evaluation] if page else []
        yield evaluation.scores
    if page:
        from tfcount.counting.report import page as report

        report.write(page, evaluations, images or command.optional_path(records.manifest.get("photographs")))


def _refuse(names: Iterable[str], cause: str) -> None:
    for name in names:
        if FLAGS[name].present:
            raise command.UsageError(f"--{name} {cause}.")


COMMAND = command.Command("evaluate", __doc__, FLAGS, main)

if __name__ == "__main__":
    sys.exit(COMMAND.run(sys.argv[1:]))
