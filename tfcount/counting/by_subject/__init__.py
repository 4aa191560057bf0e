"""`counter_v1`: IRLC on the regions that OWL-ViT finds for a question's subject, in one view."""
