"""What `prepare` makes for a counter: questions from labels, regions from photographs, and their records."""
