"""Scores models on records, or anybody's predictions against references."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfcount import startup
from tfcount.captioning.config import check_search
from tfcount.captioning.evaluation import caption_files
from tfcount.configuration.kinds import DEFAULT_NAMES
from tfcount.configuration.schema import COUNTING, check_precision
from tfcount.counting.config import parse_zoom
from tfcount.counting.evaluation import vqa_files
from tfcount.errors import TfcountError, UsageError
from tfcount.formats import vqa_results
from tfcount.io import destinations, paths
from tfcount.types import PathLike

if TYPE_CHECKING:
    from tfcount.records.record_folder import RecordFolder

_GROUNDING_NEEDS = "grounding quality needs both --annotations and --word_vectors."


def evaluate(
    model: PathLike | Sequence[PathLike] = (),
    *,
    data: PathLike | Sequence[PathLike],
    write_predictions: PathLike | None = None,
    report: PathLike | None = None,
    images: PathLike | None = None,
    annotations: PathLike | None = None,
    word_vectors: PathLike | None = None,
    train: PathLike | Sequence[PathLike] = (),
    ensemble: Sequence[PathLike] = (),
    beam: int | None = None,
    length_penalty: float | None = None,
    backbone_dir: PathLike | None = None,
    zoom: str | int = "auto",
    precision: str | None = None,
    on_scores: Callable[[dict[str, Any]], object] = lambda scores: None,
) -> list[dict[str, Any]]:
    """Returns each model's scores, with the keys that `tfcount evaluate --json` prints.

    The arguments that are not listed here are the flags of `tfcount evaluate`.

    Args:
        model: One or more model folders or shipped models. Defaults to the shipped model for the records' task.
        data: The record folder to score on, or one for each model, with the same questions or images. One
            model is scored on each of several.
        on_scores: Is given each model's scores as soon as they are known.

    Raises:
        TfcountError: An input cannot be used, or does not suit a model.
    """
    models = [str(name) for name in paths.one_or_more(model)]
    predictions, page = paths.local(write_predictions, "write_predictions"), paths.local(report, "report")
    if not (folders := paths.one_or_more(data)):
        raise UsageError("give --data.")
    if is_each := len(models) <= 1 < len(folders):
        if predictions or page:
            raise UsageError("--write_predictions and --report take one --data for each --model.")
    elif len(folders) not in (1, len(models)):
        raise UsageError(f"--data is given {len(folders)} times. With several models, give it once, or once for each.")
    check_search(beam, length_penalty)
    check_precision(precision)
    if predictions and len(models) > 1:
        raise UsageError("--write_predictions takes the answers of one --model.")
    if page and (page.suffix.lower() not in (".html", ".htm") or page == predictions):
        raise UsageError(f"--report must be a file of its own that ends in .html, not {page.name!r}.")
    if word_vectors and not annotations:
        raise UsageError(_GROUNDING_NEEDS)
    labels = [paths.parse(file) for file in (annotations, word_vectors) if file]
    inputs = [
        *(paths.parse(folder) / "manifest.json" for folder in folders),
        *(paths.parse(name) / "model.json" for name in models),
        *labels,
    ]
    destinations.check([*filter(None, (predictions, page))], [file for file in inputs if not paths.is_url(file)])
    startup.import_tensorflow()
    from tfcount.captioning.evaluation import evaluator
    from tfcount.records.record_folder import RecordFolder

    records, files = RecordFolder.open(folders[0]), paths.local(backbone_dir, "backbone_dir")
    models = models or [DEFAULT_NAMES[records.manifest["task"]]]
    own = [records, *(RecordFolder.open(folder, records.manifest["task"]) for folder in folders[1:])]
    runs = [[one] for one in own] if is_each else [own * len(models) if len(own) == 1 else own]
    of_counters = {"report": report, "word_vectors": word_vectors, "train": train, "images": images}
    if records.manifest["task"] == COUNTING:
        _refuse("captioners", records, {"ensemble": ensemble, "beam": beam, "length_penalty": length_penalty})
        if annotations and not word_vectors:
            raise UsageError(_GROUNDING_NEEDS)
        training = [RecordFolder.open(path, COUNTING) for path in paths.one_or_more(train)]
        photographs = paths.optional(images)
        options = (training, labels, predictions, page, photographs, files, zoom, precision)
        each = (scores for run in runs for scores in _score_counters(models, run, *options))
    else:
        _refuse("counters", records, of_counters | {"zoom": parse_zoom(zoom) or None})
        members, boxes = list(map(str, ensemble)), paths.optional(annotations)
        search = (members, beam, length_penalty, predictions, files, boxes, precision)
        each = (scores for run in runs for scores in evaluator.evaluate(models, run, *search))
    found = []
    for scores in each:
        on_scores(scores)
        found.append(scores)
    return found


def score_predictions(
    predictions: PathLike, references: PathLike, annotations: PathLike | None = None
) -> dict[str, Any]:
    """Scores any model's counts or captions, and returns the keys that `tfcount evaluate --json` prints.

    Args:
        predictions: A VQA or COCO result file, or the `--output` of `tfcount count` or `tfcount caption`.
        references: VQA's annotations, counting records, or a file of questions or of captions.
        annotations: Labelled boxes, for the CHAIR of captions.

    Raises:
        TfcountError: A file cannot be read, or a prediction has no reference.
    """
    predicted, true = paths.parse(predictions), paths.parse(references)
    if not vqa_results.holds_answers(predicted):
        return caption_files.score(predicted, true, paths.optional(annotations))
    if annotations:
        raise UsageError("--annotations does not go with --predictions of counts.")
    if not true.is_dir():
        return vqa_files.score(predicted, true)
    startup.import_tensorflow()
    from tfcount.counting.data import question_records
    from tfcount.records.record_folder import RecordFolder

    return vqa_files.score(predicted, true, question_records.questions([RecordFolder.open(true, COUNTING)]))


def _score_counters(
    models: Sequence[str],
    data: Sequence["RecordFolder"],
    training: Sequence["RecordFolder"],
    grounding_files: Sequence[Path],
    predictions: Path | None,
    page: Path | None,
    images: Path | None,
    backbone_dir: Path | None,
    zoom: str | int,
    precision: str | None,
) -> Iterator[dict[str, Any]]:
    from tfcount.counting.data import question_records
    from tfcount.counting.evaluation import evaluator
    from tfcount.counting.evaluation.probe import Probe

    if images and not images.is_dir():
        raise TfcountError(f"{images}: no such folder of images.")
    if predictions:
        vqa_results.check_ids(question_records.questions(data), data[0].path)
    names = {image for records in data for image in records.images()}
    photographs = images or next((paths.parse(records.photographs) for records in data if records.photographs), None)
    found = photographs if photographs and photographs.is_dir() else None
    probe = Probe(grounding_files[0], grounding_files[1], names, found) if grounding_files else None
    evaluations, trained_on = [], question_records.subjects(training)
    for evaluation in evaluator.evaluate(models, data, backbone_dir, probe, trained_on, images, zoom, precision):
        if predictions:
            answers = ((row.question, row.answer.count if row.answer else None) for row in evaluation.answered)
            vqa_results.write(predictions, answers)
        evaluations += [evaluation] if page else []
        yield evaluation.scores
    if page:
        from tfcount.counting.evaluation.report.page import write

        write(page, evaluations, photographs, is_howmany_qa=data[0].manifest.get("source") == "howmany_qa")


def _refuse(owners: str, records: "RecordFolder", arguments: dict[str, Any]) -> None:
    if given := [name for name, value in arguments.items() if value not in (None, (), [])]:
        task = records.manifest["task"]
        raise UsageError(f"--{given[0]} is for {owners}, and {records.path} holds records for {task}.")
