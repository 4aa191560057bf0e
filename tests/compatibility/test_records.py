"""`prepare` makes the records that a release made from the same inputs, and takes that release's for its own."""

from pathlib import Path

import pytest

from tests.compatibility import observe
from tests.compatibility.releases import assert_holds, cases

pytestmark = pytest.mark.usefixtures("in_a_copy")

TOLERANCE = 2e-3  # Two steps of float16


# `captioner` was for DINOv2 in this release. These are the changelog's upgrade step.
FLICKR8K = ["--config.colour_weight=24", "--config.map_cells=0", "--config.flip=True"]


def command(release, name, frozen):
    return [*frozen["command"], *(FLICKR8K if (release.name, name) == ("8306b38", "captions") else ())]


def identity(file):
    return file.stat().st_ino, file.stat().st_mtime_ns


@cases("records")
def test_the_same_inputs_give_the_same_fingerprint_and_content(cli, release, name, frozen):
    observe.succeed(cli, *command(release, name, frozen), "--output=today")
    assert_holds(observe.records("today"), observe.records(f"records/{name}"), TOLERANCE)


@cases("records")
def test_a_finished_folder_is_left_as_it_is(cli, release, name, frozen):
    before = {file: identity(file) for file in Path("records", name).iterdir()}
    observe.succeed(cli, *command(release, name, frozen), f"--output=records/{name}")
    assert {file: identity(file) for file in Path("records", name).iterdir()} == before


@cases("unfinished")
def test_an_unfinished_folder_is_resumed(cli, release, name, frozen):
    partial, output = Path("unfinished", f"{name}.partial"), Path("unfinished", name)
    (shard,) = partial.glob("*.tfrecord")
    before = identity(shard)
    observe.succeed(cli, *frozen["command"], f"--output={output}")
    assert identity(output / shard.name) == before and not partial.exists()
    assert_holds(observe.records(output), observe.records(f"records/{name}"), TOLERANCE)
