"""Freezes a release: makes one of each thing that users store, and notes its answers and its public surface.

Run it by hand, once for each release, with that release installed and never with the working tree's code. From the
root of the repository, with the development environment active:

    git worktree add /tmp/source COMMIT
    pip install --no-deps --target=/tmp/frozen/site /tmp/source
    ln -s "$PWD/tests" /tmp/frozen/tests
    (cd /tmp/frozen && PYTHONPATH=/tmp/frozen/site python -m tests.compatibility.make_fixtures COMMIT)

That writes tests/compatibility/COMMIT/, which the tests find by themselves. An earlier release's folder is never made
again: if a test of it fails, users' files have stopped working.

Before committing, look for near ties by running the tests as an older CPU would:

    TF_ENABLE_ONEDNN_OPTS=0 XLA_FLAGS=--xla_cpu_max_isa=SSE4_2 pytest tests/compatibility -m ''
"""

import base64
import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import pkgutil
import re
import runpy
import shutil
import signal
import sys
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import safetensors.numpy
import tensorflow as tf
from PIL import Image, ImageDraw

import tfcount
from tests.compatibility import observe
from tests.compatibility.observe import OWN_HEAD, succeed

WIDTH = 8
NUM_PHOTOS, NUM_FEATURE_ROWS = 8, 66  # A shard holds 64 images.
PHOTO_SIZE = (60, 40)
COLOURS = ("red", "green", "blue", "yellow")
# Enough steps follow the interruption to move the weights at the end of a cosine, and too few for rounding to add up.
STOP, LAST_STEP = 120, 134


def settings(**values):
    return [f"--config.{key}={value}" for key, value in values.items()]


OWLVIT = settings(backbone="./backbones/owlvit", image_size=32)
SUBJECT = ["--config=counter", *OWLVIT, *settings(rival_classes=["dog", "cat"], absent_per_image=1)]
PAPER = [*OWLVIT, *settings(proposal_classes=["dog", "cat"], num_regions=6)]
DINOV2 = settings(backbone="./backbones/dinov2", image_size=32, num_regions=4)
QUESTIONS, BOXES = "--questions=inputs/questions.csv", "--annotations=inputs/instances.json"
CAPTIONS, PHOTOS = "--captions=inputs/captions.csv", "--images=inputs/photos"
FEATURES, PROPOSALS = "--features=inputs/features.tsv", "--proposals=inputs/proposals.jsonl"

RECORDS = {
    "questions": ["questions", QUESTIONS, PHOTOS, *SUBJECT],
    "boxes": ["boxes", BOXES, "--features=records/questions", *SUBJECT],
    "owlvit_proposals": [
        *("questions", QUESTIONS, PHOTOS, "--region_descriptions=inputs/phrases.json"),
        *("--config=howmany_irlc", *PAPER),
    ],
    "feature_files": [
        *("howmany_qa", "--vqa=inputs/vqa", FEATURES, "--region_descriptions=inputs/vg/region_descriptions.json"),
        "--config=howmany_irlc",
    ],
    "captions": ["captions", CAPTIONS, PHOTOS, "--config=captioner", *DINOV2],
    "caption_proposals": ["captions", CAPTIONS, PHOTOS, PROPOSALS, "--config=coco_proposals", *DINOV2],
}

_RUN = settings(batch_size=8, max_steps=LAST_STEP, checkpoint_steps=STOP, patience=0, xla=False, learning_rate=0.02)
_SUBJECT = settings(num_regions=8, max_count=4, units=8, projection_units=4, interaction_units=4, warmup_steps=5)
_SUBJECT += settings(unlikely_subjects=["anvil", "banjo"], dropout=0.1, share_absent=0.03, pick_weight=8, box_weight=1)
_PAPER = settings(embedding_units=2, lstm_units=4, units=6, max_words=5, max_count=4, interaction_units=4)
_PAPER += [*PAPER, *settings(captions_per_image=2, dropout=0.1, plateau_steps=11, word_vectors="inputs/glove.txt")]
_CAPTIONER = [*DINOV2, *settings(units=8, min_word_count=1, max_words=5, warmup_steps=5, dropout=0.1)]
_GRID = [*_CAPTIONER, *settings(region_units=8)]
_OWN = [OWN_HEAD, *settings(head="compatibility>OwnHead", head_options={"scale": 2.0})]
_TUNING = settings(backbone_learning_rate=0.005, num_regions=16)

