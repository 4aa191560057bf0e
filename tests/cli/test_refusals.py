"""What `prepare`, `train`, `evaluate` and `export` refuse: in one line, before any work, and with nothing changed."""

import json
import shutil

import pytest

from tests.support.remote import contents
from tfcount import configuration
from tfcount.backbones import hub
from tfcount.captioning import image_encoder
from tfcount.io import storage
from tfcount.records import sources
from tfcount.records.record_folder import RecordFolder

PREPARE = "prepare boxes --annotations=photos/instances.json --images=photos --config=tiny.py"
TRAIN = "train --config=tiny.py --train=records"
NEWER = "has format version 99, and this tfcount reads up to"
OTHER_FEATURES = "its features were made with image_size=96, but image_size=48 is needed"
REFUSALS = {
    f"{TRAIN} --workdir=run": "run: holds a run with seed=7, not 0",
    f"{TRAIN} --workdir=busy.partial": "busy.partial: another run is using it",
    f"{PREPARE} --output=busy": "busy: another run is using it",
    "export --model=model --output=busy.partial": "busy.partial: another run is using it",
    f"{TRAIN} --dev=other-records --workdir=new": OTHER_FEATURES,
    "evaluate --model=model --data=other-records": OTHER_FEATURES,
    f"{PREPARE.replace('--images=photos', '--features=other-records')} --output=new": OTHER_FEATURES,
    "train --config=howmany_irlc --train=records --workdir=new": "holds patches, but this model needs object proposals",
    "train --config=captioner --train=records --workdir=new": "these records are for counting",
    f"{TRAIN} --dev=newer-records --workdir=new": NEWER,
    f"{TRAIN} --init_from=newer-model --workdir=new": NEWER,
    f"{TRAIN} --workdir=newer-run": NEWER,
    f"{PREPARE} --output=newer-records": NEWER,
    "evaluate --model=model --data=newer-records": NEWER,
    "evaluate --model=model --model=newer-model --data=records": NEWER,
    "export --model=newer-model --output=new": NEWER,
    f"{TRAIN} --workdir=new --config.learing_rate=1": "Did you mean learning_rate?",
    f"{PREPARE} --output=new --config.imagesize=1": "Did you mean image_size?",
    "train --config=misspelt.py --train=records --workdir=new": "Did you mean max_steps?",
    **{
        f"{command}={place}": f"{place}: holds something else"
        for command in (f"{TRAIN} --workdir", f"{PREPARE} --output", "export --model=model --output")
        for place in ("photos", "by-year", "tiny.py")
    },
}


@pytest.fixture(scope="module")
def folder(photos, tiny_config_file, tiny_records, tiny_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("refusals")

    def copy(source, name, file=None, change=None):
        shutil.copytree(source, path / name)
        if file:
            content = json.loads((path / name / file).read_text())
            change(content)
            storage.write_json(path / name / file, content)

    for source, name in (
        (photos, "photos"),
        (photos, "by-year/2024"),
        (tiny_records, "records"),
        (tiny_model, "model"),
    ):
        copy(source, name)
    copy(tiny_records, "other-records", "manifest.json", lambda content: content["features"].update(image_size=96))
    copy(tiny_records, "newer-records", "manifest.json", lambda content: content.update(format_version=99))
    copy(tiny_model, "newer-model", "model.json", lambda content: content.update(format_version=99))
    for name, version in (("run", 2), ("newer-run", 99)):
        copy(tiny_model, f"{name}/model")
        config = configuration.load(tiny_config_file, {"seed": 7}).to_dict()
        storage.write_json(path / name / "run.json", {"format_version": version, "config": config, "data": {}})
    shutil.copy(tiny_config_file, path / "tiny.py")
    (path / "misspelt.py").write_text("def get_config():\n    return {'max_stpes': 1}\n")
    (path / "busy.partial").mkdir()
    with storage.exclusive(path / "busy.partial/.lock", path):
        yield path


def files(folder):
    return {name: content for name, content in contents(folder).items() if not name.endswith(".lock")}


@pytest.mark.parametrize(("line", "message"), REFUSALS.items(), ids=REFUSALS)
def test_it_is_refused_before_any_work(cli, folder, monkeypatch, line, message):
    work = (hub, "fetch"), (image_encoder.ImageEncoder, "__init__"), (sources.ImageFolder, "version")
    for owner, name in (*work, (RecordFolder, "shard_records")):
        monkeypatch.setattr(owner, name, lambda *_, name=name: pytest.fail(f"{name} was called."))
    monkeypatch.chdir(folder)
    before, run = files(folder), cli(*line.split())
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1)
    assert message in run.err
    assert (files(folder), (folder / "new").exists()) == (before, False)
