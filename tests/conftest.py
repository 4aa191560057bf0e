"""Most tests run the real code on tiny random backbones. Those that need real ones or real data skip without them."""

import dataclasses
import json
import os
from pathlib import Path

import filelock
import keras
import numpy as np
import pytest
from PIL import Image, ImageDraw

import tfcount
from tests.support import discs, tiny_backbones, tiny_owlvit
from tfcount import configuration, graphs
from tfcount.backbones import hub, owlvit
from tfcount.captioning import caption_job, image_encoder
from tfcount.captioning.evaluation import caption_scores
from tfcount.cli.main import main
from tfcount.counting.data import box_questions, question_job
from tfcount.counting.data.region_sources import PatchMaker
from tfcount.counting.paper.model import PaperCounter
from tfcount.counting.tiled.model import TiledCounter
from tfcount.formats import captions
from tfcount.images.decode import read_file
from tfcount.records import sources, writer

ROOT = Path(__file__).parent.parent
SCENES = {"red": "a red box", "green": "a green ball", "blue": "blue box", "yellow": "one yellow ball"}
# An untrained head is unsure, and at the usual `zero_weight` would always say 0.
TILED = {"view_regions": 12, "word_buckets": 64, "zero_weight": 0.1, "learning_rate": 0.02, "warmup_steps": 2}
BY_HEART = {"max_steps": 120, "learning_rate": 0.02, "dropout": 0, "feature_dropout": 0}


def made_once(tmp_path_factory, name, make):
    """Returns the folder that `make` fills. Several workers share it."""
    root = tmp_path_factory.getbasetemp()
    folder = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / name
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not (done := folder.with_suffix(".done")).exists():
            folder.mkdir(exist_ok=True)
            make(folder)
            done.touch()
    return folder


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    return tiny_owlvit.write(tmp_path_factory.mktemp("backbone"))


def config_file(folder, backbone, **values):
    values = {"backbone": str(backbone), "image_size": 48, "num_regions": 8, "units": 8} | values
    values["rival_classes"] = ["dog", "cat"]
    values |= {"batch_size": 8, "max_steps": 6, "checkpoint_steps": 2, "patience": 0}
    values["xla"] = False  # Compiling takes longer than these runs.
    (path := folder / "tiny.py").write_text(f"def get_config():\n    return {values!r}\n")
    return path


def tiled_model(file):
    keras.utils.set_random_seed(0)
    model = TiledCounter(configuration.load(file), with_backbone=False)
    model.head.set_up(model.backbone)
    return model


@pytest.fixture(scope="session")
def tiny_config_file(tiny_backbone, tmp_path_factory):
    """The shipped kind of counter, which stops at 4. Higher counts than 6 would be gated by the noun's fit."""
    values = TILED | {"num_regions": 6, "view_regions": 6, "max_count": 4}
    return config_file(tmp_path_factory.mktemp("config"), tiny_backbone, **values)


@pytest.fixture(scope="session")
def tiny_config(tiny_config_file):
    return configuration.load(tiny_config_file)


@pytest.fixture(scope="session")
def tiny_model(tiny_config_file, tmp_path_factory):
    """The folder of a model that counts as much as it may."""
    model = tiled_model(tiny_config_file)
    model.head.network.first_logit.dense[-1].bias.assign([25.0])
    model.save_folder(path := tmp_path_factory.mktemp("models") / "tiny")
    return path


@pytest.fixture(scope="session")
def many_config_file(tiny_backbone, tmp_path_factory):
    return config_file(tmp_path_factory.mktemp("config"), tiny_backbone, **TILED, max_count=200)


@pytest.fixture(scope="session")
def many_model(many_config_file, tmp_path_factory):
    """The folder of a model that finds a few objects in any tile."""
    tiled_model(many_config_file).save_folder(path := tmp_path_factory.mktemp("models") / "many")
    return path


@pytest.fixture(scope="session")
def matching_model(tmp_path_factory):
    """The folder of a counter with a small matcher, which `prepare` and `train` have taught to match discs."""

    def make(path):
        for name in ("dinov2", "siglip", "owlvit"):
            (path / name).mkdir(exist_ok=True)
        start = config_file(path, tiny_owlvit.write(path / "owlvit"), **TILED, max_count=200)
        tiled_model(start).save_folder(path / "start")
        values = {"backbone": tiny_backbones.write_dinov2_weights(path / "dinov2"), "taps": (1, 2), "components": 4}
        values |= {"name_backbone": tiny_backbones.write_name_check(path / "siglip"), "image_size": 140, "units": 16}
        values |= {"max_steps": 250, "warmup_steps": 5, "learning_rate": 0.01, "batch_size": 4, "lesson_steps": 15}
        values |= {"num_regions": 48, "max_count": 64, "xla": False, "backbone_precision": "float32"}
        config = configuration.load("matcher", {key: str(value) for key, value in values.items()})
        labels = discs.write(path / "discs", 24)
        tfcount.prepare(
            "boxes",
            config=config,
            annotations=labels,
            images=labels.parent,
            augment="crops:60,drawn:2",
            output=path / "records",
        )
        tfcount.train(config, train=path / "records", init_from=path / "start", workdir=path / "run")

    return made_once(tmp_path_factory, "matching", make) / "run/model"


@pytest.fixture(scope="session")
def subject_config_file(tiny_backbone, tmp_path_factory):
    return config_file(tmp_path_factory.mktemp("config"), tiny_backbone, front_end="subject", head="irlc", max_count=4)


@pytest.fixture(scope="session")
def subject_config(subject_config_file):
    return configuration.load(subject_config_file)


