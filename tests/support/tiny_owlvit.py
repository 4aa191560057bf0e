"""A checkpoint with OWL-ViT's layout, a few thousand random weights, and a vocabulary of bytes."""

import json

import numpy as np
import safetensors.numpy

from tfcount.text.clip_tokenizer import byte_symbols

WIDTH, QUERY_WIDTH, PATCH_SIZE, IMAGE_SIZE, TEXT_LENGTH, LAYERS, HEADS = 16, 8, 8, 64, 32, 2, 2
MERGES = ("d o", "do g</w>", "o f</w>", "a a", "aa aa")


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    tokens = [*byte_symbols(), *(symbol + "</w>" for symbol in byte_symbols())]
    tokens.insert(0, tokens.pop(ord("!")))
    tokens += [merge.replace(" ", "") for merge in MERGES] + ["<|startoftext|>", "<|endoftext|>"]
    (folder / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *MERGES]))

    tower = {"hidden_size": WIDTH, "num_attention_heads": HEADS, "num_hidden_layers": LAYERS, "layer_norm_eps": 1e-5}
    config = {
        "projection_dim": QUERY_WIDTH,
        "text_config": {**tower, "max_position_embeddings": TEXT_LENGTH},
        "vision_config": {**tower, "patch_size": PATCH_SIZE, "image_size": IMAGE_SIZE},
    }
    (folder / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(_weights(len(tokens)), folder / "model.safetensors")
    return folder


def _weights(vocabulary_size):
    vision, text = "owlvit.vision_model", "owlvit.text_model"
    shapes = {
        f"{vision}.embeddings.patch_embedding.weight": (WIDTH, 3, PATCH_SIZE, PATCH_SIZE),
        f"{vision}.embeddings.position_embedding.weight": (1 + (IMAGE_SIZE // PATCH_SIZE) ** 2, WIDTH),
        f"{vision}.embeddings.class_embedding": (WIDTH,),
        f"{text}.embeddings.token_embedding.weight": (vocabulary_size, WIDTH),
        f"{text}.embeddings.position_embedding.weight": (TEXT_LENGTH, WIDTH),
        "owlvit.text_projection.weight": (QUERY_WIDTH, WIDTH),
    }
    norms = [f"{vision}.pre_layernorm", f"{vision}.post_layernorm", f"{text}.final_layer_norm", "layer_norm"]
    linears = {"box_head.dense0": WIDTH, "box_head.dense1": WIDTH, "box_head.dense2": 4}
    linears |= {"class_head.dense0": QUERY_WIDTH, "class_head.logit_shift": 1, "class_head.logit_scale": 1}
    for block in (f"{tower}.encoder.layers.{index}" for tower in (vision, text) for index in range(LAYERS)):
        norms += [f"{block}.layer_norm1", f"{block}.layer_norm2"]
        linears |= {f"{block}.self_attn.{part}_proj": WIDTH for part in ("q", "k", "v", "out")}
        linears |= {f"{block}.mlp.fc1": WIDTH, f"{block}.mlp.fc2": WIDTH}
    for name, outputs in linears.items():
        shapes |= {f"{name}.weight": (outputs, WIDTH), f"{name}.bias": (outputs,)}
    shapes |= {f"{name}.{part}": (WIDTH,) for name in norms for part in ("weight", "bias")}
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.2, shape).astype(np.float32) for name, shape in shapes.items()}
    for name in norms:
        weights[f"{name}.weight"] += 1
    return weights
