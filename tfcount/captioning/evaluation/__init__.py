"""Scores captioners on records, and anybody's captions against references."""
