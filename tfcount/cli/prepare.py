"""Turn labelled questions, boxes or captions into records for training and evaluation.

Usage: tfcount prepare questions --questions=FILE   --config=C --output=DIR (--images=DIR | --features=DIR)
       tfcount prepare boxes     --annotations=FILE --config=C --output=DIR (--images=DIR | --features=DIR)
       tfcount prepare captions  --captions=FILE    --config=C --output=DIR (--images=DIR | --features=DIR)

If it is interrupted, the same command goes on from where it stopped.

Example:
  tfcount prepare questions --questions=counts.csv --images=photos --config=counter --output=records/mine
"""

import collections
import functools
import logging
import sys
from typing import TYPE_CHECKING, Any

from absl import flags

from tfcount import configuration
from tfcount.cli import command, quiet
from tfcount.configuration import CAPTIONING, COUNTING, Config
from tfcount.data import caption_splits, captions, tables
from tfcount.data.examples import Question, Skipped
from tfcount.data.proposal_files import ProposalFile
from tfcount.data.questions import read_questions
from tfcount.errors import TfcountError

if TYPE_CHECKING:
    from tfcount.data.prepare import Job

FLAGS = flags.FlagValues()
_string = functools.partial(flags.DEFINE_string, flag_values=FLAGS)
_string("questions", None, "A JSON Lines or CSV file with image, question and count, and optionally answers.")
_string("annotations", None, "A COCO instances file.")
_string(
    "captions",
    None,
    "COCO captions, Karpathy's split, a Flickr token file, a JSON Lines or CSV file with image and caption, or "
    "tfds:coco_captions, which needs no --images.",
)
command.define_config(FLAGS)
_string("output", None, "The record folder to write.")
_string("images", None, "The folder of photographs.")
_string("features", None, "A record folder that already holds these images' features, to save computing them.")
_string("split", None, "Use only the images that this file lists, or only the split with this name.")
command.define_proposals(FLAGS)
command.define_backbone_dir(FLAGS)

_INPUT_FLAGS = {"questions": "questions", "boxes": "annotations", "captions": "captions"}
_TFDS = "tfds:"

_log = logging.getLogger("tfcount")


def main(arguments: command.Arguments) -> int:
    source = _source(arguments.positional)
    config = configuration.load(FLAGS.config, arguments.config_overrides)
    if config.task != (task := CAPTIONING if source == "captions" else COUNTING):
        raise command.UsageError(
            f"`prepare {source}` needs a config for {task}, such as --config={configuration.DEFAULTS[task]}."
        )
    job, skipped = _caption_job(config) if task == CAPTIONING else _question_job(source, config)
    from tfcount.data import prepare

    folder = prepare.write_records(job, skipped, command.path(FLAGS.output))
    manifest, by_reason = folder.manifest, collections.defaultdict(list)
    for entry in manifest["skipped"]:
        by_reason[entry["reason"]].append(entry["detail"])
    for reason, details in by_reason.items():
        _log.warning("Skipped %d (%s), all listed in manifest.json. The first: %s", len(details), reason, details[0])
    labels = "{num_captions} captions of" if task == CAPTIONING else "{num_questions} questions about"
    print(f"{folder.path}: {labels.format_map(manifest)} {manifest['num_images']} images.")
    return 0


def _source(positional: list[str]) -> str:
    if len(positional) != 1 or (source := positional[0]) not in _INPUT_FLAGS:
        raise command.UsageError(f"name one source: {' or '.join(_INPUT_FLAGS)}.")
    if [flag for flag in _INPUT_FLAGS.values() if FLAGS[flag].value] != [_INPUT_FLAGS[source]]:
        raise command.UsageError(f"`prepare {source}` reads one file, named with --{_INPUT_FLAGS[source]}.")
    if FLAGS.proposals and source != "captions":
        raise command.UsageError("--proposals is for `prepare captions`.")
    if (FLAGS.captions or "").startswith(_TFDS):
        if FLAGS.images:
            raise command.UsageError("TensorFlow Datasets has its own images, in $TFDS_DATA_DIR. Leave out --images.")
    elif bool(FLAGS.images) == bool(FLAGS.features):
        raise command.UsageError("give either --images or --features.")
    return source


def _question_job(source: str, config: Config) -> tuple["Job", list[Skipped]]:
    questions, skipped = _read_questions(source, config)
    quiet.import_tensorflow()
    from tfcount.data import question_job, subjects

    subjects.check(questions, FLAGS[_INPUT_FLAGS[source]].value)
    features = (
        question_job.stored_features(command.path(FLAGS.features), config)
        if FLAGS.features
        else question_job.computed_features(
            command.path(FLAGS.images), config, command.optional_path(FLAGS.backbone_dir)
        )
    )
    return question_job.QuestionJob(questions, features, config), skipped


def _read_questions(source: str, config: Config) -> tuple[list[Question], list[Skipped]]:
    image_list = command.optional_path(FLAGS.split)
    names = tables.read_image_names(image_list) if image_list and image_list.is_file() else None
    if source == "boxes":
        from tfcount.data import coco

        if FLAGS.split and names is None:
            raise TfcountError(f"--split={FLAGS.split}: no such file of image names.")
        return coco.read_instances(command.path(FLAGS.annotations), config.absent_per_image, config.seed, names)
    questions = read_questions(command.path(FLAGS.questions), FLAGS.split if names is None else None)
    return [question for question in questions if names is None or question.image in names], []


def _caption_job(config: Config) -> tuple["Job", list[Skipped]]:
    proposals = ProposalFile(command.path(FLAGS.proposals)) if FLAGS.proposals else None
    images: Any
    if FLAGS.captions.startswith(_TFDS):
        quiet.import_tensorflow()
        from tfcount.data.tfds_captions import TfdsCaptions

        images = TfdsCaptions(FLAGS.captions.removeprefix(_TFDS), FLAGS.split, config.use_restval)
        entries, unlisted = images.entries(), list[Skipped]()
    else:
        path = command.path(FLAGS.captions)
        entries, unlisted = caption_splits.select(captions.read_entries(path), path, FLAGS.split, config.use_restval)
        quiet.import_tensorflow()
    from tfcount.data import caption_job, sources

    if FLAGS.features:
        images = caption_job.earlier_records(command.path(FLAGS.features), config)
        entries = caption_splits.locate(entries, images.holds)
    elif FLAGS.images:
        images = sources.ImageFolder(command.path(FLAGS.images), sources.read_bytes)
        entries = caption_splits.locate(entries, images.holds)
    captioned, empty = captions.by_image(entries)
    job = caption_job.CaptionJob(captioned, images, config, proposals, command.optional_path(FLAGS.backbone_dir))
    return job, [*unlisted, *empty]


COMMAND = command.Command("prepare", __doc__, FLAGS, main, required=("config", "output"))

if __name__ == "__main__":
    sys.exit(COMMAND.run(sys.argv[1:]))
