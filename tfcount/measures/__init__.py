"""Functions from predictions and references to numbers."""
