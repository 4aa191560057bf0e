"""Folders that describe small backbones for the captioner."""

import json

import numpy as np
import safetensors.numpy


def write_dinov2(path):
    """Holds no weights, so use it with pretrained=False."""
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "mlp_ratio": 2}
    others = {"layerscale_value": 1.0, "use_swiglu_ffn": False, "hidden_dropout_prob": 0.0, "drop_path_rate": 0.0}
    config = {"model_type": "dinov2", "image_size": 32, "patch_size": 8, **sizes, **others}
    (path / "config.json").write_text(json.dumps(config))
    (path / "model.safetensors").touch()
    return path


def write_siglip(path, width=16):
    """Has random weights, a 4x4 map at 32 px, and no text tower."""
    name, block = "vision_model", "vision_model.encoder.layers.0"
    shapes = {
        f"{name}.embeddings.patch_embedding.weight": (width, 3, 8, 8),
        f"{name}.embeddings.patch_embedding.bias": (width,),
        f"{name}.embeddings.position_embedding.weight": (16, width),
        f"{name}.head.probe": (1, 1, width),
        f"{name}.head.attention.in_proj_weight": (3 * width, width),
        f"{name}.head.attention.in_proj_bias": (3 * width,),
    }
    norms = [f"{name}.post_layernorm", f"{name}.head.layernorm", f"{block}.layer_norm1", f"{block}.layer_norm2"]
    linears = [f"{block}.self_attn.{part}_proj" for part in ("q", "k", "v", "out")]
    linears += [f"{name}.head.attention.out_proj", *(f"{at}.mlp.fc{n}" for at in (block, f"{name}.head") for n in "12")]
    shapes |= {f"{own}.weight": (width, width) for own in linears} | {
        f"{own}.bias": (width,) for own in linears + norms
    }
    random = np.random.default_rng(0)
    weights = {own: random.normal(0, 0.2, shape).astype(np.float32) for own, shape in shapes.items()}
    weights |= {f"{own}.weight": np.ones(width, np.float32) for own in norms}
    safetensors.numpy.save_file(weights, path / "model.safetensors")
    tower = {"hidden_size": width, "num_attention_heads": 2, "num_hidden_layers": 1}
    (path / "config.json").write_text(json.dumps({"model_type": "siglip", "vision_config": tower}))
    return path
