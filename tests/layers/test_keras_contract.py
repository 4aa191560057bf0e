"""What every public layer owes Keras users: shapes, saving, masks, dtypes and XLA."""

import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfcount
from tests.support.layer_inputs import randomize, region_inputs, to_numpy
from tests.support.session_loader import Session
from tfcount.layers import IRLC, AreasOfAttention, GatedTanh, RegionScorer, SoftCount, SpatialTransformer, UpDown

CAPTION_INPUTS = ["token_ids", "features", "question"]
CASES = {
    "GatedTanh": (lambda **kwargs: GatedTanh(5, **kwargs), ["features"]),
    "RegionScorer": (lambda **kwargs: RegionScorer(5, **kwargs), ["features", "question"]),
    "RegionScorer product": (lambda **kwargs: RegionScorer(5, "product", **kwargs), ["features", "question"]),
    "IRLC": (lambda **kwargs: IRLC(4, 3, **kwargs), ["scores", "question", "features", "boxes"]),
    "IRLC on scores alone": (lambda **kwargs: IRLC(4, 3, **kwargs), ["scores"]),
    "SoftCount": (lambda **kwargs: SoftCount(4, **kwargs), ["scores", "question", "features", "boxes"]),
    "UpDown": (lambda **kwargs: UpDown(5, 4, 0.2, **kwargs), ["scores", "question", "features", "boxes"]),
    "AreasOfAttention": (lambda **kwargs: AreasOfAttention(7, 5, dropout=0.2, **kwargs), CAPTION_INPUTS),
    "AreasOfAttention conditional": (
        lambda **kwargs: AreasOfAttention(7, 5, region_state=False, feedback="conditional", **kwargs),
        CAPTION_INPUTS,
    ),
    "AreasOfAttention baseline": (
        lambda **kwargs: AreasOfAttention(7, 5, False, False, None, **kwargs),
        CAPTION_INPUTS,
    ),
    "SpatialTransformer": (lambda **kwargs: SpatialTransformer(4, 2, "relu", **kwargs), ["feature_map"]),
}
every_layer = pytest.mark.parametrize(("make", "names"), CASES.values(), ids=CASES)


def functional(layer, arrays):
    """A model whose numbers of regions and of tokens are left open."""
    inputs = [
        keras.Input((None, *a.shape[2:]) if a.ndim == 3 or a.dtype == np.int32 else a.shape[1:], dtype=a.dtype.name)
        for a in arrays
    ]
    model = keras.Model(inputs if len(inputs) > 1 else inputs[0], layer(*inputs))
    randomize(model, 0)
    return model


def arrays_for(names):
    arrays = region_inputs(0) | {"token_ids": np.array([[3, 6, 0], [2, 2, 5]], np.int32)}
    arrays["feature_map"] = np.random.default_rng(0).normal(size=(2, 4, 5, 3)).astype("f")
    return [arrays[name] for name in names]


def run(model, arrays, **kwargs):
    return model(arrays if len(arrays) > 1 else arrays[0], **kwargs)


def assert_close(actual, expected):
    for first, second in zip(keras.tree.flatten(actual), keras.tree.flatten(expected), strict=True):
        np.testing.assert_allclose(np.asarray(first, float), np.asarray(second, float), atol=1e-4, rtol=1e-4)


def test_every_public_layer_is_covered():
    assert {name.split()[0] for name in CASES} == set(tfcount.layers.__all__)


@every_layer
def test_symbolic_outputs_describe_the_real_ones(make, names):
    layer, arrays = make(), arrays_for(names)
    symbolic = layer(*(keras.Input(batch_shape=array.shape, dtype=array.dtype.name) for array in arrays))
    for training in (False, True):
        real = layer(*arrays, training=training)
        for promised, given in zip(keras.tree.flatten(symbolic), keras.tree.flatten(real), strict=True):
            assert (promised.shape, promised.dtype) == (tuple(given.shape), given.dtype.name)


