"""The shipped counter: a head detects objects in each tile of a photograph, and the detections are merged."""
