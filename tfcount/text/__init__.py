"""Splits, parses and numbers text. What a model runs is made of stock TensorFlow ops, so that it can be exported."""
