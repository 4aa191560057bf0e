"""Answer "how many ...?" about photographs, and draw what was counted.

Usage: tfcount count IMAGE|DIR QUESTION... [FLAGS]
       tfcount count --questions=FILE --images=DIR [FLAGS]

Example:
  tfcount count street.jpg "How many people are there?" "cars" --draw=drawings
"""

import contextlib
import functools
import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from absl import flags
from tqdm import tqdm

from tfcount import configuration, startup
from tfcount.cli import coco_results, command, output
from tfcount.errors import ImageError, QuestionError, TfcountError
from tfcount.formats.feature_files import FeatureFiles
from tfcount.formats.questions import Request, read_requests
from tfcount.images.decode import is_named_like_an_image, read_image
from tfcount.results import NO_STEPS, CountResult

if TYPE_CHECKING:
    from tfcount.inference import LoadedCounter
    from tfcount.saving.model_folder import ModelFolder

FLAGS = flags.FlagValues()
_string = functools.partial(flags.DEFINE_string, flag_values=FLAGS)
_string("model", "counter", 'A model folder, "counter" (the default), or "counter_fast".')
flags.DEFINE_integer("max_count", None, "Stop counting here. Default: the model's limit, 20.", 1, flag_values=FLAGS)
flags.DEFINE_bool("json", False, "Print one JSON object per line, with the boxes.", flag_values=FLAGS)
_string(
    "output", None, "Also write the answers to a .jsonl or .csv file, or the boxes to a .json file of COCO results."
)
coco_results.define_annotations(FLAGS)
_string("draw", None, "Draw the boxes to this image file (numbered, if there are several), or into this folder.")
flags.DEFINE_bool("steps", False, "With --draw, show each step of an IRLC's count.", flag_values=FLAGS)
_string("features", None, "The images' bottom-up TSV or .npz files, for a model that was trained on such files.")
_string("questions", None, "A CSV, xlsx or JSON table with an image and a question in each row.")
_string("images", None, "The folder that the images in --questions are in.")
command.define_backbone_dir(FLAGS)
command.define_import(FLAGS)

_COLUMNS = ("image", "question", "subject", "ignored", "count", "capped", "boxes", "scores", "error")

_log = logging.getLogger("tfcount")


def main(arguments: command.Arguments) -> int:
    if FLAGS.steps and not FLAGS.draw:
        raise command.UsageError("--steps needs --draw.")
    requests, folder = _requests(arguments.positional)
    table, draw, annotations = map(command.optional_path, (FLAGS.output, FLAGS.draw, FLAGS.annotations))
    inputs = [folder / request.image for request in requests]
    inputs += [command.path(name) for name in (FLAGS.questions, FLAGS.annotations) if name]
    names = [(Path(request.image).stem, request.question.lower()) for request in requests]
    drawings = output.drawing_paths(draw, names) if draw else []
    output.check_destinations([*filter(None, [table]), *drawings], inputs)
    read = functools.lru_cache(1)(lambda image: read_image(folder / image))
    if coco_results.are_wanted(table, annotations) and table:
        detections = coco_results.detections(requests, annotations, lambda image: read(image).shape[1::-1])
        writer = output.coco_writer(table, detections, "counted")
    else:
        writer = output.row_writer(table, _COLUMNS, "counted")

    failures, warned = 0, set()
    with contextlib.ExitStack() as stack:
        write_row = stack.enter_context(writer)
        bar = stack.enter_context(tqdm(total=len(requests), unit="question", delay=3, leave=False, disable=None))
        names_image = len({request.image for request in requests}) > 1
        for index, (request, answer) in enumerate(zip(requests, _answers(requests, read), strict=True)):
            row = _row(request, answer)
            write_row(row)
            if isinstance(answer, str):
                failures += 1
                _log.error("%s", answer)
            elif answer.ignored and request.question not in warned:
                warned.add(request.question)
                _log.warning('Ignored "%s": %s.', answer.ignored, _why_ignored(answer))
            if FLAGS.json or isinstance(answer, CountResult):
                text = f"{request.image}: {answer}" if names_image else str(answer)
                output.print_line(json.dumps(row) if FLAGS.json else text)
            if drawings and isinstance(answer, CountResult):
                output.save_drawing(answer.draw_steps() if FLAGS.steps else answer.draw(), drawings[index])
            bar.update(len(requests) > 1)
    return int(failures > 0)


def _why_ignored(answer: CountResult) -> str:
    if configuration.counts_proposals(config := _model_folder().config):
        return f"this model reads {config.max_words} words"
    return f"this counts every {answer.subject} in the picture"


