"""Answer "how many ...?" about photographs, and draw what was counted.

Usage: tfcount count IMAGE|DIR QUESTION... [FLAGS]
       tfcount count IMAGE|DIR [QUESTION] --example=X0,Y0,X1,Y1... [FLAGS]
       tfcount count --questions=FILE --images=DIR [FLAGS]

Example:
  tfcount count street.jpg "How many people are there?" "cars" --draw=drawings
  tfcount count trays --example=410,220,452,261 --examples_from=trays/1.jpg --output=counts.xlsx
"""

import contextlib
import dataclasses
import functools
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from tfcount import startup
from tfcount.cli import answer_loop, command, output
from tfcount.cli.answer_loop import Line
from tfcount.cli.verb_flags import VerbFlags
from tfcount.counting.config import CounterConfig, parse_zoom
from tfcount.drawing import drawing_files
from tfcount.errors import ImageError, QuestionError, TfcountError, UsageError
from tfcount.formats import coco_results, count_tables
from tfcount.formats.coco_dataset import CountedDataset
from tfcount.formats.feature_files import FeatureFiles
from tfcount.formats.guides import LIKE_THESE, Guides
from tfcount.formats.questions import Request, read_requests
from tfcount.images.decode import is_named_like_an_image
from tfcount.images.photograph import Photograph
from tfcount.images.read_ahead import ReadAhead
from tfcount.io import destinations, paths
from tfcount.results import NO_STEPS
from tfcount.saving import model_folder
from tfcount.saving.model_folder import ModelFolder

if TYPE_CHECKING:
    from tfcount.counting.inference import LoadedCounter

FLAGS = VerbFlags()
FLAGS.text("model", 'A model folder, or "counter", the shipped model and the default.', "counter")
FLAGS.texts("example", "A box around one thing to count: x0,y0,x1,y1, in pixels or in 0-1. Three do better than one.")
FLAGS.texts("counter_example", "A box around a thing that looks alike, and is not to be counted. Repeat it for more.")
FLAGS.text("examples_from", "The photograph that those boxes are in. Default: each one that is counted.")
FLAGS.text("zone", "Count only in this polygon, x,y,x,y,..., or between two corners of a rectangle.")
FLAGS.number("max_count", "Stop counting here. Default: the model's limit.", 1)
FLAGS.define_zoom()
FLAGS.switch("json", "Print one JSON object per line, with the boxes.")
FLAGS.text("output", "Also write an .xlsx, .csv or .jsonl table, COCO results (.json) or a COCO data set (.coco.json).")
FLAGS.text("annotations")
FLAGS.text("draw", "Draw the boxes to this image file (numbered, if there are several), or into this folder.")
FLAGS.switch("steps", "With --draw, show the count pick by pick.")
FLAGS.text("features", "The images' bottom-up TSV or .npz files, for a model that was trained on such files.")
FLAGS.text("questions", "A CSV, xlsx or JSON table with an image and a question in each row.")
FLAGS.text("images", "The folder that the images in --questions are in.")
FLAGS.define_backbone()
FLAGS.define_import()

_MANY = 10
_TRY_EXAMPLES = "it may not know these by that name. If they are there, put a box around one with --example."

_log = logging.getLogger("tfcount")


