"""The whole models that `tfcount.load(...).model` gives. Importing this module lets Keras load their `.keras` files."""

from tfcount.captioning.model import Captioner
from tfcount.configuration import kinds
from tfcount.counting.model import Counter

__all__ = ["Captioner", "Counter"]

_REGISTERED = [kind.model_class for kind in kinds.KINDS]
