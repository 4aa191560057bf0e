"""Runs a SavedModel through the C++ loader and session that TF Serving uses. It never imports tfcount.

As a script, `python session_loader.py MODEL REQUESTS ANSWERS` answers a pickled list of (signature, inputs).
"""

import ctypes
import pickle
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

STRING_BYTES = 24  # sizeof(TF_TString)
LIBRARY = ctypes.CDLL(str(next(Path(tf.__file__).parent.glob("libtensorflow_cc.*"))))


class Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


def call(name, returns, *arguments):
    """A pointer comes back wrapped, so that it keeps its width when it is passed on."""
    function = LIBRARY[name]
    function.restype = returns
    value = function(*arguments)
    return c_void_p(value) if returns is c_void_p else value


def checked(name, returns, *arguments):
    status = call("TF_NewStatus", c_void_p)
    value = call(name, returns, *arguments, status)
    code, message = call("TF_GetCode", c_int, status), call("TF_Message", c_char_p, status)
    call("TF_DeleteStatus", None, status)
    if code:
        raise RuntimeError(message.decode(errors="replace"))
    return value


def strings_in(tensor, number):
    start = call("TF_TensorData", c_void_p, tensor).value
    return [c_void_p(start + STRING_BYTES * index) for index in range(number)]


def to_tensor(array, dtype):
    dims, is_string = (c_int64 * array.ndim)(*array.shape), dtype == tf.string
    content = bytes(STRING_BYTES * array.size) if is_string else array.astype(dtype.as_numpy_dtype).tobytes()
    tensor = call("TF_AllocateTensor", c_void_p, dtype.as_datatype_enum, dims, array.ndim, c_size_t(len(content)))
    ctypes.memmove(call("TF_TensorData", c_void_p, tensor), content, len(content))
    for string, value in zip(strings_in(tensor, array.size), array.flat, strict=True) if is_string else ():
        call("TF_StringCopy", None, string, tf.compat.as_bytes(value), c_size_t(len(tf.compat.as_bytes(value))))
    return tensor


def to_array(tensor):
    shape = [call("TF_Dim", c_int64, tensor, axis) for axis in range(call("TF_NumDims", c_int, tensor))]
    dtype = tf.as_dtype(call("TF_TensorType", c_int, tensor))
    if dtype == tf.string:
        values = [
            ctypes.string_at(call("TF_StringGetDataPointer", c_void_p, s), call("TF_StringGetSize", c_size_t, s))
            for s in strings_in(tensor, int(np.prod(shape)))
        ]
        return np.array(values, object).reshape(shape)
    content = ctypes.string_at(call("TF_TensorData", c_void_p, tensor), call("TF_TensorByteSize", c_size_t, tensor))
    return np.frombuffer(content, dtype.as_numpy_dtype).reshape(shape)


class Session:
    def __init__(self, path):
        self.signatures = SavedModel.FromString(Path(path, "saved_model.pb").read_bytes()).meta_graphs[0].signature_def
        self.graph, options = call("TF_NewGraph", c_void_p), call("TF_NewSessionOptions", c_void_p)
        arguments = options, None, str(path).encode(), byref(c_char_p(b"serve")), 1, self.graph, None
        self.session = checked("TF_LoadSessionFromSavedModel", c_void_p, *arguments)

    def endpoints(self, infos):
        names = [info.name.encode().split(b":") for info in infos]
        found = (Output(call("TF_GraphOperationByName", c_void_p, self.graph, op), int(index)) for op, index in names)
        return (Output * len(names))(*found)

    def run(self, signature, inputs):
        """Takes and gives arrays by name. Strings are Python objects."""
        feeds, fetches = dict(self.signatures[signature].inputs), dict(self.signatures[signature].outputs)
        given = [to_tensor(inputs[name], tf.as_dtype(info.dtype)) for name, info in feeds.items()]
        results = (c_void_p * len(fetches))()
        feeding = self.endpoints(feeds.values()), (c_void_p * len(given))(*given), len(given)
        fetching = self.endpoints(fetches.values()), ctypes.cast(results, POINTER(c_void_p)), len(fetches)
        checked("TF_SessionRun", None, self.session, None, *feeding, *fetching, None, 0, None)
        outputs = {name: to_array(c_void_p(tensor)) for name, tensor in zip(fetches, results, strict=True)}
        for tensor, name in zip(given, feeds, strict=True):
            for string in strings_in(tensor, inputs[name].size) if inputs[name].dtype == object else ():
                call("TF_StringDealloc", None, string)
        for tensor in (*given, *map(c_void_p, results)):
            call("TF_DeleteTensor", None, tensor)
        return outputs


def as_lists(arrays):
    """What one release of NumPy pickles, another may not read."""
    return {name: values.tolist() for name, values in arrays.items()}


def as_arrays(lists):
    arrays = {name: np.array(values, object) for name, values in lists.items()}
    return {name: a if isinstance(a.flat[0], str | bytes) else np.array(a.tolist()) for name, a in arrays.items()}


if __name__ == "__main__":
    session, requests = Session(sys.argv[1]), pickle.loads(Path(sys.argv[2]).read_bytes())
    answers = [as_lists(session.run(signature, as_arrays(inputs))) for signature, inputs in requests]
    assert "tfcount" not in sys.modules
    Path(sys.argv[3]).write_bytes(pickle.dumps(answers))
