"""Looks inside a dataset."""

import tensorflow as tf


def runs_python(dataset):
    graph = tf.compat.v1.GraphDef.FromString(dataset._as_serialized_graph(allow_stateful=True).numpy())
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    return any("PyFunc" in node.op for node in nodes)
