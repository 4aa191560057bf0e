"""Typed configs, the table of model kinds, and loading a config by its name or path. None imports TensorFlow."""

from tfcount.configuration.loading import ConfigLike, load, names

__all__ = ["ConfigLike", "load", "names"]