# Each model's records, and the rest of its `train` command
MODELS = {
    "subject": (["questions", "boxes"], [*SUBJECT, *_SUBJECT]),
    "irlc": (["owlvit_proposals"], ["--config=howmany_irlc", *_PAPER]),
    "own_head": (["owlvit_proposals"], ["--config=howmany_softcount", *_PAPER, *_OWN]),
    "softcount": (["feature_files"], ["--config=howmany_softcount", *_PAPER]),
    "updown": (["feature_files"], ["--config=howmany_updown", *_PAPER, *settings(precision="mixed_float16")]),
    "lstm": (["feature_files"], ["--config=howmany_lstm", *_PAPER]),
    "guess1": (["feature_files"], ["--config=howmany_guess1", *_PAPER]),
    "grid": (["captions"], ["--config=captioner", *_GRID]),
    "self_critical": (
        ["captions"],
        ["--config=captioner_self_critical", *_GRID, "--init_from=models/grid", *settings(learning_rate=0.005)],
    ),
    "proposals": (["caption_proposals"], ["--config=coco_proposals", *_CAPTIONER]),
    "transformer": (["caption_proposals"], ["--config=coco_transformer_finetune", *_CAPTIONER, *_TUNING]),
}
INTERRUPTED = ("subject", "irlc", "own_head", "softcount", "updown", "grid", "self_critical", "transformer")
IN_PYTHON = {"subject": ("2.png", "How many cats?"), "irlc": ("7.png", "How many dogs?"), "grid": ("7.png", None)}
MODULES = ("tfcount", "tfcount.layers", "tfcount.losses", "tfcount.datasets", "tfcount.inference")
EXPORTED = ("subject", "irlc", "softcount", "grid", "proposals", "transformer")


@dataclasses.dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


def cli(*arguments, interrupt_at=None):
    """Runs `python -m tfcount` in this process, with a Ctrl-C when it logs `interrupt_at`."""

    class Log(io.StringIO):
        def write(self, text):
            if interrupt_at and interrupt_at in text:
                signal.raise_signal(signal.SIGINT)
            return super().write(text)

    out, err, status = io.StringIO(), Log(), 0
    with (
        mock.patch("sys.argv", ["tfcount", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            runpy.run_module("tfcount", run_name="__main__")
        except SystemExit as stop:
            status = stop.code
    return Run(status, out.getvalue(), err.getvalue())


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def write_for_reading(path, content):
    """JSON with a line for each key, in which a list of plain values or a parameter keeps to one line."""
    text = json.dumps(content, indent=1)
    for pattern in (r"\[[^\[\]{}]*\]", r'\{\s*"name":[^{}]*\}'):
        text = re.sub(pattern, lambda match: re.sub(r"\n *", "", re.sub(r",\n *", ", ", match[0])), text)
    write(path, text + "\n")


def write_weights(folder, shapes, linears, norms):
    for name, outputs in linears.items():
        shapes |= {f"{name}.weight": (outputs, WIDTH), f"{name}.bias": (outputs,)}
    shapes |= {f"{name}.{part}": (WIDTH,) for name in norms for part in ("weight", "bias")}
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}
    for name in norms:
        weights[f"{name}.weight"] += 1
    safetensors.numpy.save_file(weights, f"{folder}/model.safetensors")


def write_owlvit(folder):
    """Random weights in OWL-ViT's layout, with a vocabulary of bytes."""
    spare, merges = iter(range(256, 512)), ["d o", "do g</w>", "o f</w>"]
    symbols = [chr(byte if chr(byte).isprintable() and byte != ord(" ") else next(spare)) for byte in range(256)]
    tokens = [*symbols, *(f"{symbol}</w>" for symbol in symbols)]
    tokens.insert(0, tokens.pop(ord("!")))
    tokens += [*(merge.replace(" ", "") for merge in merges), "<|startoftext|>", "<|endoftext|>"]
    write(f"{folder}/vocab.json", {token: index for index, token in enumerate(tokens)})
    write(f"{folder}/merges.txt", "\n".join(["#version: 0.2", *merges]))
    tower = {"hidden_size": WIDTH, "num_attention_heads": 2, "num_hidden_layers": 1, "layer_norm_eps": 1e-5}
    config = {"projection_dim": WIDTH, "text_config": {**tower, "max_position_embeddings": 32}}
    write(f"{folder}/config.json", config | {"vision_config": {**tower, "patch_size": 8, "image_size": 48}})

    vision, text = "owlvit.vision_model", "owlvit.text_model"
    shapes = {
        f"{vision}.embeddings.patch_embedding.weight": (WIDTH, 3, 8, 8),
        f"{vision}.embeddings.position_embedding.weight": (1 + 6**2, WIDTH),
        f"{vision}.embeddings.class_embedding": (WIDTH,),
        f"{text}.embeddings.token_embedding.weight": (len(tokens), WIDTH),
        f"{text}.embeddings.position_embedding.weight": (32, WIDTH),
        "owlvit.text_projection.weight": (WIDTH, WIDTH),
    }
    norms = [f"{vision}.pre_layernorm", f"{vision}.post_layernorm", f"{text}.final_layer_norm", "layer_norm"]
    linears = {"box_head.dense0": WIDTH, "box_head.dense1": WIDTH, "box_head.dense2": 4}
    linears |= {"class_head.dense0": WIDTH, "class_head.logit_shift": 1, "class_head.logit_scale": 1}
    for block in (f"{vision}.encoder.layers.0", f"{text}.encoder.layers.0"):
        norms += [f"{block}.layer_norm1", f"{block}.layer_norm2"]
        linears |= {f"{block}.self_attn.{part}_proj": WIDTH for part in ("q", "k", "v", "out")}
        linears |= {f"{block}.mlp.fc1": WIDTH, f"{block}.mlp.fc2": WIDTH}
    write_weights(folder, shapes, linears, norms)


def write_dinov2(folder):
    config = {"model_type": "dinov2", "image_size": 32, "patch_size": 8, "hidden_size": WIDTH, "mlp_ratio": 1}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2, "layerscale_value": 1.0, "use_swiglu_ffn": False}
    write(f"{folder}/config.json", config | {"hidden_dropout_prob": 0.0, "drop_path_rate": 0.0})
    block = "encoder.layer.0"
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.mask_token": (1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + 4**2, WIDTH),
        "embeddings.patch_embeddings.projection.weight": (WIDTH, 3, 8, 8),
        "embeddings.patch_embeddings.projection.bias": (WIDTH,),
        **{f"{block}.layer_scale{number}.lambda1": (WIDTH,) for number in (1, 2)},
    }
    parts = "attention.attention.query attention.attention.key attention.attention.value attention.output.dense"
    linears = {f"{block}.{part}": WIDTH for part in (*parts.split(), "mlp.fc1", "mlp.fc2")}
    write_weights(folder, shapes, linears, [f"{block}.norm1", f"{block}.norm2", "layernorm"])