def main(arguments: command.Arguments) -> int:
    if FLAGS.steps and not FLAGS.draw:
        raise UsageError("--steps needs --draw.")
    requests, folder = _requests(arguments.positional, guides := _guides())
    _check_one_source(requests, guides)
    table, draw, annotations = map(paths.optional, (FLAGS.output, FLAGS.draw, FLAGS.annotations))
    inputs = [folder / request.image for request in requests]
    inputs += filter(None, (_source_path(request, folder) for request in requests))
    inputs += [paths.parse(name) for name in (FLAGS.questions, FLAGS.annotations) if name]
    names = [(Path(request.image).stem, request.question.lower()) for request in requests]
    drawing_paths = drawing_files.paths_for(draw, names) if draw else []
    destinations.check([*filter(None, [table]), *drawing_paths], inputs)
    ahead, model = ReadAhead(folder / request.image for request in requests), functools.cache(_model_folder)
    columns = count_tables.columns((name for request in requests for name in request.others), bool(draw))
    size_of, reads_lists = lambda image: ahead.read(folder / image).size, lambda: model().config.is_tiled
    if output.is_dataset(table) and table:
        if annotations:
            raise UsageError("--annotations gives the ids for COCO results. A .coco.json data set has its own.")
        named = Path(arguments.positional[0]) if arguments.positional else folder
        dataset = CountedDataset(folder, named if named.is_dir() else named.parent, size_of)
        writer = output.coco_writer(table, dataset, "counted")
    elif output.is_coco(table, annotations) and table:
        writer = output.coco_writer(table, coco_results.Boxes(requests, annotations, size_of, reads_lists), "counted")
    else:
        writer = output.row_writer(table, columns, "counted")
    lines = (
        dataclasses.replace(line, carried=columns.carry(request.others))
        for request, line in zip(requests, _answers(requests, folder, ahead, model), strict=True)
    )
    return answer_loop.run(lines, len(requests), "question", writer, drawing_paths, FLAGS.json, bool(table or draw))


def _requests(positional: Sequence[str], guides: Guides) -> tuple[list[Request], Path]:
    """What to answer, and the folder that the images' names are relative to."""
    if FLAGS.questions or FLAGS.images:
        if positional or not (FLAGS.questions and FLAGS.images):
            raise UsageError("give either IMAGE QUESTION..., or both --questions and --images.")
        if not (folder := paths.parse(FLAGS.images)).is_dir():
            raise TfcountError(f"{folder}: no such folder of images.")
        return read_requests(paths.parse(FLAGS.questions), guides), folder
    if len(positional) < (1 if guides.examples else 2):
        raise UsageError('give an image and a question, such as: street.jpg "How many people are there?".')
    image, *questions = positional
    _check_questions(questions)
    images = drawing_files.images_in(image, paths.optional(FLAGS.draw))
    return [Request(image, own, guides=guides) for image in images for own in questions or [LIKE_THESE]], Path()


def _guides() -> Guides:
    source = paths.optional(FLAGS.examples_from)
    try:
        guides = Guides.of(";".join(FLAGS.example), ";".join(FLAGS.counter_example), source, FLAGS.zone)
        if not FLAGS.questions:  # Its rows may have the boxes.
            guides.check()
    except QuestionError as error:
        raise UsageError(str(error)) from error
    return guides


def _check_one_source(requests: Sequence[Request], flags: Guides) -> None:
    """The same box in another photograph would be around something else."""
    boxes = (flags.examples, flags.counter_examples, None)
    images = {own.image for own in requests if dataclasses.astuple(own.guides)[:3] == boxes} if any(boxes) else set()
    if len(images) > 1:
        raise UsageError("say which photograph the examples are in, with --examples_from.")


def _check_questions(questions: Sequence[str]) -> None:
    """Catches slips of the shell, which would otherwise be counted as subjects."""
    if [word.lower() for word in questions[:2]] in (["how", "many"], ["number", "of"], ["count", "the"]):
        raise UsageError(f'put the question in quotes: "{" ".join(questions)}".')
    for question in questions:
        if is_named_like_an_image(question) or (re.search(r"[./\\]", question) and os.path.exists(question)):
            raise UsageError(f"{question} is a file, not a question. Name one image or one folder first.")


