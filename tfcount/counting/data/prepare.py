"""Puts together what `prepare` writes for a counter."""

import dataclasses
import functools
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfcount import startup
from tfcount.counting.config import CounterConfig
from tfcount.counting.data import scene_numbers
from tfcount.errors import TfcountError, UsageError
from tfcount.formats import held_out, howmany_qa, image_lists, tallyqa
from tfcount.formats.examples import Question, Skipped
from tfcount.formats.guides import NOT_FOR_TRAINING, Guides
from tfcount.formats.image_names import Finder
from tfcount.formats.photographs import Photographs
from tfcount.formats.questions import read_questions
from tfcount.io import paths
from tfcount.records.request import PrepareRequest
from tfcount.saving import model_folder

if TYPE_CHECKING:
    from tfcount.counting.data.region_sources import PatchMaker
    from tfcount.records.shards import Job


def make_job(
    request: PrepareRequest, config: CounterConfig, start: Callable[[], CounterConfig]
) -> tuple["Job", list[Skipped]]:
    """Returns the job, and what it leaves out. `start` is called once the labels are known to be good."""
    if request.region_descriptions and config.needs_subject:
        raise UsageError("--region_descriptions is for the counting paper's models, such as howmany_irlc.")
    questions, skipped = _read_questions(request, config)
    if (request.augment or config.job_path) and any(question.needs_guides for question in questions):
        raise TfcountError(f"{request.labels}: {NOT_FOR_TRAINING}")
    config = start()
    if config.job_path:
        return pkgutil.resolve_name(config.job_path)(questions, request, config), skipped
    from tfcount.counting.data import question_job, subject_check
    from tfcount.formats import region_descriptions
    from tfcount.records import writer

    if config.needs_subject:
        subject_check.check(questions, request.labels, config)
    maker: Any = region_maker(config, request.backbone_dir)
    if request.augment and request.images:
        from tfcount.counting.data.scenes import planning, scene_job

        scenes = scene_job.SceneJob(
            questions, scene_numbers.parse(request.augment, planning.KINDS), request.images, maker
        )
        return scenes, [*skipped, *(Skipped("image not usable", cause) for cause in scenes.skipped)]
    regions = maker.from_features(request.features) if request.features else maker.from_photographs(request.images)
    if request.source in ("howmany_qa", "tallyqa") and hasattr(regions.source, "names"):
        find = functools.cache(Finder(regions.source.names()))  # These sources cannot know how the images are laid out.
        questions = [dataclasses.replace(q, image=find(q.image) or q.image) for q in questions]
    phrases, undescribed = None, list[Skipped]()
    if request.region_descriptions and questions:
        images = {question.image for question in questions}
        folders = request.visual_genome, request.images
        phrases, undescribed = region_descriptions.read(request.region_descriptions, images, *folders)
    job: Job = question_job.QuestionJob(questions, regions, phrases)
    skipped = [*skipped, *undescribed, *regions.skipped]
    if any(question.marks is not None or question.guides for question in questions):
        plain = [dataclasses.replace(question, guides=Guides()) for question in questions]
        earlier = {"examples or zones": plain, "boxes or points": [dataclasses.replace(q, marks=None) for q in plain]}
        for lacking, own in earlier.items():
            if own != questions:
                job = writer.as_begun(
                    job, question_job.QuestionJob(own, regions, phrases), request.output, f"the table's {lacking}"
                )
    return job, skipped


def region_maker(config: CounterConfig, backbone_dir: Path | None = None) -> "PatchMaker[Any]":
    return model_folder.class_of(config).region_maker(config, backbone_dir)


def _read_questions(request: PrepareRequest, config: CounterConfig) -> tuple[list[Question], list[Skipped]]:
    path = request.labels_path
    if request.source == "howmany_qa":
        return howmany_qa.read(request.split or "train", path, request.visual_genome, request.ids)
    if request.source == "boxes":
        from tfcount.counting.data import box_questions  # Slow to import

        split, photographs = request.split or None, _photographs(request)
        return box_questions.read_instances(
            path, config.absent_per_image, config.seed, split, photographs, request.count_crowds
        )
    image_list = paths.optional(request.split)
    names = image_lists.read(image_list) if image_list and image_list.is_file() else None
    if request.source == "tallyqa":
        questions, skipped = tallyqa.read(path, request.split if names is None else None)
    else:
        questions, skipped = read_questions(path, (request.split or None) if names is None else held_out.ALL), []
    questions = [question for question in questions if names is None or question.image in names]
    if request.source == "questions" and (photographs := _photographs(request)):
        moved = photographs.locate(question.image for question in questions)
        questions = [dataclasses.replace(q, image=moved.get(q.image, q.image)) for q in questions]
    return questions, skipped


def _photographs(request: PrepareRequest) -> Photographs | None:
    """Returns None for feature files, which find an image by its name themselves, and for a missing folder."""
    if request.images and request.images.is_dir():
        return Photographs(request.images)
    if not request.features or not (request.features / "manifest.json").is_file():
        return None
    startup.import_tensorflow()
    from tfcount.records.record_folder import RecordFolder

    records = RecordFolder.open(request.features)
    folder = records.photographs
    return Photographs(None if paths.is_url(folder) else paths.optional(folder or None), records.images())