@pytest.fixture(scope="session")
def subject_model(subject_config, tmp_path_factory):
    """The folder of a `PaperCounter` that counts as much as it may."""
    keras.utils.set_random_seed(0)
    model = PaperCounter(subject_config, with_backbone=False)
    model.front_end.region_stage.set_up(model.backbone, subject_config.rival_classes)
    model.head.count.stop_logit.assign(-100)
    model.save_folder(path := tmp_path_factory.mktemp("models") / "subject")
    return path


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Ten images of noise, and `instances.json`, where image i has i % 3 dogs."""
    path, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    instances = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "dog"}, {"id": 2, "name": "cat"}]}
    for index in range(10):
        Image.fromarray(random.integers(256, size=(40, 60 + index, 3), dtype=np.uint8)).save(path / f"{index}.png")
        instances["images"].append({"id": index, "file_name": f"{index}.png", "width": 60 + index, "height": 40})
        for dog in range(index % 3):
            instances["annotations"].append({"image_id": index, "category_id": 1, "bbox": [20 * dog, 5, 12, 10]})
    (path / "instances.json").write_text(json.dumps(instances))
    return path


@pytest.fixture(scope="session")
def tiny_records(photos, tiny_config, tmp_path_factory):
    questions, skipped = box_questions.read_instances(photos / "instances.json", absent_per_image=2, seed=0)
    job = question_job.QuestionJob(questions, PatchMaker(tiny_config).from_photographs(photos))
    return writer.write_records(job, skipped, tmp_path_factory.mktemp("records") / "r").path


@pytest.fixture(scope="session")
def small_captioner(tmp_path_factory):
    """Overrides that make any captioning config small: a tiny SigLIP with a 4x4 map, and a narrow decoder."""
    values = {"backbone": tiny_backbones.write_siglip(tmp_path_factory.mktemp("siglip")), "map_cells": 0}
    values |= {"image_size": 32, "num_regions": 4, "units": 16, "min_word_count": 1, "max_words": 3}
    values |= {"batch_size": 4, "warmup_steps": 2, "max_steps": 4, "checkpoint_steps": 1000, "colour_weight": 0}
    return {key: str(value) for key, value in values.items()}


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Four images of a coloured shape, and `captions.csv`, with two captions for the first and one for the others."""
    path, rows = tmp_path_factory.mktemp("scenes"), ["image,caption", "red.png,A red box"]
    for index, (colour, caption) in enumerate(SCENES.items()):
        image = Image.new("RGB", (90, 60 + index), "gray")
        getattr(ImageDraw.Draw(image), ("rectangle", "ellipse")[index % 2])(
            (8 + 8 * index, 10, 50 + 8 * index, 50), colour
        )
        image.save(path / f"{colour}.png")
        rows.append(f"{colour}.png,{caption.capitalize()}.")
    (path / "captions.csv").write_text("\n".join(rows))
    return path


@pytest.fixture(scope="session")
def scene_records(scenes, small_captioner, tmp_path_factory):
    """With mirrored features and EdgeBoxes, so that they serve every config."""
    config = configuration.load("captioner", small_captioner | {"regions": "proposals", "flip": True})
    images, skipped = captions.by_image(captions.read_entries(scenes / "captions.csv"))
    job = caption_job.CaptionJob(images, sources.ImageFolder(scenes, read_file), config)
    return writer.write_records(job, skipped, tmp_path_factory.mktemp("records") / "scenes").path


@pytest.fixture(scope="session")
def train_small(scene_records, small_captioner, tmp_path_factory):
    """Trains a config in small on the scenes, with them as dev too. Returns the model folder."""

    def train(name, init_from=None, workdir=None, **changes):
        config = configuration.load(name, small_captioner | {key: str(value) for key, value in changes.items()})
        workdir = workdir or tmp_path_factory.mktemp("run")
        tfcount.train(
            config, train=[scene_records], dev=[scene_records], workdir=workdir, init_from=init_from and str(init_from)
        )
        return workdir / "model"

    return train


@pytest.fixture(scope="session")
def tiny_captioner(train_small):
    """The folder of a model that knows the scenes by heart."""
    return train_small("captioner", region_units=16, **BY_HEART)


def fetch_or_skip(config, files):
    try:
        return hub.fetch(config.backbone, config.backbone_revision, files)
    except tfcount.TfcountError as error:
        pytest.skip(f"Needs {config.backbone}. {error}")


@pytest.fixture(scope="session")
def real_backbone():
    return fetch_or_skip(configuration.load("counter"), owlvit.FILES)


@pytest.fixture(scope="session")
def captioner():
    fetch_or_skip(configuration.load("captioner"), image_encoder.FILES)
    return tfcount.load("captioner")


@pytest.fixture(scope="session")
def counter(real_backbone):
    return tfcount.load("counter")


@pytest.fixture(scope="session")
def real_data():
    if not (path := os.environ.get("TFCOUNT_DATA")):
        pytest.skip("Needs the real data sets. Name their folder in $TFCOUNT_DATA.")
    return Path(path).absolute()


@dataclasses.dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def _shortcuts(request, monkeypatch):
    """METEOR's Java takes ten seconds to start, and tracing a counter as long. So tests trace late, as commands do."""
    if not request.node.get_closest_marker("no_shortcuts"):
        monkeypatch.setattr(caption_scores, "meteor", lambda *captions: None)
        monkeypatch.setattr(graphs, "_is_late", True)
        monkeypatch.setattr(graphs, "_EAGER_CALLS", 6)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command line in this process."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["tfcount", *map(str, arguments)])
        status = 0
        try:
            main()
        except SystemExit as stop:
            status = stop.code
        return Run(status, *capsys.readouterr())

    return run


def captions_of(model, scenes):
    captioner = tfcount.load(model)
    return {colour: captioner.caption(scenes / f"{colour}.png").caption for colour in SCENES}
