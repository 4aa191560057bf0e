"""The command line: one absl binary per verb. Flags in, one library call, text out."""
