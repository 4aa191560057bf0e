"""Asks TF Serving about a photograph, over gRPC. Needs `pip install tensorflow-serving-api`.

python grpc_client.py localhost:8500 counter street.jpg "How many people are there?"
python grpc_client.py localhost:8500 captioner beach.jpg
"""

import sys
from pathlib import Path
from typing import Any

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


def to_request(model: str, image: bytes, question: str | None = None) -> predict_pb2.PredictRequest:
    request = predict_pb2.PredictRequest(model_spec={"name": model})
    request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto([image]))
    if question is not None:
        request.inputs["question"].CopyFrom(tf.make_tensor_proto([question]))
    return request


def to_answer(response: predict_pb2.PredictResponse) -> dict[str, Any]:
    """The first row of each output. Strings are bytes."""
    return {name: tf.make_ndarray(tensor).tolist()[0] for name, tensor in response.outputs.items()}


if __name__ == "__main__":
    with grpc.insecure_channel(sys.argv[1]) as channel:
        request = to_request(sys.argv[2], Path(sys.argv[3]).read_bytes(), *sys.argv[4:5])
        answer = to_answer(prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=600))
    if answer["error"]:
        sys.exit(answer["error"].decode())
    print(answer["caption"].decode() if "caption" in answer else f"{answer['subject'].decode()}: {answer['count']}")
    print(answer["boxes"][: answer.get("count", answer.get("num_words"))])
