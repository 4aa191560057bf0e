"""Describe photographs, and draw where each word came from.

Usage: tfcount caption IMAGE|DIR... [FLAGS]

Example:
  tfcount caption beach.jpg --draw=out.png
"""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tfcount.captioning.config import CaptionerConfig
from tfcount.cli import answer_loop, command, output
from tfcount.cli.answer_loop import Line
from tfcount.cli.verb_flags import VerbFlags
from tfcount.drawing import drawing_files
from tfcount.errors import ImageError, UsageError
from tfcount.formats.coco_results import Captions
from tfcount.formats.proposal_files import ProposalFile
from tfcount.formats.tables.columns import Columns
from tfcount.images.read_ahead import ReadAhead
from tfcount.io import destinations, paths
from tfcount.results import CheckedCaption
from tfcount.saving import model_folder
from tfcount.saving.model_folder import ModelFolder

if TYPE_CHECKING:
    from tfcount.captioning.inference import LoadedCaptioner

FLAGS = VerbFlags()
FLAGS.text("model", 'A model folder, or "captioner", the shipped model and the default.', "captioner")
FLAGS.define_search()
FLAGS.switch("check", "Have the counter check the things that a caption names, and their numbers.")
FLAGS.switch("json", "Print one JSON object per line, with each word's box.")
FLAGS.text("output", "Also write the captions to an .xlsx, .csv or .jsonl file, or COCO results to a .json file.")
FLAGS.text("annotations")
FLAGS.text("draw", "Draw each word's region to this image file (numbered, if there are several), or into this folder.")
FLAGS.text("proposals")
FLAGS.define_backbone()

_COLUMNS = ("image", "caption", "score", "words", "unsure", "error")
_CHECK_COLUMNS = ("unchecked", "changes")


def main(arguments: command.Arguments) -> int:
    if not arguments.positional:
        raise UsageError("give one or more images, or a folder of them.")
    table, draw, annotations = map(paths.optional, (FLAGS.output, FLAGS.draw, FLAGS.annotations))
    images = [image for argument in arguments.positional for image in drawing_files.images_in(argument, draw)]
    drawing_paths = drawing_files.paths_for(draw, [(Path(image).stem,) for image in images]) if draw else []
    inputs = [*map(Path, images), *(paths.parse(name) for name in (FLAGS.proposals, FLAGS.annotations) if name)]
    destinations.check([*filter(None, [table]), *drawing_paths], inputs)
    proposals = ProposalFile(paths.parse(FLAGS.proposals)) if FLAGS.proposals else None
    if output.is_coco(table, annotations) and table:
        writer = output.coco_writer(table, Captions(images, annotations), "captioned")
    else:
        own = _COLUMNS + _CHECK_COLUMNS * FLAGS.check
        columns = Columns(own, [name for name in own if name != "words"], has_drawings=bool(draw))
        writer = output.row_writer(table, columns, "captioned")
    lines = _answers(images, proposals)
    return answer_loop.run(lines, len(images), "image", writer, drawing_paths, FLAGS.json, bool(table or draw))


def _answers(images: Sequence[str], proposals: ProposalFile | None) -> Iterator[Line]:
    """Nothing slow is loaded until an image turns out to need it."""
    ahead = ReadAhead(images)
    captioner = functools.cache(lambda: _load_captioner(ahead))
    for image in images:
        try:
            size = (photograph := ahead.read(image)).size
            boxes = proposals.boxes(image, *size) * (size * 2) if proposals else None
            options = {name: FLAGS[name].value for name in ("beam", "length_penalty", "check")}
            result = captioner().caption(photograph, proposals=boxes, **options)
            text = f"{image}: {result}" if len(images) > 1 else str(result)
            if isinstance(result, CheckedCaption) and result.changes:
                text += f" (changed {'; '.join(result.changes)})"
            yield Line({"image": image, **result.to_dict()}, text, result.draw)
        except ImageError as error:
            yield Line({"image": image, "error": str(error)})


def _load_captioner(ahead: ReadAhead) -> "LoadedCaptioner":
    model_folder.preload_backbone(FLAGS.model, paths.optional(FLAGS.backbone_dir))
    configs = [ModelFolder.open(model, CaptionerConfig).config for model in (FLAGS.model, *FLAGS.ensemble)]
    if FLAGS.proposals and all(config.regions != "proposals" for config in configs):
        raise UsageError(f"--proposals: {FLAGS.model} does not attend to object proposals.")
    from tfcount.workflows.load import load_for

    return load_for(ahead, FLAGS.model, FLAGS.ensemble, FLAGS.backbone_dir, FLAGS.precision)


COMMAND = command.Command("caption", __doc__, FLAGS, main)

if __name__ == "__main__":
    COMMAND.run()
