"""A model and records to scores."""
