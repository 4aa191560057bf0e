"""Draws answers on photographs."""
