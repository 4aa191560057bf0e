"""The whole models that `tfcount.load(...).model` gives. Importing this module lets Keras load their `.keras` files."""

import keras

from tfcount.captioning.model import Captioner
from tfcount.counting.counter import Counter
from tfcount.counting.paper.model import PaperCounter
from tfcount.counting.tiled.model import TiledCounter
from tfcount.saving import migrations

__all__ = ["Captioner", "Counter", "PaperCounter", "TiledCounter"]

for _old, _new in migrations.KERAS_CLASSES.items():
    keras.saving.get_custom_objects()[f"tfcount>{_old}"] = keras.saving.get_registered_object(f"tfcount>{_new}")
