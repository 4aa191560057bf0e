"""Turn labelled questions, boxes or captions into records for training and evaluation.

Usage: tfcount prepare SOURCE --config=C --output=DIR (--images=DIR | --features=PATH) [--split=S]
                       [--augment=KIND:N,...] [--beam [-- BEAM_OPTION...]]

Sources:
  questions   --questions=FILE
  boxes       --annotations=FILE|DIR [--count_crowds]
  howmany_qa  --vqa=DIR [--visual_genome=DIR] [--ids=FILE] [--region_descriptions=FILE]
  tallyqa     --questions=FILE
  captions    --captions=FILE [--annotations=FILE|DIR]

If it is interrupted, the same command goes on from where it stopped. Inputs and --output may be URLs.

Example:
  tfcount prepare questions --questions=counts.csv --images=photos --config=counter --output=records/mine
"""

import functools
import itertools
import sys
from typing import Any

from absl import flags

import tfcount
from tfcount.cli import command, shared_flags
from tfcount.errors import UsageError
from tfcount.wording import quantity

FLAGS = flags.FlagValues()
_string = functools.partial(flags.DEFINE_string, flag_values=FLAGS)
_string(
    "questions",
    None,
    "A CSV, xlsx or JSON table with image, question and count, and optionally answers, points or true_boxes.",
)
shared_flags.define_boxes(FLAGS)
_string("vqa", None, "The folder with VQA 2.0's questions and annotations, zipped or not.")
_string("visual_genome", None, "The folder with Visual Genome's question_answers and image_data, to add to training.")
_string("ids", None, "HowMany-QA's own question ids. Default: the paper's filter.")
_string("region_descriptions", None, "For caption grounding: a table of phrases, Visual Genome's, or labelled boxes.")
_string(
    "captions",
    None,
    "COCO captions, Karpathy's split, a Flickr token file, a CSV, xlsx or JSON table with image and caption, a folder "
    "with a .txt file beside each photograph, or tfds:coco_captions, which needs no --images.",
)
shared_flags.define_config(FLAGS)
_string("output", None, "The record folder to write.")
_string("images", None, "The folder of photographs.")
_string("features", None, "A record folder with these images' features, or bottom-up TSV or .npz files.")
_string("split", None, "Use only the images that this file lists, or only the split with this name.")
_string(
    "augment",
    None,
    "For a counter: write scenes that are made from the photographs, and not the photographs. Give the number of "
    "each kind, as in crops:500,mosaics:100,copies:500,blanks:20.",
)
shared_flags.define_proposals(FLAGS)
shared_flags.define_precision(FLAGS, owner="config")
shared_flags.define_backbone_dir(FLAGS)
flags.DEFINE_bool("beam", False, 'Run as an Apache Beam pipeline. Its options follow a bare "--".', flag_values=FLAGS)


def main(arguments: command.Arguments) -> int:
    words = list(itertools.takewhile(lambda word: not word.startswith("-"), arguments.positional))
    source, beam_options = " ".join(words), arguments.positional[len(words) :]
    if beam_options and not FLAGS.beam:
        raise UsageError(f"options after --, such as {beam_options[0]}, are for --beam.")
    options: dict[str, Any] = command.values(FLAGS) | {"beam": beam_options if FLAGS.beam else None}
    done = tfcount.prepare(source, overrides=arguments.config_overrides, **options)
    noun, about = ("caption", "of") if source == "captions" else ("question", "about")
    print(f"{done.path}: {quantity(done.num_labels, noun)} {about} {quantity(done.num_images, 'image')}.")
    return 0


COMMAND = command.Command("prepare", __doc__, FLAGS, main, required=("config", "output"))

if __name__ == "__main__":
    COMMAND.run(sys.argv[1:])
