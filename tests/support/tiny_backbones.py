"""Folders that describe small backbones for the captioner. They hold no weights, so use them with pretrained=False."""

import json


def write_dinov2(path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "mlp_ratio": 2}
    others = {"layerscale_value": 1.0, "use_swiglu_ffn": False, "hidden_dropout_prob": 0.0, "drop_path_rate": 0.0}
    config = {"model_type": "dinov2", "image_size": 32, "patch_size": 8, **sizes, **others}
    (path / "config.json").write_text(json.dumps(config))
    (path / "model.safetensors").touch()
    return path
