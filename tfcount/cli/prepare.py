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

import itertools
from typing import Any

import tfcount
from tfcount.cli import command
from tfcount.cli.verb_flags import VerbFlags
from tfcount.errors import UsageError
from tfcount.wording import quantity

FLAGS = VerbFlags()
FLAGS.text("questions", "A CSV, xlsx or JSON table of image, question, count, and any answers, points or true_boxes.")
FLAGS.define_boxes()
FLAGS.text("vqa", "The folder with VQA 2.0's questions and annotations, zipped or not.")
FLAGS.text("visual_genome", "The folder with Visual Genome's question_answers and image_data, to add to training.")
FLAGS.text("ids", "HowMany-QA's own question ids. Default: the paper's filter.")
FLAGS.text("region_descriptions", "For caption grounding: a table of phrases, Visual Genome's, or labelled boxes.")
FLAGS.text(
    "captions",
    "COCO captions, Karpathy's split, a Flickr token file, a CSV, xlsx or JSON table with image and caption, a folder "
    "with a .txt file beside each photograph, or tfds:coco_captions, which needs no --images.",
)
FLAGS.text("config")
FLAGS.text("output", "The record folder to write.")
FLAGS.text("images", "The folder of photographs.")
FLAGS.text("features", "A record folder with these images' features, or bottom-up TSV or .npz files.")
FLAGS.text("split")
FLAGS.text("augment", "For a counter: made scenes instead, such as crops:500,mosaics:100,copies:500,blanks:20.")
FLAGS.text("proposals")
FLAGS.define_backbone(owner="config")
FLAGS.switch("beam", 'Run as an Apache Beam pipeline. Its options follow a bare "--".')


def main(arguments: command.Arguments) -> None:
    words = list(itertools.takewhile(lambda word: not word.startswith("-"), arguments.positional))
    source, beam_options = " ".join(words), arguments.positional[len(words) :]
    if beam_options and not FLAGS.beam:
        raise UsageError(f"options after --, such as {beam_options[0]}, are for --beam.")
    options: dict[str, Any] = FLAGS.as_arguments() | {"beam": beam_options if FLAGS.beam else None}
    done = tfcount.prepare(source, overrides=arguments.config_overrides, **options)
    noun, about = ("caption", "of") if source == "captions" else ("question", "about")
    print(f"{done.path}: {quantity(done.num_labels, noun)} {about} {quantity(done.num_images, 'image')}.")


COMMAND = command.Command("prepare", __doc__, FLAGS, main, required=("config", "output"))

if __name__ == "__main__":
    COMMAND.run()
