import json

import pytest
import tensorflow as tf

from tests.support.processes import in_new_process
from tfcount import graphs


def test_a_function_is_traced_once_it_has_been_called_often_enough(monkeypatch):
    monkeypatch.setattr(graphs, "_is_late", True)
    monkeypatch.setattr(graphs, "_EAGER_CALLS", 2)
    runs = []
    double = graphs.graph(lambda values: runs.append(tf.executing_eagerly()) or 2 * values, [tf.TensorSpec([None])])
    assert [double([number]).numpy().tolist() for number in range(5)] == [[0], [2], [4], [6], [8]]
    assert runs == [True, True, False]


@pytest.mark.no_shortcuts
@pytest.mark.slow
def test_a_command_s_first_answers_are_its_later_ones(many_model, photos):
    questions = ["red cats and dogs on the left", *(f"dogs in room {n}" for n in range(graphs._EAGER_CALLS))]
    run = in_new_process("count", photos / "0.png", *questions, questions[0], f"--model={many_model}", "--json")
    first, *_, last = map(json.loads, run.stdout.splitlines())
    assert first["count"] and first == last
