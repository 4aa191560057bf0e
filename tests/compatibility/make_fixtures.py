"""Freezes a release: makes one of each thing that users store, and notes its answers.

Run it by hand, once for each release, with that release installed and never with the working tree's code. From the
root of the repository, with the development environment active:

    git worktree add /tmp/source COMMIT
    pip install --no-deps --target=/tmp/frozen/site /tmp/source
    ln -s "$PWD/tests" /tmp/frozen/tests
    (cd /tmp/frozen && PYTHONPATH=/tmp/frozen/site python -m tests.compatibility.make_fixtures COMMIT)

It replaces that installation's shipped models by tiny ones, so that runs and lessons can start from `counter`. To the
tests, today's shipped models are then other weights. It writes tests/compatibility/COMMIT/, which the tests find by
themselves. An earlier release's folder is never made again: if a test of it fails, users' files have stopped working.

Before committing, look for near ties by running the tests as an older CPU would:

    TF_ENABLE_ONEDNN_OPTS=0 XLA_FLAGS=--xla_cpu_max_isa=SSE4_2 pytest tests/compatibility -m ''
"""

import base64
import contextlib
import dataclasses
import io
import json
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
from tests.support import tiny_backbones

WIDTH = 8
NUM_PHOTOS, NUM_FEATURE_ROWS = 8, 66  # A shard holds 64 images.
PHOTO_SIZE = (60, 40)
COLOURS = ("red", "green", "blue", "yellow")
# Enough steps follow the interruption to move the weights at the end of a cosine, and too few for rounding to add up.
STOP, LAST_STEP = 120, 134


def settings(**values):
    return [f"--config.{key}={value}" for key, value in values.items()]


OWLVIT = settings(backbone="./backbones/owlvit", image_size=32)
DETECTOR = [*OWLVIT, *settings(rival_classes=["dog", "cat"], absent_per_image=1)]
PAPER = [*OWLVIT, *settings(proposal_classes=["dog", "cat"], num_regions=6, proposal_overlap=0.7)]
SIGLIP = settings(backbone="./backbones/siglip", image_size=32, num_regions=4, map_cells=2)
QUESTIONS, BOXES = "--questions=inputs/questions.csv", "--annotations=inputs/instances.json"
CAPTIONS, PHOTOS, TAUGHT = "--captions=inputs/captions.csv", "--images=inputs/photos", "--questions=inputs/taught.csv"
FEATURES = "--features=inputs/features.tsv"

RECORDS = {
    "questions": ["questions", QUESTIONS, PHOTOS, "--config=counter", *DETECTOR],
    "boxes": ["boxes", BOXES, "--features=records/questions", "--config=counter", *DETECTOR],
    "taught": ["questions", TAUGHT, PHOTOS, "--config=lessons", *DETECTOR],
    "owlvit_proposals": ["questions", QUESTIONS, PHOTOS, "--config=howmany_irlc", *PAPER],
    "feature_files": ["howmany_qa", "--vqa=inputs/vqa", FEATURES, "--config=howmany_irlc"],
    "captions": ["captions", CAPTIONS, BOXES, PHOTOS, "--config=captioner", *SIGLIP],
}

_RUN = settings(batch_size=8, max_steps=LAST_STEP, checkpoint_steps=STOP, patience=0, xla=False, learning_rate=0.02)
_DETECTOR = settings(num_regions=8, units=8, projection_units=4, interaction_units=4, warmup_steps=5, dropout=0.1)
_DETECTOR += [*DETECTOR, *settings(unlikely_subjects=["anvil", "banjo"], share_absent=0.03)]
_TILED = [*_DETECTOR, *settings(view_regions=12, max_count=40, word_buckets=64, word_units=4)]
_SUBJECT = [*_DETECTOR, *settings(max_count=4)]
_PAIRWISE = settings(head="irlc_v1", pick_weight=8, box_weight=1, apart_weight=1)
_PAPER = settings(embedding_units=2, lstm_units=4, units=6, max_words=5, max_count=4, interaction_units=4)
_PAPER += [*PAPER, *settings(dropout=0.1, grounding_weight=0, word_vectors="inputs/glove.txt")]
_CAPTIONER = settings(units=8, region_units=8, box_units=4, min_word_count=1, max_words=5, warmup_steps=5, dropout=0.1)
_OWN = [OWN_HEAD, *settings(head="compatibility>OwnHead", head_options={"scale": 2.0})]
_LESSONS = {"lesson_units": 4, "folds": 4, "xla": False}

