"""Pretrained networks, and fetching their weights."""
