"""The references that need TensorFlow 2.15: `python old_tensorflow.py FUNCTION < ARGUMENTS > RESULT`, both in JSON."""

import json
import sys
from pathlib import Path

import tensorflow as tf


def bilinear(feature_map, points):
    import tensorflow_addons as tfa

    # tfa repeats the edge where we have zeros, so it gets a border of them.
    bordered = tf.pad(tf.constant(feature_map), [(0, 0), (1, 1), (1, 1), (0, 0)])
    return tfa.image.interpolate_bilinear(bordered, tf.constant(points) + 1, indexing="xy").numpy().tolist()


def beam_search(table, width, steps):
    """`table[image, prefix]` is the next word's log-probabilities, where a prefix is its words as digits."""
    import tensorflow_addons as tfa

    images, prefixes, size = tf.constant(table).shape

    class Cell(tf.keras.layers.AbstractRNNCell):
        state_size, output_size = [2], size

        def call(self, words, state):
            image, prefix = tf.unstack(tf.nest.flatten(state)[0], axis=1)
            state = tf.stack([image, (prefix * size + words[:, 0]) % prefixes], axis=1)
            return tf.gather_nd(table, tf.cast(state, tf.int32)), [state]

    decoder = tfa.seq2seq.BeamSearchDecoder(
        Cell(), width, lambda ids: tf.cast(ids, tf.float32)[..., None], maximum_iterations=steps
    )
    start = tfa.seq2seq.tile_batch(tf.constant([[image, 0.0] for image in range(images)]), width)
    outputs, state, _ = decoder(None, start_tokens=[0] * images, end_token=0, initial_state=[start])
    return outputs.predicted_ids[..., 0].numpy().tolist(), state.log_probs[:, 0].numpy().tolist()


def serving_files(folder):
    """Parses what `export` wrote with TF Serving's own messages, and replays the warm-up requests."""
    from google.protobuf import text_format
    from tensorflow_serving.apis import prediction_log_pb2
    from tensorflow_serving.config import model_server_config_pb2

    (model,) = text_format.Parse(
        Path(folder, "models.config").read_bytes(), model_server_config_pb2.ModelServerConfig()
    ).model_config_list.config
    loaded, errors = tf.saved_model.load(f"{model.base_path}/1"), {}
    for record in tf.data.TFRecordDataset(f"{model.base_path}/1/assets.extra/tf_serving_warmup_requests"):
        request = prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {name: tf.constant(tf.make_ndarray(tensor)) for name, tensor in request.inputs.items()}
        outputs = loaded.signatures[request.model_spec.signature_name](**inputs)
        errors[f"{request.model_spec.name}/{request.model_spec.signature_name}"] = b"".join(
            outputs["error"].numpy().flat
        ).decode()
    return model.name, model.model_platform, errors


def grpc_client(script, saved_model, image, question):
    """The example client's request, answered by the model and read back by the client, without a server between."""
    import runpy

    from tensorflow_serving.apis import predict_pb2

    client, loaded = runpy.run_path(script), tf.saved_model.load(saved_model)
    request, response = (
        client["to_request"]("counter", Path(image).read_bytes(), question),
        predict_pb2.PredictResponse(),
    )
    inputs = {name: tf.constant(tf.make_ndarray(tensor)) for name, tensor in request.inputs.items()}
    for name, values in loaded.signatures["serving_default"](**inputs).items():
        response.outputs[name].CopyFrom(tf.make_tensor_proto(values))
    return client["to_answer"](response)["count"]


if __name__ == "__main__":
    assert tf.__version__.startswith("2.15.")
    print(json.dumps(globals()[sys.argv[1]](*json.load(sys.stdin))))
