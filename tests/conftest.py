"""Most tests run the real code on a tiny random backbone. Those that need OWL-ViT or real data skip without them."""

import dataclasses
import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tfcount
from tests import tiny_owlvit
from tfcount import configuration
from tfcount.backbones import hub, owlvit
from tfcount.cli.main import main
from tfcount.data import coco, features, prepare
from tfcount.models import folder
from tfcount.models.counter import Counter

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    return tiny_owlvit.write(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def tiny_config_file(tiny_backbone, tmp_path_factory):
    values = {"backbone": str(tiny_backbone), "image_size": 48, "num_regions": 8, "max_count": 4, "units": 8}
    values |= {"rival_classes": ["dog", "cat"], "batch_size": 8, "max_steps": 6, "checkpoint_steps": 2, "patience": 0}
    path = tmp_path_factory.mktemp("config") / "tiny.py"
    path.write_text(f"def get_config():\n    return {values!r}\n")
    return path


@pytest.fixture(scope="session")
def tiny_config(tiny_config_file):
    return configuration.load(str(tiny_config_file))


@pytest.fixture(scope="session")
def tiny_model(tiny_config, tmp_path_factory):
    """The folder of a model that counts as much as it may."""
    model = Counter(tiny_config)
    model.encode_rivals()
    model.head.irlc.stop_logit.assign(-100)
    path = tmp_path_factory.mktemp("models") / "tiny"
    folder.save(model, path)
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
    questions, skipped = coco.read_instances(photos / "instances.json", absent_per_image=2, seed=0)
    source = features.BackboneFeatures(photos, tiny_config)
    return prepare.write_records(questions, skipped, source, tiny_config, tmp_path_factory.mktemp("records") / "r").path


@pytest.fixture(scope="session")
def real_backbone():
    config = configuration.load("counter")
    try:
        return hub.fetch(config.backbone, config.backbone_revision, owlvit.FILES)
    except tfcount.TfcountError as error:
        pytest.skip(f"Needs OWL-ViT. {error}")


@pytest.fixture(scope="session")
def counter(real_backbone):
    return tfcount.load("counter")


@pytest.fixture(scope="session")
def real_data():
    path = Path(os.environ.get("TFCOUNT_DATA", ROOT / "../shared/data"))
    if not path.is_dir():
        pytest.skip("Needs the real data sets. Name their folder in $TFCOUNT_DATA.")
    return path


@dataclasses.dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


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
