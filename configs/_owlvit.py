"""The OWL-ViT checkpoint that the counters were trained with."""

NAME = "google/owlvit-base-patch32"
REVISION = "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
