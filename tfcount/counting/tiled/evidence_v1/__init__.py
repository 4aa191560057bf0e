"""The head `evidence_v1`. Stored models depend on every constant here, so a change takes a head of another name."""
