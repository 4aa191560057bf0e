"""The shipped counter: IRLC on the whole question, in as many views of a photograph as it needs."""
