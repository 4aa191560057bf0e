"""Turn labelled questions or boxes into records for training and evaluation.

Usage: tfcount prepare questions --questions=FILE   --config=C --output=DIR (--images=DIR | --features=DIR)
       tfcount prepare boxes     --annotations=FILE --config=C --output=DIR (--images=DIR | --features=DIR)

If it is interrupted, the same command goes on from where it stopped.

Example:
  tfcount prepare questions --questions=counts.csv --images=photos --config=counter --output=records/mine
"""

import collections
import functools
import logging
import sys

from absl import flags

from tfcount import configuration
from tfcount.cli import command, quiet
from tfcount.configuration import Config
from tfcount.data import questions as question_tables
from tfcount.data.examples import Question, Skipped
from tfcount.errors import TfcountError

FLAGS = flags.FlagValues()
_string = functools.partial(flags.DEFINE_string, flag_values=FLAGS)
_string("questions", None, "A JSON Lines or CSV file with image, question and count, and optionally answers.")
_string("annotations", None, "A COCO instances file.")
command.define_config(FLAGS)
_string("output", None, "The record folder to write.")
_string("images", None, "The folder of photographs.")
_string("features", None, "A record folder that already holds these images' features, to save computing them.")
_string("split", None, 'Use only the images that this file lists, or only the rows with this value under "split".')
command.define_backbone_dir(FLAGS)

_INPUT_FLAGS = {"questions": "questions", "boxes": "annotations"}

_log = logging.getLogger("tfcount")


def main(arguments: command.Arguments) -> int:
    if len(arguments.positional) != 1 or arguments.positional[0] not in _INPUT_FLAGS:
        raise command.UsageError(f"name one source: {' or '.join(_INPUT_FLAGS)}.")
    source = arguments.positional[0]
    if [flag for flag in _INPUT_FLAGS.values() if FLAGS[flag].value] != [_INPUT_FLAGS[source]]:
        raise command.UsageError(f"`prepare {source}` reads one file, named with --{_INPUT_FLAGS[source]}.")
    if bool(FLAGS.images) == bool(FLAGS.features):
        raise command.UsageError("give either --images or --features.")
    config = configuration.load(FLAGS.config, arguments.config_overrides)
    questions, skipped = _read(source, config)

    quiet.import_tensorflow()
    from tfcount.data import features, prepare, subjects

    subjects.check(questions, FLAGS[_INPUT_FLAGS[source]].value)
    feature_source = (
        features.StoredFeatures(command.path(FLAGS.features), config)
        if FLAGS.features
        else features.BackboneFeatures(command.path(FLAGS.images), config, command.optional_path(FLAGS.backbone_dir))
    )
    folder = prepare.write_records(questions, skipped, feature_source, config, command.path(FLAGS.output))
    by_reason = collections.defaultdict(list)
    for entry in folder.manifest["skipped"]:
        by_reason[entry["reason"]].append(entry["detail"])
    for reason, details in by_reason.items():
        _log.warning("Skipped %d (%s), all listed in manifest.json. The first: %s", len(details), reason, details[0])
    print(f"{folder.path}: {folder.manifest['num_questions']} questions about {folder.manifest['num_images']} images.")
    return 0


def _read(source: str, config: Config) -> tuple[list[Question], list[Skipped]]:
    image_list = command.optional_path(FLAGS.split)
    names = question_tables.read_image_names(image_list) if image_list and image_list.is_file() else None
    if source == "boxes":
        from tfcount.data import coco

        if FLAGS.split and names is None:
            raise TfcountError(f"--split={FLAGS.split}: no such file of image names.")
        return coco.read_instances(command.path(FLAGS.annotations), config.absent_per_image, config.seed, names)
    questions = question_tables.read_questions(command.path(FLAGS.questions), FLAGS.split if names is None else None)
    return [question for question in questions if names is None or question.image in names], []


COMMAND = command.Command("prepare", __doc__, FLAGS, main, required=("config", "output"))

if __name__ == "__main__":
    sys.exit(COMMAND.run(sys.argv[1:]))
