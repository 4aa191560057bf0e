"""Readers for outside formats, record folders, and the pipelines that feed them to a model."""
