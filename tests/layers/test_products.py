import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfcount.layers import products
from tfcount.layers.products import Product


def loop(multiply, matrix, state, steps, losses):
    """The gradients of a loop of `steps` products, of which the first `losses` are scored."""
    with tf.GradientTape() as tape:
        tape.watch([matrix, state])
        product, states = multiply(matrix), [state]
        for _ in range(steps):
            states.append(tf.tanh(product(states[-1])))
        loss = sum(tf.reduce_sum(tf.sin(values)) for values in states[: 1 + losses])
    return [states[-1], *tape.gradient(loss, [matrix, state], unconnected_gradients="zero")]


def literal(transposed):
    return lambda matrix: lambda rows: tf.matmul(rows, matrix, transpose_b=transposed)


@given(st.integers(0, 10**6), st.booleans(), st.booleans(), st.booleans(), st.integers(1, 3), st.data())
def test_values_and_gradients_are_those_of_matmul(seed, per_image, transposed, few_rows, promised, data):
    steps = data.draw(st.integers(0, promised))
    random, losses = np.random.default_rng(seed), data.draw(st.integers(0, steps))
    matrix, state = (tf.constant(random.normal(size=s), "float32") for s in [(2,) * per_image + (4, 4), (2, 3, 4)])
    ours = loop(lambda m: Product(m, transposed, [(2, 3)] * promised, few_rows), matrix, state, steps, losses)
    for values, expected in zip(ours, loop(literal(transposed), matrix, state, steps, losses), strict=True):
        np.testing.assert_allclose(values, expected, atol=1e-4)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_tape_outside_a_graph_of_unknown_batch_size_gets_the_gradient(jit_compile):
    matrix, state = tf.Variable(np.float32([[1, 2], [3, 4]])), tf.ones((1, 2))

    @tf.function(input_signature=[tf.TensorSpec((None, 2))], jit_compile=jit_compile)
    def twice(rows):
        product = Product(matrix, uses=[(tf.shape(rows)[0],)] * 2)
        return product(product(rows))

    with tf.GradientTape() as tape:
        loss = twice(state)[0, 0]  # The sum of the first column of M M
    np.testing.assert_array_equal(tape.gradient(loss, matrix), [[1 + 4, 3], [1 + 6, 3]])


def test_a_compiled_product_has_the_values_and_gradients_of_the_equation(monkeypatch):
    monkeypatch.setattr(products, "_WORTH_COMPILING", 0)
    random = np.random.default_rng(0)
    inputs, matrix, upstream = (random.normal(size=shape).astype("f") for shape in ((2, 3, 4), (4, 5), (2, 3, 5)))

    @tf.function(autograph=False)
    def step(inputs, matrix):
        outputs = products.training_product(inputs, matrix)
        return outputs, *tf.gradients(outputs, [inputs, matrix], tf.constant(upstream))

    expected = inputs @ matrix, upstream @ matrix.T, np.einsum("bnk,bnu->ku", inputs, upstream)
    for found, own in zip(step(inputs, matrix), expected, strict=True):
        np.testing.assert_allclose(found, own, atol=1e-5)
    assert "_XlaMustCompile" in str(step.get_concrete_function(inputs, matrix).graph.as_graph_def())
