"""The counting paper's heads, or a user's own, on the regions that the shipped counter offers."""
