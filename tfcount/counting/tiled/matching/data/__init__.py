"""The tiles that a matcher is trained on."""
