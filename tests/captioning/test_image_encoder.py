import shutil

import keras
import numpy as np
import pytest

from tests.conftest import ROOT, fetch_or_skip
from tfcount import TfcountError, configuration
from tfcount.captioning import image_encoder
from tfcount.captioning.image_encoder import ImageEncoder
from tfcount.captioning.model import Captioner
from tfcount.images.decode import read_image
from tfcount.images.resize import resize

COINS = read_image(ROOT / "examples/coins.jpg")


def test_on_vgg_16_a_new_transformer_gives_the_grid_of_conv5():
    """With random weights. The pretrained ones have the same layers. Colours pass by the convolution."""
    small, regions = {"pretrained": "False", "image_size": "64", "num_regions": "16", "units": "8"}, {}
    small["colour_weight"] = "24"
    for name in ("coco_grid", "coco_transformer"):
        model = Captioner(configuration.load(name, small), ["<end>", "<unknown>", "coin"])
        regions[name] = model.head.regions(model.pretrained.encoder(resize(COINS[None], 64)))
    assert [tuple(regions["coco_grid"][key].shape) for key in ("features", "image_code")] == [(1, 16, 576), (1, 4096)]
    assert np.std(regions["coco_grid"]["features"][..., :512], axis=1).max() > 1
    for key, values in regions["coco_grid"].items():
        np.testing.assert_allclose(regions["coco_transformer"][key], values, rtol=1e-3, atol=1e-2 * (key == "features"))


def test_vgg_16_says_how_to_do_without_a_network(monkeypatch):
    def offline(**arguments):
        raise Exception("URL fetch failure")

    monkeypatch.setattr(keras.applications, "VGG16", offline)
    with pytest.raises(TfcountError, match=r"URL fetch failure.*--backbone_dir"):
        ImageEncoder(configuration.load("coco_grid"))


def test_a_pretrained_resnet_ignores_its_batch_even_in_training():
    config = configuration.load(
        "captioner", {"backbone": "timm/resnet18.a1_in1k", "image_size": 96, "colour_weight": 24}
    )
    fetch_or_skip(config, image_encoder.FILES)
    resnet, pixels = ImageEncoder(config), resize(np.stack([COINS, 255 - COINS]), 96)
    assert (resnet.map_shape, resnet.code_shape) == ((3, 3, 512 + 64), (512,))
    together, alone = resnet(pixels, training=True), resnet(pixels[:1])
    np.testing.assert_allclose(together["feature_map"][:1], alone["feature_map"], atol=1e-3)


@pytest.mark.parametrize("backbone", [pytest.param("vgg16", marks=pytest.mark.slow), "timm/resnet18.a1_in1k"])
def test_a_second_pass_gives_the_large_image_s_map_and_the_small_one_s_code(backbone):
    def encoder(size, scale):
        values = {"backbone": backbone, "pretrained": backbone != "vgg16", "image_size": size, "map_scale": scale}
        if (config := configuration.load("coco_proposals", values)).pretrained:
            fetch_or_skip(config, image_encoder.FILES)
        return ImageEncoder(config)

    small = resize(COINS[None], 32).numpy()
    large = small.repeat(2, axis=1).repeat(2, axis=2)
    both, one_pass = encoder(32, 2), encoder(64, 1)
    for theirs, ours in zip(one_pass.weights, both.weights, strict=True):
        if theirs.shape == ours.shape:  # All but VGG-16's first dense layer
            theirs.assign(ours)
    np.testing.assert_allclose(both(large)["feature_map"], one_pass(large)["feature_map"], rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(both(large)["image_code"], both._run_network(small)["image_code"], rtol=1e-3, atol=1e-3)


def test_a_backbone_of_one_size_makes_one_pass(small_captioner):
    assert configuration.load("coco_proposals").input_size == 448
    assert configuration.load("coco_proposals", small_captioner).input_size == 32


def test_one_folder_can_hold_several_backbones(small_captioner, tiny_backbone, tmp_path):
    config = configuration.load("captioner", small_captioner | {"backbone": "someone/tiny"})
    with pytest.raises(TfcountError, match="put this one's files in its subfolder tiny"):
        ImageEncoder(config, tiny_backbone)
    (tmp_path / "tiny").symlink_to(small_captioner["backbone"])
    assert ImageEncoder(config, tmp_path).map_shape == (4, 4, 16)


def test_damaged_weights_are_named(small_captioner, tmp_path):
    (shutil.copytree(small_captioner["backbone"], tmp_path / "cut") / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(TfcountError, match="cannot read the backbone's weights"):
        ImageEncoder(configuration.load("captioner", small_captioner | {"backbone": str(tmp_path / "cut")}))
