"""Boxes on photographs."""
