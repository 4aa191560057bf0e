"""The captioner: Areas of Attention on a backbone's regions, with its records and its training."""
