"""The last layer of a counter, where a config names it: one of the counting paper's, or the user's own."""
