"""The shipped counter: IRLC on the regions that OWL-ViT finds for a question's subject."""
