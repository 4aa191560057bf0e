"""Turn labelled questions, boxes or captions into records for training and evaluation.

Usage: tfcount prepare SOURCE --config=C --output=DIR (--images=DIR | --features=PATH) [--split=S]
                       [--beam [-- BEAM_OPTION...]]

Sources:
  questions   --questions=FILE
  boxes       --annotations=FILE
  howmany_qa  --vqa=DIR [--visual_genome=DIR] [--ids=FILE] [--region_descriptions=FILE]
  tallyqa     --questions=FILE
  captions    --captions=FILE

If it is interrupted, the same command goes on from where it stopped. Inputs and --output may be URLs.

Example:
  tfcount prepare questions --questions=counts.csv --images=photos --config=counter --output=records/mine
"""

import collections
import dataclasses
import functools
import itertools
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from tfcount import configuration, startup
from tfcount.cli import command
from tfcount.configuration import CAPTIONING, COUNTING, Config
from tfcount.errors import TfcountError
from tfcount.formats import caption_splits, captions, howmany_qa, image_lists, tallyqa
from tfcount.formats.examples import Question, Skipped
from tfcount.formats.image_names import Finder
from tfcount.formats.proposal_files import ProposalFile
from tfcount.formats.questions import read_questions
from tfcount.wording import quantity

if TYPE_CHECKING:
    from tfcount.records.shards import Job
    from tfcount.records.writer import ShardWriter

FLAGS = flags.FlagValues()
_string = functools.partial(flags.DEFINE_string, flag_values=FLAGS)
_string("questions", None, "A CSV, xlsx or JSON table with image, question and count, and optionally answers.")
_string("annotations", None, "A COCO instances file.")
_string("vqa", None, "The folder with VQA 2.0's questions and annotations, zipped or not.")
_string("visual_genome", None, "The folder with Visual Genome's question_answers and image_data, to add to training.")
_string("ids", None, "HowMany-QA's own question ids. Default: the paper's filter.")
_string("region_descriptions", None, "For caption grounding: Visual Genome's region descriptions, or COCO instances.")
_string(
    "captions",
    None,
    "COCO captions, Karpathy's split, a Flickr token file, a CSV, xlsx or JSON table with image and caption, or "
    "tfds:coco_captions, which needs no --images.",
)
command.define_config(FLAGS)
_string("output", None, "The record folder to write.")
_string("images", None, "The folder of photographs.")
_string("features", None, "A record folder with these images' features, or bottom-up TSV or .npz files.")
_string("split", None, "Use only the images that this file lists, or only the split with this name.")
command.define_proposals(FLAGS)
command.define_backbone_dir(FLAGS)
flags.DEFINE_bool("beam", False, 'Run as an Apache Beam pipeline. Its options follow a bare "--".', flag_values=FLAGS)

_INPUT_FLAGS = {
    "questions": "questions",
    "boxes": "annotations",
    "howmany_qa": "vqa",
    "tallyqa": "questions",
    "captions": "captions",
}
_ONLY_FOR = {"proposals": "captions", "visual_genome": "howmany_qa", "ids": "howmany_qa"}
_TFDS = "tfds:"

_log = logging.getLogger("tfcount")


def main(arguments: command.Arguments) -> int:
    words = list(itertools.takewhile(lambda word: not word.startswith("-"), arguments.positional))
    source, beam_options = _source(words), arguments.positional[len(words) :]
    if beam_options and not FLAGS.beam:
        raise command.UsageError(f"options after --, such as {beam_options[0]}, are for --beam.")
    config = configuration.load(FLAGS.config, arguments.config_overrides)
    if config.task != (task := CAPTIONING if source == "captions" else COUNTING):
        raise command.UsageError(
            f"`prepare {source}` needs a config for {task}, such as --config={configuration.DEFAULTS[task]}."
        )
    if FLAGS.region_descriptions and not configuration.counts_proposals(config):
        raise command.UsageError("--region_descriptions is for the counting paper's models, such as howmany_irlc.")
    write_shards = _beam_writer(beam_options) if FLAGS.beam else None
    job, skipped = _caption_job(config) if task == CAPTIONING else _question_job(source, config)
    from tfcount.records import record_folder
    from tfcount.records import writer as prepare

    folder = prepare.write_records(job, skipped, command.path(FLAGS.output), write_shards or prepare.write_here)
    manifest, labels, by_reason = folder.manifest, record_folder.LABELS[task], collections.defaultdict(list)
    for entry in manifest["skipped"]:
        by_reason[entry["reason"]].append(entry)
    for reason, entries in by_reason.items():
        count = sum(entry.get("count", 1) for entry in entries)
        listed = ", all listed in manifest.json" if count == len(entries) else ""
        _log.warning("Skipped %d (%s)%s. The first: %s", count, reason, listed, entries[0]["detail"])
    if lost := sum(job.num_labels.values()) - manifest[f"num_{labels}"]:
        _log.warning("The images that were skipped had %d of the %s.", lost, labels)
    about = "of" if task == CAPTIONING else "about"
    written = quantity(manifest[f"num_{labels}"], labels.removesuffix("s"))
    print(f"{folder.path}: {written} {about} {quantity(manifest['num_images'], 'image')}.")
    return 0


