"""Counts things that look like some exemplars: a dense stage on DINOv2 proposes regions, and IRLC picks among them."""