def _answers(
    requests: Sequence[Request], images: Path, ahead: ReadAhead, folder: Callable[[], ModelFolder[CounterConfig]]
) -> Iterator[Line]:
    """Nothing slow is loaded until an input turns out to need it."""
    counter = functools.cache(lambda: _load_counter(folder(), ahead))
    files = _feature_files(paths.parse(FLAGS.features), requests) if FLAGS.features else None
    read_source = functools.lru_cache(1)(Photograph.read)
    names_image, has_hinted = len({request.image for request in requests}) > 1, False
    for request in requests:
        try:
            if request.error:
                raise QuestionError(request.error)
            photograph = ahead.read(images / request.image)
            guides = vars(request.guides) | {"examples_from": _checked_source(request, photograph, images, read_source)}
            _check_question(request.question, folder)
            regions = _regions_in(files, request.image, counter().model.feature_width) if files else None
            options = {"max_count": FLAGS.max_count, "regions": regions, "zoom": FLAGS.zoom}
            with _tiles_bar(request.image) as on_progress:
                result = counter().count(photograph, request.question, **options, **guides, on_progress=on_progress)
        except (ImageError, QuestionError) as error:
            message = f"{request.where}: {error}" if request.where else str(error)
            yield Line({"image": request.image, "question": request.question, "error": message})
            continue
        if not (result.count or has_hinted) and (result.high or 0) > _MANY and folder().arguments.get("matcher"):
            has_hinted = True
            _log.warning("%s: %s", request.image, _TRY_EXAMPLES)
        text = f"{request.image}: {result}" if names_image else str(result)
        draw = result.draw_steps if FLAGS.steps else result.draw
        yield Line({"image": request.image, **result.to_dict()}, text, draw)


def _source_path(request: Request, images: Path) -> Path | None:
    """A table's names are relative to its images, and the flag's to the working folder."""
    source = request.guides.examples_from
    return images / source if isinstance(source, str) else source


def _checked_source(request: Request, photograph: Photograph, images: Path, read: Callable[[Path], Photograph]) -> Any:
    """Returns the examples' photograph, if they have their own. A bad box is refused before any model is loaded."""
    source = read(path) if (path := _source_path(request, images)) else None
    request.guides.zone_in(photograph.size, request.image)
    request.guides.boxes_in((source or photograph).size, str(path or request.image))
    return source


@contextlib.contextmanager
def _tiles_bar(image: str) -> Iterator[Callable[[int, int], None]]:
    """Shows a bar from the first tile on, so that an everyday photograph has none."""
    with contextlib.ExitStack() as stack:
        bar = functools.cache(
            lambda: stack.enter_context(tqdm(desc=Path(image).name, unit="tile", leave=False, disable=None))
        )

        def show(done: int, total: int) -> None:
            bar().total, bar().n = total, done
            bar().refresh()

        yield show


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


def _check_question(question: str, folder: Callable[[], ModelFolder[CounterConfig]]) -> None:
    """Refuses a question that the model would, before its backbone is loaded."""
    model_folder.preload_backbone(FLAGS.model, paths.optional(FLAGS.backbone_dir))
    startup.import_tensorflow()
    from tfcount import graphs
    from tfcount.counting import readers

    if startup.owns_tensorflow:
        graphs.trace_late()
    readers.understand(folder().config, question)


def _model_folder() -> ModelFolder[CounterConfig]:
    return ModelFolder.open(FLAGS.model, CounterConfig)


def _load_counter(folder: ModelFolder[CounterConfig], ahead: ReadAhead) -> "LoadedCounter":
    from tfcount.counting.counter import NEEDS_REGIONS, Counter
    from tfcount.counting.data.region_sources import FILES
    from tfcount.counting.inference import LoadedCounter

    from_files = folder.features.get("regions") == FILES
    parse_zoom(FLAGS.zoom, folder.config)
    if FLAGS.steps and not folder.config.counts_in_steps:
        raise TfcountError(f"--steps: {NO_STEPS}")
    if FLAGS.features and not from_files:
        raise TfcountError(f"--features: {FLAGS.model} was not trained on feature files, and takes only photographs.")
    if from_files and not FLAGS.features and not folder.config.is_blind:
        raise TfcountError(f"{FLAGS.model}: {NEEDS_REGIONS} Name its file with --features.")
    model = folder.load(Counter, paths.optional(FLAGS.backbone_dir))
    return LoadedCounter(model, is_short_lived=True, precision=FLAGS.precision, ahead=ahead)


COMMAND = command.Command("count", __doc__, FLAGS, main)

if __name__ == "__main__":
    COMMAND.run()
