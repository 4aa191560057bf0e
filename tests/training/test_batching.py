"""The input pipeline's parts, against NumPy."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tfcount.records import mapped
from tfcount.records.record_folder import Location
from tfcount.training import batching

QUICK = settings(max_examples=15, deadline=None, derandomize=True)


@QUICK
@given(st.integers(0, 2**31), st.integers(1, 70), st.integers(1, 9))
def test_every_epoch_has_each_example_once(seed, total, size):
    steps = tf.range(3 * total // size + 1, dtype=tf.int64)
    epochs = np.concatenate([batching.shuffled(seed, step, size, total) for step in steps])[: 3 * total].reshape(3, -1)
    assert (np.sort(epochs) == np.arange(total)).all()
    assert total < 12 or len({*map(tuple, epochs), tuple(range(total))}) == 4


def test_neighbours_in_the_records_are_not_neighbours_in_a_batch():
    order = batching.shuffled(0, tf.constant(0, tf.int64), 5000, 5000).numpy()
    assert (
        abs(np.corrcoef(order, np.arange(5000))[0, 1]) < 0.05 and abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.05
    )


def test_only_real_entries_are_chosen():
    draws, is_real = tf.constant([[0.5, 0.1, 0.3], [0.2, 0.9, 0.1]]), tf.constant([[1, 0, 1], [1, 1, 1]]) > 0
    assert batching.first_at_random(draws, is_real, 4).numpy().tolist() == [[2, 0, -1, -1], [2, 0, 1, -1]]


@pytest.mark.parametrize("dtype", ["<f2", "<f4"])
def test_a_field_is_cut_or_padded_wherever_it_lies(tmp_path, dtype):
    arrays, locations = [np.arange(1, 2 * rows + 1).reshape(-1, 2).astype(dtype) for rows in (3, 0, 1, 5)], []
    for at, array in enumerate(arrays):
        (file := tmp_path / f"é {at}").write_bytes(b"x" * 5 + (record := b"?" * at + array.tobytes() + b"!"))
        locations.append(Location(file, 5, len(record)).of(array, record))
    field, rows = mapped.Field(mapped.Shards(locations), locations, dtype, (3, 2)), tf.constant([3, 1, 2, 0])
    full = [[1, 2], [3, 4], [5, 6]]
    assert field.read(rows).numpy().tolist() == [full, [[0, 0]] * 3, [[1, 2], [0, 0], [0, 0]], full]
    assert field.mask(rows).numpy().sum(axis=1).tolist() == [3, 0, 1, 3]


def test_a_table_gives_the_rows_that_numpy_does(tmp_path):
    random = np.random.default_rng(0)
    kinds = [("flag", "?"), ("codes", "<f2", (3, 2)), ("id", "<i8"), ("pixels", "u1", (5,)), ("score", "<f4")]
    for name, own in (("all", kinds), ("one", kinds[1:2])):
        table = np.zeros(7, own)
        for column in table.dtype.names:
            table[column] = random.integers(0, 3, table[column].shape) * 70
        table.tofile(tmp_path / name)
        read, rows = mapped.Table(np.asarray(np.memmap(tmp_path / name, own, "r"))), np.array([6, 0, 6])
        for column, values in read.read(tf.constant(rows)).items():
            np.testing.assert_array_equal(values, table[column][rows], strict=True)
    indices = np.array([[2, 0], [1, 1], [0, 2]])
    np.testing.assert_array_equal(read.read_within(rows, indices), table["codes"][rows[:, None], indices])
