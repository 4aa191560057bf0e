"""Stores whole models, as model folders and as `.keras` files."""
