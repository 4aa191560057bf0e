"""Puts together what `prepare` writes for a captioner."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tfcount.captioning.config import CaptionerConfig
from tfcount.formats import caption_splits, captions, labelled_objects
from tfcount.formats.examples import Skipped
from tfcount.formats.photographs import Photographs
from tfcount.formats.proposal_files import ProposalFile
from tfcount.formats.tfds_captions import TfdsCaptions
from tfcount.images.decode import read_file
from tfcount.records.request import PrepareRequest

if TYPE_CHECKING:
    from tfcount.records.shards import Job

TFDS = "tfds:"


def make_job(
    request: PrepareRequest, config: CaptionerConfig, start: Callable[[], CaptionerConfig]
) -> tuple["Job", list[Skipped]]:
    """Returns the job, and what it leaves out. `start` is called once the labels are known to be good."""
    proposals = ProposalFile(request.proposals) if request.proposals else None
    images: Any
    if request.labels.startswith(TFDS):
        config = start()
        images = TfdsCaptions(request.labels.removeprefix(TFDS), request.split, config.use_restval)
        entries, unlisted = images.entries(), list[Skipped]()
    else:
        path = request.labels_path
        entries, unlisted = caption_splits.select(captions.read_entries(path), path, request.split, config.use_restval)
        config = start()
    from tfcount.captioning import caption_job
    from tfcount.records import writer
    from tfcount.records.sources import ImageFolder

    if request.features:
        images = caption_job.earlier_records(request.features, config)
        entries = caption_splits.locate(entries, images.holds)
    elif request.images:
        images = ImageFolder(request.images, read_file)
        entries = caption_splits.locate(entries, images.holds)
        moved = Photographs(request.images).locate(entry.image for entry in entries)
        entries = [dataclasses.replace(entry, image=moved.get(entry.image, entry.image)) for entry in entries]
    captioned, empty = captions.by_image(entries)
    objects = None
    if request.annotations:
        photographs = Photographs(request.images) if request.images else None
        objects = labelled_objects.of_images(request.annotations, (own.image for own in captioned), photographs)
    job = caption_job.CaptionJob(captioned, images, config, proposals, request.backbone_dir, objects)
    if config.map_scale > 1:
        single = dataclasses.replace(config, map_scale=1)
        earlier = caption_job.CaptionJob(captioned, images, single, proposals, request.backbone_dir, objects)
        return writer.as_begun(job, earlier, request.output, "the second pass"), [*unlisted, *empty]
    return job, [*unlisted, *empty]
