import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfcount
from tests.support import discs
from tfcount.counting.tiled import lines


def boxes_at(centres):
    return tf.constant(np.hstack([centres - 0.4, centres + 0.4]), tf.float32)


@given(st.integers(2, 6), st.integers(2, 6), st.integers(0, 1), st.integers(1, 7), st.booleans(), st.integers(0, 99))
def test_a_line_of_a_loose_grid_is_found_from_either_end(columns, rows, axis, number, from_the_end, seed):
    random, cells = np.random.default_rng(seed), np.array(list(np.ndindex(columns, rows)))
    cells = random.permutation(cells)
    line = tf.constant([axis, -number if from_the_end else number])
    is_kept, is_clear = lines.select(boxes_at(cells + random.uniform(-0.15, 0.15, cells.shape)), line)
    wanted = (columns, rows)[axis] - number if from_the_end else number - 1
    assert is_clear and is_kept.numpy().tolist() == (cells[:, axis] == wanted).tolist()


def test_a_heap_has_no_clear_rows():
    assert not lines.select(boxes_at(np.random.default_rng(0).uniform(0, 5, (60, 2))), tf.constant([1, 1]))[1]


def test_a_question_counts_its_row_or_column_and_python_warns_once_of_unread_words(matching_model, caplog):
    counter, (image, boxes) = tfcount.load(matching_model), discs.picture({"red": 20}, 3, cells=(5, 4))
    questions = ["discs in the top row", "discs in the second column from the right", "discs minus the rings"]
    top, column, _ = counter.count(image, questions, examples=boxes["red"][:3])
    assert [y1 < 40 for _, _, _, y1 in top.boxes] == [True] * 5
    assert [105 < x0 < 125 for x0, _, _, _ in column.boxes] == [True] * 4
    counter.count(image, questions[2], examples=boxes["red"][:3])
    assert [own.getMessage()[:25] for own in caplog.records] == ['Ignored "minus the rings"']