# Each model's records, and the rest of its `train` command. One that has a shipped model's name takes its place.
MODELS = {
    "counter": (["questions", "boxes"], ["--config=counter", *_TILED]),
    "tuned": (["boxes"], ["--config=counter", *_TILED, "--init_from=counter", *settings(learning_rate=0.005, seed=1)]),
    "lessons": (["taught"], ["--config=lessons", *_TILED, "--init_from=counter", *settings(**_LESSONS)]),
    "subject": (["questions", "boxes"], ["--config=counter_heads", *_SUBJECT, *_PAIRWISE]),
    "subject_irlc": (["questions", "boxes"], ["--config=counter_heads", *_SUBJECT]),
    "subject_own": (["questions", "boxes"], ["--config=counter_heads", *_SUBJECT, *_OWN]),
    "irlc": (["owlvit_proposals"], ["--config=howmany_irlc", *_PAPER]),
    "captioner": (["captions"], ["--config=captioner", *SIGLIP, *_CAPTIONER]),
    "self_critical": (
        ["captions"],
        ["--config=captioner_self_critical", *SIGLIP, *_CAPTIONER, "--init_from=captioner"],
    ),
}
INTERRUPTED = ("counter", "tuned", "lessons", "subject_irlc", "self_critical")
IN_KERAS_FILES = ("counter", "learned", "subject", "subject_own", "irlc", "captioner")
EXPORTED = ("counter", "learned", "subject_irlc", "captioner")
DOGS = ("inputs/photos/7.png", "How many dogs?")
SQUARES, NOT_ON_GRASS = "How many squares are there?", "How many tiles are not on the grass?"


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
    """JSON with a line for each key, in which a list of plain values, or of such lists, keeps to one line."""
    text = json.dumps(content, indent=1)
    text = re.sub(r"\[[^{}:]*\]", lambda match: re.sub(r"\n *", "", re.sub(r",\n *", ", ", match[0])), text)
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


def write_photographs():
    """Photograph i has i % 4 "dogs", which are squares, on a noisy ground that keeps any two patches from tying."""
    random, (width, height) = np.random.default_rng(1), PHOTO_SIZE
    instances = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "dog"}, {"id": 2, "name": "cat"}]}
    questions, captions, taught = ["image,question,count,question_id"], ["image,caption"], ["image,question,count"]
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
        taught += [f"{name},{SQUARES},{count + 3}", f"{name},{NOT_ON_GRASS},{count + 5}"]
    questions.append("missing.png,How many dogs?,1,30")
    write("inputs/instances.json", instances)
    for name, lines in {"questions.csv": questions, "captions.csv": captions, "taught.csv": taught}.items():
        write(f"inputs/{name}", "\n".join(lines) + "\n")
    write("inputs/glove.txt", "dog 1 0\ndogs 1 0.5\ncat 0 1\ncats -0.5 1\n")
    row = np.hstack([np.asarray(Image.open(f"inputs/photos/{index}.png")) for index in (3, 6, 7)])
    Image.fromarray(row.repeat(2, axis=0).repeat(2, axis=1)).save("inputs/long.png")  # It is counted in tiles.


def write_downloads():
    """VQA and bottom-up features, in whose first two columns the dogs and the cats show."""
    random, (width, height) = np.random.default_rng(2), PHOTO_SIZE
    rows, questions, annotations = [], [], []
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
    write("inputs/features.tsv", "\n".join(rows) + "\n")
    write("inputs/vqa/v2_OpenEnded_mscoco_train2014_questions.json", {"questions": questions})
    write("inputs/vqa/v2_mscoco_train2014_annotations.json", {"annotations": annotations})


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
        data = data[:-1] if name == "lessons" else data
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
        if name in ("counter", "captioner"):
            shutil.rmtree(shipped := Path(tfcount.__file__).parent / "saving/shipped" / name)
            shutil.copytree(f"models/{name}", shipped)
    labels = {"questions": "inputs/taught.csv", "images": "inputs/photos"}
    tfcount.learn(**labels, output="models/learned", zoom=2, overrides=_LESSONS)
    assert len(observe.read_json("models/learned/model.json")["lessons"]) == 2
    return {"workdirs": workdirs}


