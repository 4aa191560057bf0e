"""The machine's limit: PyTorch's product of two square float32 matrices."""

import sys

import torch

from benchmarks.performance.speed import sides

if __name__ == "__main__":
    left, right, result = torch.rand(3, *[int(sys.argv[1])] * 2)
    sides.serve({"multiply": lambda: torch.matmul(left, right, out=result).ndim})
