"""Training scenes that `prepare --augment` makes from labelled photographs."""