def write_photographs():
    """Photograph i has i % 4 "dogs", which are squares, on a noisy ground that keeps any two patches from tying."""
    random, (width, height) = np.random.default_rng(1), PHOTO_SIZE
    instances = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "dog"}, {"id": 2, "name": "cat"}]}
    questions, captions, proposals = ["image,question,count,question_id"], ["image,caption"], []
    Path("inputs/photos").mkdir(parents=True)
    for index in range(NUM_PHOTOS):
        name, count, colour = f"{index}.png", index % 4, COLOURS[index // 2]
        noise = random.integers(90, 166, size=(8, 12, 3), dtype=np.uint8)
        image = Image.fromarray(noise).resize(PHOTO_SIZE, Image.Resampling.NEAREST)
        instances["images"].append({"id": index, "file_name": name, "width": width, "height": height})
        for cell in random.permutation(16)[:count].tolist():
            x, y = 15 * (cell % 4), 10 * (cell // 4)
            ImageDraw.Draw(image).rectangle((x + 1, y + 1, x + 13, y + 8), colour)
            instances["annotations"].append({"image_id": index, "category_id": 1, "bbox": [x, y, 15, 10]})
        image.save(f"inputs/photos/{name}")
        questions.append(f"{name},How many dogs are there?,{count},{10 + index}")
        questions.append(f"{name},How many cats are on the bench?,{1 + index % 2},{20 + index}")
        what = ("no dogs", f"one {colour} dog", f"two {colour} dogs", f"three {colour} dogs")[count]
        captions += [f"{name},{what.capitalize()}.", f"{name},{what} here"][: 1 + index % 2]
        corners = random.integers(0, (35, 20), (5 - index % 3, 2))
        proposals.append(json.dumps({"image": name, "boxes": np.hstack([corners, np.add(corners, (24, 19))]).tolist()}))
    questions.append("missing.png,How many dogs?,1,30")
    write("inputs/instances.json", instances)
    for name, lines in {"questions.csv": questions, "captions.csv": captions, "proposals.jsonl": proposals}.items():
        write(f"inputs/{name}", "\n".join(lines) + "\n")
    write("inputs/glove.txt", "dog 1 0\ndogs 1 0.5\ncat 0 1\ncats -0.5 1\n")

    # A phrase is only used if it lies on a proposal, so these are boxes that the backbone proposes.
    succeed(cli, "prepare", "questions", QUESTIONS, PHOTOS, "--config=howmany_irlc", *PAPER, "--output=proposed")
    phrases = []
    for index, example in enumerate(observe.records("proposed")["examples"]):
        for number, box in enumerate(np.reshape(example["region_boxes"], (-1, 4))[:3] * np.tile(PHOTO_SIZE, 2)):
            bbox = [*box[:2].round(1).tolist(), *(box[2:] - box[:2]).round(1).tolist()]
            phrases.append({"image_id": index, "category_id": 1 + number % 2, "bbox": bbox})
    shutil.rmtree("proposed")
    write("inputs/phrases.json", instances | {"annotations": phrases})


def write_downloads():
    """VQA, Visual Genome and bottom-up features, in whose first two columns the dogs and the cats show."""
    random, (width, height) = np.random.default_rng(2), PHOTO_SIZE
    rows, questions, annotations, images, regions = [], [], [], [], []
    for index in range(NUM_FEATURE_ROWS):
        number, subject = 3 + index % 2, ("dog", "cat")[index % 3 == 0]
        count = index % 4 if subject == "dog" else 1 + index % 2
        features, corners = random.uniform(0, 1, (number, 4)), random.integers(0, (40, 25), (number, 2))
        features[:count, int(subject == "cat")] += 2
        arrays = (np.hstack([corners, np.add(corners, (20, 15))]), features)
        encoded = (base64.b64encode(values.astype("<f4").tobytes()).decode() for values in arrays)
        rows.append("\t".join([*map(str, (index, width, height, number)), *encoded]))
        ids, answers = {"question_id": 100 + index, "image_id": index}, [str(count)] * 8 + [str(count + 1)] * 2
        questions.append(ids | {"question": f"How many {subject}s are there?"})
        annotations.append(ids | {"multiple_choice_answer": str(count), "answers": [{"answer": a} for a in answers]})
        if count and index < 24:
            images.append({"image_id": 500 + index, "coco_id": index, "width": width, "height": height})
            box = dict(zip(("x", "y", "width", "height"), (*corners[0].tolist(), 20, 15), strict=True))
            regions.append({"id": 500 + index, "regions": [{"phrase": f"a {subject}", **box}]})
    write("inputs/features.tsv", "\n".join(rows) + "\n")
    write("inputs/vqa/v2_OpenEnded_mscoco_train2014_questions.json", {"questions": questions})
    write("inputs/vqa/v2_mscoco_train2014_annotations.json", {"annotations": annotations})
    write("inputs/vg/image_data.json", images)
    write("inputs/vg/region_descriptions.json", regions)


def freeze_records():
    commands = {name: {"command": ["prepare", *arguments]} for name, arguments in RECORDS.items()}
    for name, frozen in commands.items():
        succeed(cli, *frozen["command"], f"--output=records/{name}")
        file = Path("records", name, "manifest.json")
        file.write_text(file.read_text().replace(f"{Path.cwd()}/", ""))  # The photographs' path is absolute.

    writer = tf.io.TFRecordWriter

    def until_the_second_shard(path):
        if "records-00001" in path:
            raise KeyboardInterrupt
        return writer(path)

    with mock.patch.object(tf.io, "TFRecordWriter", until_the_second_shard):
        assert cli(*commands["feature_files"]["command"], "--output=unfinished/feature_files").status == 130
    return {"records": commands, "unfinished": {"feature_files": commands["feature_files"]}}


def freeze_training():
    workdirs = {}
    Path("resumed").mkdir()
    for name, (folders, arguments) in MODELS.items():
        data = [*(f"--train=records/{folder}" for folder in folders), f"--dev=records/{folders[0]}"]
        command = ["train", *data, *_RUN, *arguments]
        if name in INTERRUPTED:
            run = cli(*command, "--workdir=run", interrupt_at=f"Step {STOP}, dev")
            assert run.status == 130, run.err
            # The event files have this machine's name in theirs.
            shutil.copytree("run", f"workdirs/{name}", ignore=shutil.ignore_patterns("tensorboard"))
            workdirs[name] = {"command": command, "interrupted_at": STOP, "model": f"models/{name}"}
        print(name, succeed(cli, *command, "--workdir=run").out, end="")
        if name in INTERRUPTED:
            shutil.copy(observe.last_checkpoint("run"), f"resumed/{name}.safetensors")
        shutil.copytree("run/model", f"models/{name}")
        shutil.rmtree("run")
    return {"workdirs": workdirs}


def freeze_answers():
    """The last row of each command is one that fails."""
    photos = [f"inputs/photos/{index}.png" for index in (1, 2, 4, 7)]
    asked = [f"{photo},{question}" for photo in photos for question in ("How many dogs are there?", "cats")]
    asked += [f"{photos[0]},How many red cats are on the bench?", f"{photos[0]},What colour is the bus?"]
    write("inputs/asked.csv", "\n".join(["image,question", *asked]) + "\n")
    write("inputs/broken.png", "Not an image\n")
    answers, figures, python = {}, {}, {}
    for name, (folders, _) in MODELS.items():
        model = [f"--model=models/{name}", *([OWN_HEAD] if name == "own_head" else [])]
        task = observe.read_json(f"models/{name}/model.json")["task"]
        if task == "counting":
            needs_features = folders == ["feature_files"] and name not in ("lstm", "guess1")
            command = ["count", "--questions=inputs/asked.csv", "--images=.", *model]
            command += [FEATURES] if needs_features else []
        else:
            command = ["caption", *photos, "inputs/broken.png", *model, *([PROPOSALS] if name == "proposals" else [])]
        answers[name] = {"command": command, **observe.answers(cli, command)}
        assert ["error" in row for row in answers[name]["rows"]].index(True) == len(answers[name]["rows"]) - 1
        said = {row.get("count", row.get("caption")) for row in answers[name]["rows"][:-1]}
        assert len(said) > 1 or name == "guess1", f"{name} always answers {said}, which would prove little."
        for folder in folders:
            command = ["evaluate", *model, f"--data=records/{folder}"]
            if folder == "owlvit_proposals":
                command += ["--annotations=inputs/phrases.json", "--word_vectors=inputs/glove.txt"]
            figures[f"{name}_on_{folder}"] = {
                "command": command,
                "task": task,
                "figures": observe.figures(cli, command),
            }
    for name, (image, question) in IN_PYTHON.items():
        arguments = {"model": f"models/{name}", "image": f"inputs/photos/{image}", "question": question}
        python[name] = {"arguments": arguments, "answers": observe.python_answers(**arguments)}
    return {"answers": answers, "figures": figures, "python": python}


def freeze_keras_file():
    """One compiled model with every layer, each with arguments other than its defaults."""
    layers, random = tfcount.layers, np.random.default_rng(3)
    keras.utils.set_random_seed(0)
    data = {"feature_map": random.normal(size=(3, 4, 5, 3)), "question": random.normal(size=(3, 4))}
    data = {name: values.astype("f") for name, values in data.items()}
    data["token_ids"], counts = np.array([[3, 6, 0], [2, 2, 5], [4, 0, 0]], np.int32), np.array([1, 2, 0])
    data["region_mask"] = np.arange(6) < np.array([[6], [4], [5]])
    inputs = {name: keras.Input(values.shape[1:], dtype=values.dtype.name, name=name) for name, values in data.items()}
    question, mask = inputs["question"], inputs["region_mask"]
    areas = layers.SpatialTransformer(4, 2, "tanh", name="areas")(inputs["feature_map"])
    features = layers.GatedTanh(5, name="gated")(areas["features"])
    scores = layers.RegionScorer(4, name="scorer")(features, question, mask)
    products = layers.RegionScorer(4, "product", name="product_scorer")(features, question, mask)
    regions, words = (question, features, areas["boxes"], mask), (inputs["token_ids"], features, question, mask)
    parts = {
        "areas": areas,
        "irlc": layers.IRLC(4, 3, 4, seed=1, name="irlc")(scores, *regions),
        "soft": layers.SoftCount(5, name="soft")(products, *regions),
        "updown": layers.UpDown(3, 4, 0.1, name="updown")(scores, *regions),
        "marginal": layers.AreasOfAttention(7, 4, dropout=0.1, name="marginal")(*words),
        "conditional": layers.AreasOfAttention(7, 3, True, False, "conditional", name="conditional")(*words),
    }
    outputs = {f"{part}_{key}": value for part, named in parts.items() for key, value in named.items()}
    model = keras.Model(inputs, outputs | {"features": features, "scores": scores, "products": products})
    ours = [layer for layer in model.layers if type(layer).__module__.startswith("tfcount")]
    assert {type(layer).__name__ for layer in ours} == set(layers.__all__)
    for weight in model.weights:  # So that every weight shows in the outputs, the biases too
        weight.assign(random.normal(0, 0.7, weight.shape))
    model.get_layer("irlc").stop_logit.assign(-0.5)
    loss = tfcount.losses.IRLCLoss(0.25, 0.125, per_step=False)
    model.compile(keras.optimizers.SGD(0.01), {"irlc_rollouts": loss})
    model.train_on_batch(data, {"irlc_rollouts": counts})

    Path("keras").mkdir()
    model.save("keras/layers.keras")
    found = model(data)
    print("IRLC in the .keras file counts", observe.plain(found["irlc_count"]))
    np.savez_compressed("keras/inputs.npz", **data, counts=counts)
    np.savez_compressed("keras/layers_outputs.npz", **found, loss=loss(counts, found["irlc_rollouts"]))
    configs = {layer.name: layer.get_config() for layer in [*ours, loss]}
    for config in configs.values():
        config.pop("dtype", None)  # Keras's own
    return {"keras": {"layers": {"configs": configs, "iterations": int(model.optimizer.iterations)}}}


def describe(value):
    if not inspect.isclass(value):
        return {"parameters": observe.parameters(value)}
    hooks = ("build", "compute_output_shape", "compute_output_spec", "get_config")  # Only Keras calls these.
    own = {
        name: member
        for base in reversed(value.__mro__)
        if base.__module__.startswith("tfcount")
        for name, member in vars(base).items()
        if name == "_repr_png_" or not (name.startswith("_") or name in hooks)
    }
    described = {
        "bases": observe.bases(value),
        "methods": {name: observe.parameters(member) for name, member in own.items() if inspect.isfunction(member)},
        "properties": [name for name, member in own.items() if isinstance(member, property)],
    }
    if dataclasses.is_dataclass(value):
        described["fields"] = observe.fields(value)
    elif value.__name__ not in tfcount.__all__:  # Users make layers, losses and builders, and only receive the others.
        described["parameters"] = observe.parameters(value)
    return {key: content for key, content in described.items() if content}


def surface(expected):
    modules = map(importlib.import_module, MODULES)
    configs = [module.name for module in pkgutil.iter_modules(importlib.import_module("tfcount.configs").__path__)]
    flags = {}
    for verb in ("count", "caption", "prepare", "train", "evaluate", "export"):
        defined = importlib.import_module(f"tfcount.cli.{verb}").FLAGS  # The help leaves out most defaults.
        flags[verb] = {name: defined[name].default for name in observe.flag_help(verb)}
        assert set(flags[verb]) == set(defined)
    rows = {}
    for frozen in expected["answers"].values():
        first, *_, failed = frozen["rows"]
        rows[frozen["command"][0]] = {"json": list(first), "failed": list(failed), "csv": frozen.pop("columns")}
    for frozen in expected["figures"].values():
        rows[f"evaluate {frozen['task']}"] = {"json": list(frozen["figures"])}
    return {
        "modules": {m.__name__: {name: describe(getattr(m, name)) for name in m.__all__} for m in modules},
        "attributes": {name: type(getattr(tfcount, name)).__name__ for name in ("__version__", "layers", "losses")},
        "model_outputs": {name: sorted(frozen["answers"]["outputs"]) for name, frozen in expected["python"].items()},
        "flags": flags,
        "configs": {name: observe.config_values(name) for name in configs if not name.startswith("_")},
        "rows": rows,
        "signatures": {name: observe.signatures(cli, f"models/{name}") for name in EXPORTED},
    }


def main(release):
    here = Path(__file__).resolve().parent
    if Path(tfcount.__file__).resolve().is_relative_to(here.parent.parent / "tfcount"):
        sys.exit(f"{tfcount.__file__} is the working tree's. Install the release, as this file's docstring says.")
    (here / release).mkdir()
    with contextlib.chdir(here / release):
        write_owlvit("backbones/owlvit")
        write_dinov2("backbones/dinov2")
        write_photographs()
        write_downloads()
        expected = freeze_keras_file() | freeze_records() | freeze_training() | freeze_answers()
        write_for_reading("surface.json", surface(expected))
        write_for_reading("expected.json", expected)
        shutil.rmtree("served")


if __name__ == "__main__":
    main(*sys.argv[1:])
