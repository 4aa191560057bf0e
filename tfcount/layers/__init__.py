"""Keras layers for reasoning over regions. Importing this module lets Keras load models that use them.

B is the batch and N the number of regions. Boxes are `[x0, y0, x1, y1]` in 0-1. Every layer over regions takes a
`region_mask (B, N)` that is false for padding.
"""

from tfcount import losses, metrics  # noqa: F401  A saved model that was compiled names them.
from tfcount.layers.areas_of_attention import AreasOfAttention
from tfcount.layers.gated_tanh import GatedTanh
from tfcount.layers.irlc import IRLC
from tfcount.layers.region_scorer import RegionScorer
from tfcount.layers.soft_count import SoftCount
from tfcount.layers.spatial_transformer import SpatialTransformer
from tfcount.layers.up_down import UpDown

__all__ = ["IRLC", "AreasOfAttention", "GatedTanh", "RegionScorer", "SoftCount", "SpatialTransformer", "UpDown"]
