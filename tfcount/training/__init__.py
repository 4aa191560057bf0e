"""The training loop, with its devices, optimisers and workdir. Nothing here knows a task."""