def freeze_answers():
    """The last row of each command is one that fails."""
    photos = [f"inputs/photos/{index}.png" for index in (1, 2, 4, 7)]
    asked = [f"{photo},{question}" for photo in photos for question in ("How many dogs are there?", "cats")]
    asked += [f"{photo},{question}" for photo in photos[2:] for question in (SQUARES, NOT_ON_GRASS, "tiles")]
    asked += [f"inputs/long.png,{question}" for question in ("dogs", "dogs and cats", "squares on the left")]
    asked += [f"{photos[0]},How many red cats are on the bench?", f"{photos[0]},What colour is the bus?"]
    write("inputs/asked.csv", "\n".join(["image,question", *asked]) + "\n")
    write("inputs/broken.png", "Not an image\n")
    answers, figures, python = {}, {}, {}
    for name, (folders, _) in (MODELS | {"learned": (["taught"], [])}).items():
        model = [f"--model=models/{name}", *([OWN_HEAD] if name == "subject_own" else [])]
        is_counter = folders != ["captions"]
        if is_counter:
            command = ["count", "--questions=inputs/asked.csv", "--images=.", *model]
        else:
            command = ["caption", *photos, "inputs/broken.png", *model]
        answers[name] = {"command": command, **observe.answers(cli, command)}
        assert ["error" in row for row in answers[name]["rows"]].index(True) == len(answers[name]["rows"]) - 1
        said = {row.get("count", row.get("caption")) for row in answers[name]["rows"][:-1]}
        assert len(said) > 1, f"{name} always answers {said}, which would prove little."
        if name in EXPORTED:
            command = ["evaluate", *model, f"--data=records/{folders[0]}"]
            figures[f"{name}_on_{folders[0]}"] = {"command": command, "figures": observe.figures(cli, command)}
        if name in IN_KERAS_FILES:
            image, question = DOGS[0], (SQUARES if name == "learned" else DOGS[1]) if is_counter else None
            arguments = {"model": save_whole(name), "image": image, "question": question}
            python[name] = {"arguments": arguments, "answers": observe.python_answers(**arguments)}
    signatures = {name: observe.signatures(cli, f"models/{name}") for name in EXPORTED}
    shutil.rmtree("served")
    return {"answers": answers, "figures": figures, "python": python, "signatures": signatures}


def save_whole(name):
    """Writes a model's `.keras` file. Two of them hold an optimiser too."""
    loaded = tfcount.load(f"models/{name}")
    if name in ("counter", "subject"):
        loaded.model.compile(keras.optimizers.Adam(1e-3))
        loaded.model.fit((loaded.regions(DOGS[0]), tf.constant(DOGS[1:])), np.array([3]), epochs=2, verbose=0)
    loaded.model.save(path := f"keras/{name}.keras")
    return path


def freeze_page():
    """Six photographs are corrected and learned from, one is captioned, and two are left as the lesson counts them."""
    with observe.page("page") as page:
        ids = [page.add(f"inputs/photos/{index}.png") for index in range(NUM_PHOTOS)]
        page.send("PUT", "/question", {"question": "squares"})
        for index, id in enumerate(ids[:6]):
            for number in range(3 + index % 2):
                change = {"question": "squares", "box": [15 * number, 30, 15 * number + 15, 40]}
                page.send("PUT", f"/photographs/{id}/edits/{number}", change)
            page.send(
                "PUT", f"/photographs/{id}/verdict", {"question": "squares", "stamp": page.photograph(id)["stamp"]}
            )
        page.send("PUT", "/captions", [ids[7]])
        page.send("POST", "/learning")
        seen = page.everything()
    assert seen["learning"]["subjects"][0]["is_kept"], seen["learning"]
    return {"pages": {"page": seen}}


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


def main(release):
    here = Path(__file__).resolve().parent
    if Path(tfcount.__file__).resolve().is_relative_to(here.parent.parent / "tfcount"):
        sys.exit(f"{tfcount.__file__} is the working tree's. Install the release, as this file's docstring says.")
    (here / release).mkdir()
    with contextlib.chdir(here / release):
        write_owlvit("backbones/owlvit")
        Path("backbones/siglip").mkdir()
        tiny_backbones.write_siglip(Path("backbones/siglip"), WIDTH)
        write_photographs()
        write_downloads()
        expected = freeze_keras_file() | freeze_records() | freeze_training() | freeze_answers() | freeze_page()
        write_for_reading("expected.json", expected)


if __name__ == "__main__":
    main(*sys.argv[1:])
