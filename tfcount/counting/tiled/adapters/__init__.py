"""Lessons: for each class that `learn` taught, an adapter on `evidence_v1` that no other class uses."""
