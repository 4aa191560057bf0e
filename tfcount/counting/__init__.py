"""What all counters share. Each kind of counter has a folder here."""
