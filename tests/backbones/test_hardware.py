"""The choice of a precision, and its way through every verb."""

import json

import pytest
import tensorflow as tf

import tfcount
from tests.conftest import ROOT
from tfcount import configuration
from tfcount.backbones import hardware, rounded
from tfcount.captioning import image_encoder
from tfcount.configuration.schema import Config
from tfcount.records import shards, writer
from tfcount.records.record_folder import RecordFolder
from tfcount.saving import migrations
from tfcount.saving.model_folder import ModelFolder

ZEN_3, CASCADE_LAKE, SAPPHIRE_RAPIDS = (
    "fma avx2",
    "avx2 avx512f avx512_vnni",
    "avx512_vnni avx512_bf16 amx_bf16 amx_int8",
)


@pytest.fixture
def machine(monkeypatch):
    def become(flags, has_gpu=False, tensorflow="2.22.1"):
        monkeypatch.delenv("TFCOUNT_PRECISION", raising=False)
        monkeypatch.setattr(hardware, "_processor_flags", lambda: frozenset(flags.split()))
        monkeypatch.setattr(hardware, "_has_gpu", lambda: has_gpu)
        monkeypatch.setattr(tf, "__version__", tensorflow)

    return become


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ((ZEN_3,), "float32"),
        ((CASCADE_LAKE,), "int8"),
        ((SAPPHIRE_RAPIDS,), "int8"),
        (("avx512_bf16",), "bfloat16"),
        ((CASCADE_LAKE, True), "float16"),
        ((CASCADE_LAKE, False, "2.20.0"), "float32"),
        ((CASCADE_LAKE, False, "3.0.0rc1"), "int8"),
    ],
)
def test_the_shipped_models_take_the_machine_s_quickest(machine, description, expected):
    machine(*description)
    for name in ("counter", "captioner"):
        for config in (ModelFolder.open(name, Config).config, configuration.load(name)):
            assert (hardware.precision_for(config), hardware.precision_for(config, "float32")) == (expected, "float32")


@pytest.mark.parametrize(("int8", "expected"), [(False, "float32"), (True, "int8")])
def test_a_folder_from_before_the_choice_keeps_its_precision(machine, int8, expected):
    machine(SAPPHIRE_RAPIDS, has_gpu=True)
    stored = json.loads((ROOT / "tests/compatibility/8306b38/models/subject/model.json").read_text())
    stored["config"]["int8"] = int8
    config = configuration.loading.from_stored(migrations.model(stored)["config"], "model.json")
    assert (hardware.precision_for(config), hardware.precision_for(config, "auto")) == (expected, "float16")


def test_another_precision_is_refused(cli, many_model, photos, monkeypatch):
    with pytest.raises(ValueError, match="precision must be one of auto, float32, int8, bfloat16, float16, not 'half'"):
        tfcount.load(many_model, precision="half")
    command = ("count", photos / "0.png", "dogs", f"--model={many_model}")
    assert cli(*command, "--precision=half").status == 2
    monkeypatch.setenv("TFCOUNT_PRECISION", "half")
    assert cli(*command).err.startswith("error: $TFCOUNT_PRECISION must be one of")


def test_float32_answers_alike_on_every_machine(machine, many_model, photos, monkeypatch):
    monkeypatch.setattr(rounded, "_LARGEST", 7)  # So coarse that it surely shows
    machine(ZEN_3)
    exact = tfcount.load(many_model).count(photos / "0.png", "dogs")
    machine(CASCADE_LAKE)
    assert tfcount.load(many_model, precision="float32").count(photos / "0.png", "dogs") == exact
    counter = tfcount.load(many_model)
    near = counter.count(photos / "0.png", "dogs")
    assert counter.precision == "int8" and near.count and near.scores != exact.scores


@pytest.mark.slow
def test_records_go_on_in_the_precision_that_they_began_with(
    machine, cli, photos, many_config_file, many_model, tiny_model, tmp_path, monkeypatch
):
    def prepare(output, *flags):
        inputs = (f"--annotations={photos / 'instances.json'}", f"--images={photos}")
        return cli("prepare", "boxes", *inputs, f"--config={many_config_file}", f"--output={output}", *flags)

    def write_one(shard, *arguments):
        if shard.number:
            raise KeyboardInterrupt
        write(shard, *arguments)

    machine(ZEN_3)
    monkeypatch.setattr(writer, "IMAGES_PER_SHARD", 5)
    write = shards.Shard.write
    with monkeypatch.context() as patch:
        patch.setattr(shards.Shard, "write", write_one)
        assert prepare(tmp_path / "old").status == 130
    machine(CASCADE_LAKE)
    assert "Resuming after 5 of 10" in prepare(tmp_path / "old").err
    assert "already prepared" in prepare(tmp_path / "old").err
    prepare(tmp_path / "new")
    prepare(tmp_path / "half", "--precision=float16")
    noted = [list(RecordFolder.open(tmp_path / name).features.items())[3:] for name in ("old", "new", "half")]
    assert noted == [[], [("int8", True)], [("precision", "float16")]]
    scored = cli("evaluate", f"--model={tiny_model}", f"--data={tmp_path / 'new'}", "--precision=float32")
    assert scored.status == 0 and "new holds features in int8. For float32 throughout" in scored.err


def test_a_backbone_that_cannot_round_says_so_if_it_is_told_to(machine, caplog, monkeypatch):
    machine(CASCADE_LAKE)
    monkeypatch.setattr(image_encoder._log, "handlers", [caplog.handler])
    config = configuration.load("coco_grid")
    assert image_encoder.precision_for(config, "auto") == "float32" and not caplog.text
    assert image_encoder.precision_for(config, "int8") == "float32" and "computes in float32" in caplog.text
