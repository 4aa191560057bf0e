"""Folders that describe small backbones for the captioner and the matcher."""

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


def write_dinov2_weights(path, width=8):
    """Has two random blocks, and patches of 14 px."""
    shapes = {
        "embeddings.patch_embeddings.projection.weight": (width, 3, 14, 14),
        "embeddings.patch_embeddings.projection.bias": (width,),
        "embeddings.position_embeddings": (1, 10, width),
        "embeddings.cls_token": (1, 1, width),
    }
    linears = [*(f"attention.attention.{part}" for part in ("query", "key", "value")), "attention.output.dense"]
    for block in ("encoder.layer.0", "encoder.layer.1"):
        for name in (*linears, "mlp.fc1", "mlp.fc2", "norm1", "norm2"):
            shapes |= {
                f"{block}.{name}.weight": (width,) * (1 + ("norm" not in name)),
                f"{block}.{name}.bias": (width,),
            }
        shapes |= {f"{block}.layer_scale{number}.lambda1": (width,) for number in (1, 2)}
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
    safetensors.numpy.save_file(weights, path / "model.safetensors")
    config = {"hidden_size": width, "num_attention_heads": 2, "layer_norm_eps": 1e-6, "patch_size": 14}
    (path / "config.json").write_text(json.dumps(config))
    return path


def write_name_check(path, logit=0.0, width=16):
    """Is a SigLIP with a text tower and a vocabulary of letters, whose logit for any name is about `logit`."""
    weights = safetensors.numpy.load_file(write_siglip(path, width, patch=56) / "model.safetensors")
    weights |= {name.replace("vision", "text"): own for name, own in weights.items() if ".encoder." in name}
    vocabulary = [[piece, -1.0] for piece in ("<pad>", "</s>", "<unk>", "▁", *"abcdefghijklmnopqrstuvwxyz")]
    shapes = {"embeddings.token_embedding.weight": (len(vocabulary), width), "head.weight": (width, width)}
    shapes |= {"embeddings.position_embedding.weight": (24, width)}
    shapes |= dict.fromkeys(("head.bias", "final_layer_norm.weight", "final_layer_norm.bias"), (width,))
    random = np.random.default_rng(1)
    weights |= {f"text_model.{name}": random.normal(0, 1, shape).astype("f") for name, shape in shapes.items()}
    weights |= {"logit_scale": np.zeros(1, "f"), "logit_bias": np.full(1, logit, "f")}
    safetensors.numpy.save_file(weights, path / "model.safetensors")
    config = json.loads((path / "config.json").read_text())
    (path / "config.json").write_text(json.dumps(config | {"text_config": config["vision_config"]}))
    (path / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}}))
    return path


def write_siglip(path, width=16, patch=8):
    """Has random weights, a map of 4x4 patches, and no text tower."""
    name, block = "vision_model", "vision_model.encoder.layers.0"
    shapes = {
        f"{name}.embeddings.patch_embedding.weight": (width, 3, patch, patch),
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
