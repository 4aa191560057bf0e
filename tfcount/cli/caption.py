"""Describe photographs, and draw where each word came from.

Usage: tfcount caption IMAGE|DIR... [FLAGS]

Example:
  tfcount caption beach.jpg --draw=out.png
"""

import contextlib
import functools
import json
import logging
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags
from tqdm import tqdm

from tfcount import startup
from tfcount.cli import coco_results, command, output
from tfcount.configuration import CAPTIONING
from tfcount.errors import ImageError
from tfcount.formats.coco_results import Captions
from tfcount.formats.proposal_files import ProposalFile
from tfcount.images.decode import read_image
from tfcount.results import CaptionResult

if TYPE_CHECKING:
    from tfcount.inference import LoadedCaptioner

FLAGS = flags.FlagValues()
_string = functools.partial(flags.DEFINE_string, flag_values=FLAGS)
_string("model", "captioner", 'A model folder, or "captioner", the shipped model and the default.')
command.define_search(FLAGS)
flags.DEFINE_bool("json", False, "Print one JSON object per line, with each word's box.", flag_values=FLAGS)
_string("output", None, "Also write the captions to a .jsonl or .csv file, or a .json file of COCO results.")
coco_results.define_annotations(FLAGS)
_string(
    "draw", None, "Draw each word's region to this image file (numbered, if there are several), or into this folder."
)
command.define_proposals(FLAGS)
command.define_backbone_dir(FLAGS)

_COLUMNS = ("image", "caption", "score", "words", "error")


def main(arguments: command.Arguments) -> int:
    if not arguments.positional:
        raise command.UsageError("give one or more images, or a folder of them.")
    table, draw, annotations = map(command.optional_path, (FLAGS.output, FLAGS.draw, FLAGS.annotations))
    images = [image for argument in arguments.positional for image in output.images_in(argument, draw)]
    drawings = output.drawing_paths(draw, [(Path(image).stem,) for image in images]) if draw else []
    inputs = [*map(Path, images), *(command.path(name) for name in (FLAGS.proposals, FLAGS.annotations) if name)]
    output.check_destinations([*filter(None, [table]), *drawings], inputs)
    proposals = ProposalFile(command.path(FLAGS.proposals)) if FLAGS.proposals else None
    if coco_results.are_wanted(table, annotations) and table:
        writer = output.coco_writer(table, Captions(images, annotations), "captioned")
    else:
        writer = output.row_writer(table, _COLUMNS, "captioned")

    failures = 0
    with contextlib.ExitStack() as stack:
        write_row = stack.enter_context(writer)
        bar = stack.enter_context(tqdm(total=len(images), unit="image", delay=3, leave=False, disable=None))
        for index, (image, answer) in enumerate(zip(images, _answers(images, proposals), strict=True)):
            row = {"image": image, **({"error": answer} if isinstance(answer, str) else answer.to_dict())}
            write_row(row)
            if isinstance(answer, str):
                failures += 1
                logging.getLogger("tfcount").error("%s", answer)
            if FLAGS.json or isinstance(answer, CaptionResult):
                output.print_line(json.dumps(row) if FLAGS.json else f"{image}: " * (len(images) > 1) + str(answer))
            if drawings and isinstance(answer, CaptionResult):
                output.save_drawing(answer.draw(), drawings[index])
            bar.update(len(images) > 1)
    return int(failures > 0)


def _answers(images: Sequence[str], proposals: ProposalFile | None) -> Iterator[CaptionResult | str]:
    """A result or an error message for each image. Nothing slow is loaded until an image turns out to need it."""
    captioner = functools.cache(_load_captioner)
    for image in images:
        try:
            pixels = read_image(image)
            size = pixels.shape[1::-1]
            boxes = proposals.boxes(image, *size) * (size * 2) if proposals else None
            yield captioner().caption(pixels, beam=FLAGS.beam, length_penalty=FLAGS.length_penalty, proposals=boxes)
        except ImageError as error:
            yield str(error)


def _load_captioner() -> "LoadedCaptioner":
    startup.import_tensorflow()
    from tfcount.inference import load
    from tfcount.saving.model_folder import ModelFolder

    configs = [ModelFolder.open(model, CAPTIONING).config for model in (FLAGS.model, *FLAGS.ensemble)]
    if FLAGS.proposals and all(config.regions != "proposals" for config in configs):
        raise command.UsageError(f"--proposals: {FLAGS.model} does not attend to object proposals.")
    return load(FLAGS.model, ensemble=FLAGS.ensemble, backbone_dir=command.optional_path(FLAGS.backbone_dir))


COMMAND = command.Command("caption", __doc__, FLAGS, main)

if __name__ == "__main__":
    sys.exit(COMMAND.run(sys.argv[1:]))