def _source(positional: list[str]) -> str:
    if len(positional) != 1 or (source := positional[0]) not in _INPUT_FLAGS:
        raise command.UsageError(f"name one source: {' or '.join(_INPUT_FLAGS)}.")
    if {flag for flag in _INPUT_FLAGS.values() if FLAGS[flag].value} != {_INPUT_FLAGS[source]}:
        what = "folder" if source == "howmany_qa" else "file"
        raise command.UsageError(f"`prepare {source}` reads one {what}, named with --{_INPUT_FLAGS[source]}.")
    for flag, owner in _ONLY_FOR.items():
        if FLAGS[flag].value and source != owner:
            raise command.UsageError(f"--{flag} is for `prepare {owner}`.")
    if (FLAGS.captions or "").startswith(_TFDS):
        if FLAGS.images:
            raise command.UsageError("TensorFlow Datasets has its own images, in $TFDS_DATA_DIR. Leave out --images.")
    elif bool(FLAGS.images) == bool(FLAGS.features):
        raise command.UsageError("give either --images or --features.")
    return source


def _beam_writer(options: list[str]) -> "ShardWriter":
    startup.import_tensorflow()
    logging.disable(logging.WARNING)  # On import, Beam warns of connectors that are not installed.
    try:
        from tfcount.records.beam_pipeline import BeamWriter
    finally:
        logging.disable(logging.NOTSET)
    return BeamWriter(options)


def _check_output() -> None:
    """Once the labels are known to be good, and before any images or features are read."""
    startup.import_tensorflow()
    from tfcount.records import writer

    writer.check_output(command.path(FLAGS.output))


def _worker_path(value: str) -> Path:
    """Beam's workers may start in another folder."""
    return command.path(value).absolute() if FLAGS.beam else command.path(value)


def _backbone_dir() -> Path | None:
    return _worker_path(FLAGS.backbone_dir) if FLAGS.backbone_dir else None


def _question_job(source: str, config: Config) -> tuple["Job", list[Skipped]]:
    questions, skipped = _read_questions(source, config)
    _check_output()
    from tfcount.counting import question_job, region_sources, subject_check
    from tfcount.formats import region_descriptions

    if not configuration.counts_proposals(config):
        subject_check.check(questions, FLAGS[_INPUT_FLAGS[source]].value)
    open_source = region_sources.from_features if FLAGS.features else region_sources.from_photographs
    regions = open_source(_worker_path(FLAGS.features or FLAGS.images), config, _backbone_dir())
    if source in ("howmany_qa", "tallyqa") and hasattr(regions.source, "names"):
        find = functools.cache(Finder(regions.source.names()))  # These sources cannot know how the images are laid out.
        questions = [dataclasses.replace(q, image=find(q.image) or q.image) for q in questions]
    phrases, undescribed = None, list[Skipped]()
    if FLAGS.region_descriptions and questions:
        phrases, undescribed = region_descriptions.read(
            command.path(FLAGS.region_descriptions),
            {question.image for question in questions},
            command.optional_path(FLAGS.visual_genome),
        )
    return question_job.QuestionJob(questions, regions, phrases), [*skipped, *undescribed, *regions.skipped]


def _read_questions(source: str, config: Config) -> tuple[list[Question], list[Skipped]]:
    path, image_list = command.path(FLAGS[_INPUT_FLAGS[source]].value), command.optional_path(FLAGS.split)
    names = image_lists.read(image_list) if image_list and image_list.is_file() else None
    if source == "howmany_qa":
        return howmany_qa.read(
            FLAGS.split or "train", path, *map(command.optional_path, (FLAGS.visual_genome, FLAGS.ids))
        )
    if source == "boxes":
        from tfcount.counting import box_questions

        if FLAGS.split and names is None:
            raise TfcountError(f"--split={FLAGS.split}: no such file of image names.")
        return box_questions.read_instances(path, config.absent_per_image, config.seed, names)
    split = FLAGS.split if names is None else None
    questions, skipped = tallyqa.read(path, split) if source == "tallyqa" else (read_questions(path, split), [])
    return [question for question in questions if names is None or question.image in names], skipped


def _caption_job(config: Config) -> tuple["Job", list[Skipped]]:
    proposals = ProposalFile(command.path(FLAGS.proposals)) if FLAGS.proposals else None
    images: Any
    if FLAGS.captions.startswith(_TFDS):
        _check_output()
        from tfcount.formats.tfds_captions import TfdsCaptions

        images = TfdsCaptions(FLAGS.captions.removeprefix(_TFDS), FLAGS.split, config.use_restval)
        entries, unlisted = images.entries(), list[Skipped]()
    else:
        path = command.path(FLAGS.captions)
        entries, unlisted = caption_splits.select(captions.read_entries(path), path, FLAGS.split, config.use_restval)
        _check_output()
    from tfcount.captioning import caption_job
    from tfcount.records import sources

    if FLAGS.features:
        images = caption_job.earlier_records(_worker_path(FLAGS.features), config)
        entries = caption_splits.locate(entries, images.holds)
    elif FLAGS.images:
        images = sources.ImageFolder(_worker_path(FLAGS.images), sources.read_bytes)
        entries = caption_splits.locate(entries, images.holds)
    captioned, empty = captions.by_image(entries)
    job = caption_job.CaptionJob(captioned, images, config, proposals, _backbone_dir())
    return job, [*unlisted, *empty]


COMMAND = command.Command("prepare", __doc__, FLAGS, main, required=("config", "output"))

if __name__ == "__main__":
    sys.exit(COMMAND.run(sys.argv[1:]))
