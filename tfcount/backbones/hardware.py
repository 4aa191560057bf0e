"""What a backbone computes in on this machine, and how many images it takes at once."""

import functools
import os
from pathlib import Path

import tensorflow as tf

from tfcount.configuration.schema import Config, check_precision

_GPU_BATCH = 8
# The first precision for which a processor has one of the flags. Where it has both, int8 is the quicker.
_BY_FLAGS = {"int8": {"avx512_vnni", "avx_vnni", "amx_int8"}, "bfloat16": {"avx512_bf16", "amx_bf16"}}
_FIRST_QUICK_TENSORFLOW = (2, 22)  # The oldest whose XLA is known to use those instructions
_CPU_INFO = Path("/proc/cpuinfo")


def precision_for(config: Config, asked: str | None = None) -> str:
    """Returns the caller's precision or else the config's, with "auto" settled."""
    check_precision(asked)
    wanted = asked or config.wanted_precision
    if wanted == "auto":
        check_precision(asked := os.environ.get("TFCOUNT_PRECISION") or "auto", "$TFCOUNT_PRECISION")
        wanted = _quickest_precision() if asked == "auto" else asked
    if asked == "float32":
        keep_float32_exact()
    return wanted


def served_precision(asked: str) -> str:
    """A server's TensorFlow may be too old to gain by rounding on a processor, and 2.18 loses by int8."""
    return ("float16" if _has_gpu() else "float32") if asked == "auto" else asked


def keep_float32_exact() -> None:
    """Otherwise a recent GPU rounds the factors of every product to 10 bits. It holds for the whole process."""
    tf.config.experimental.enable_tensor_float_32_execution(False)


def batch_size() -> int:
    """One image keeps a CPU busy. Shorter batches are filled up, so that an image's sums are rounded alike in each."""
    return _GPU_BATCH if _has_gpu() else 1


def _quickest_precision() -> str:
    if _has_gpu():
        return "float16"
    if tuple(map(int, tf.__version__.split(".")[:2])) < _FIRST_QUICK_TENSORFLOW:
        return "float32"
    return next((precision for precision, flags in _BY_FLAGS.items() if flags & _processor_flags()), "float32")


def _has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


@functools.cache
def _processor_flags() -> frozenset[str]:
    return frozenset(_CPU_INFO.read_text().split() if _CPU_INFO.exists() else ())
