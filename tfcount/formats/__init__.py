"""Readers of the files that other programs and data sets write. Nothing here imports TensorFlow or knows a model."""