@every_layer
def test_keras_file_keeps_the_outputs(make, names, tmp_path):
    arrays = arrays_for(names)
    model = functional(make(), arrays)
    model.save(tmp_path / "model.keras")
    assert_close(run(keras.saving.load_model(tmp_path / "model.keras"), arrays), run(model, arrays))


@every_layer
def test_xla_gives_the_eager_outputs(make, names):
    arrays = arrays_for(names)
    model = functional(make(), arrays)
    assert_close(tf.function(lambda arrays: run(model, arrays), jit_compile=True)(arrays), run(model, arrays))


@every_layer
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_stays_finite(make, names, policy):
    layer = make(dtype=policy)
    with tf.GradientTape() as tape:
        outputs = layer(*arrays_for(names), training=True)
        if isinstance(outputs, dict):
            trained = ("rollouts", "soft_count", "count_logits", "word_log_probs", "features")
            outputs = next(outputs[name] for name in trained if name in outputs)
        loss = tf.reduce_sum(tf.cast(outputs, tf.float32))
    assert all(np.isfinite(value).all() for value in [loss, *tape.gradient(loss, layer.trainable_weights)])


@pytest.mark.slow
def test_a_users_model_of_every_layer_fits_saves_and_exports(tmp_path):
    data = dict(
        zip(["feature_map", "question", "token_ids"], arrays_for(["feature_map", "question", "token_ids"]), strict=True)
    )
    inputs = {name: keras.Input(values.shape[1:], dtype=values.dtype.name, name=name) for name, values in data.items()}
    regions = SpatialTransformer(6, 2)(inputs["feature_map"])
    features, question = GatedTanh(8)(regions["features"]), inputs["question"]
    for_heads = RegionScorer(8)(features, question), question, features, regions["boxes"]
    words = AreasOfAttention(7, 5, dropout=0.1)(inputs["token_ids"], features, question)["word_log_probs"]
    heads = {"rollouts": IRLC(4, 2), "soft_count": SoftCount(4), "count_logits": UpDown(5, 4)}
    model = keras.Model(inputs, {name: head(*for_heads)[name] for name, head in heads.items()} | {"words": words})
    losses = {name: keras.losses.SparseCategoricalCrossentropy(from_logits=True) for name in ("count_logits", "words")}
    model.compile("adam", losses | {"rollouts": tfcount.losses.IRLCLoss(entropy_weight=0.25), "soft_count": "huber"})
    before = model.get_weights()
    model.fit(data, dict.fromkeys(heads, np.array([1, 2])) | {"words": data["token_ids"]}, epochs=2, verbose=0)
    assert not any(np.array_equal(*pair) for pair in zip(before, model.get_weights(), strict=True))

    model.save(tmp_path / "model.keras")
    np.savez(tmp_path / "data.npz", **data)
    program = (
        "import keras, numpy as np, tfcount.layers; model = keras.saving.load_model('model.keras');"
        "assert model.loss['rollouts'].entropy_weight == 0.25; np.savez('out.npz', **model(dict(np.load('data.npz'))));"
        "model.export('exported', verbose=False)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert_close(dict(np.load(tmp_path / "out.npz")), to_numpy(model(data)))
    assert_close(Session(tmp_path / "exported").run("serving_default", data), to_numpy(model(data)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GatedTanh(0), "units"),
        (lambda: RegionScorer(4, "sum"), "fusion"),
        (lambda: IRLC(samples=0), "samples"),
        (lambda: AreasOfAttention(9, feedback="full"), "feedback"),
        (lambda: AreasOfAttention(9, 4)(np.ones((2, 3), int), np.ones((2, 5)), np.ones((2, 5))), "features must be"),
        (lambda: SpatialTransformer(4, strides=0), "strides"),
        (lambda: SpatialTransformer(4)(np.ones((2, 5, 3))), "feature_map must be"),
        (lambda: IRLC()(np.ones((2, 5))), "scores must be"),
        (lambda: IRLC()(np.ones((2, 5, 3)), boxes=np.ones((2, 5, 5))), "boxes must be"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