def _row(request: Request, answer: CountResult | str) -> dict[str, Any]:
    if isinstance(answer, str):
        return {"image": request.image, "question": request.question, "error": answer}
    return {"image": request.image, **answer.to_dict()}


def _requests(positional: Sequence[str]) -> tuple[list[Request], Path]:
    """What to answer, and the folder that the images' names are relative to."""
    if FLAGS.questions or FLAGS.images:
        if positional or not (FLAGS.questions and FLAGS.images):
            raise command.UsageError("give either IMAGE QUESTION..., or both --questions and --images.")
        if not (folder := command.path(FLAGS.images)).is_dir():
            raise TfcountError(f"{folder}: no such folder of images.")
        return read_requests(command.path(FLAGS.questions)), folder
    if len(positional) < 2:
        raise command.UsageError('give an image and a question, such as: street.jpg "How many people are there?".')
    image, *questions = positional
    _check_questions(questions)
    images = output.images_in(image, command.optional_path(FLAGS.draw))
    return [Request(image, question) for image in images for question in questions], Path()


def _check_questions(questions: Sequence[str]) -> None:
    """Catches slips of the shell, which would otherwise be counted as subjects."""
    if [word.lower() for word in questions[:2]] in (["how", "many"], ["number", "of"], ["count", "the"]):
        raise command.UsageError(f'put the question in quotes: "{" ".join(questions)}".')
    for question in questions:
        if is_named_like_an_image(question) or (re.search(r"[./\\]", question) and os.path.exists(question)):
            raise command.UsageError(f"{question} is a file, not a question. Name one image or one folder first.")


def _answers(requests: Sequence[Request], read: Callable[[str], np.ndarray]) -> Iterator[CountResult | str]:
    """A result or an error message for each request. Nothing slow is loaded until an input turns out to need it."""
    counter: Callable[[], LoadedCounter] = functools.cache(_load_counter)
    files = _feature_files(command.path(FLAGS.features), requests) if FLAGS.features else None
    for request in requests:
        try:
            if request.error:
                raise QuestionError(request.error)
            pixels = read(request.image)
            _check_question(request.question)
            regions = _regions_in(files, request.image, counter().model.feature_width) if files else None
            yield counter().count(pixels, request.question, max_count=FLAGS.max_count, regions=regions)
        except (ImageError, QuestionError) as error:
            yield f"{request.where}: {error}" if request.where else str(error)


def _feature_files(path: Path, requests: Sequence[Request]) -> FeatureFiles:
    if (path / "manifest.json").exists():
        raise TfcountError(f"{path}: --features takes TSV or .npz files. `tfcount evaluate` reads a record folder.")
    files = FeatureFiles(path)
    files.check_distinct(Path(request.image).as_posix() for request in requests)
    return files


def _regions_in(files: FeatureFiles, image: str, width: int) -> dict[str, Any]:
    if files.width != width:
        raise TfcountError(f"{files.path}: its features have length {files.width}, and the model needs {width}.")
    regions = files(Path(image).as_posix())
    return {"features": regions.features, "boxes": regions.boxes}


def _check_question(question: str) -> None:
    startup.import_tensorflow()
    from tfcount.text import how_many, subject

    if not how_many.has_phrase(question) or not configuration.counts_proposals(_model_folder().config):
        subject.understand(question)


def _model_folder() -> "ModelFolder":
    from tfcount.saving.model_folder import ModelFolder

    return ModelFolder.open(FLAGS.model, configuration.COUNTING)


def _load_counter() -> "LoadedCounter":
    from tfcount.counting.by_question import count_layers, model, proposals
    from tfcount.inference import LoadedCounter

    folder = _model_folder()
    head, from_files = folder.config.get("head", "irlc"), folder.features.get("regions") == proposals.FILES
    if FLAGS.steps and head != "irlc":
        raise TfcountError(f"--steps: {NO_STEPS}")
    if FLAGS.features and not from_files:
        raise TfcountError(
            f"--features: {FLAGS.model} was not trained on feature files. It takes the photograph alone."
        )
    if from_files and not FLAGS.features and head not in count_layers.BLIND:
        raise TfcountError(f"{FLAGS.model}: {model.NEEDS_REGIONS} Name its file with --features.")
    return LoadedCounter(folder.load(command.optional_path(FLAGS.backbone_dir)), is_short_lived=True)


COMMAND = command.Command("count", __doc__, FLAGS, main)

if __name__ == "__main__":
    sys.exit(COMMAND.run(sys.argv[1:]))
